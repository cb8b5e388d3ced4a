//! Registered clusters.

use std::{sync::Arc, time::Duration};

use async_graphql::{Context, Enum, Json, Object};
use futures::future::try_join_all;
use http::Method;
use jiff::Timestamp;
use keelward_authority::{Ask, Error, Operation, Result, State};
use keelward_fleet::{Credentials, Owed, Status, kubeconfig};
use keelward_policy::{
    Item,
    catalogue::ResourceType,
    syntax::{Labels, Name},
};
use keelward_projector::manifest::to_yaml;
use serde_json::Value;

use super::{Begin, COSTLY, view, views};
use crate::{
    relay::fetch,
    service::{
        clusters::{self, APPLY_PROJECTOR, Purpose, READ_PROJECTOR, Sight},
        permit_member,
    },
};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Enum, serde::Deserialize)]
#[graphql(remote = "keelward_fleet::Health", rename_items = "PascalCase")]
pub enum ClusterState {
    InSync,
    #[default]
    Syncing,
    NeedsClusterAdmin,
    Unreachable,
}

views! {
    pub struct ClusterStatus {
        state: ClusterState,
        /// Why it is not in sync.
        message: String,
        last_sync: Option<Timestamp>,
        /// How many RBAC objects it should hold, and how many writes remain.
        objects: usize,
        remaining: usize,
        missing_rules: Vec<String>,
        /// What to run when it needs a cluster admin.
        commands: Vec<String>,
        credentials_expire: Option<Timestamp>,
    }

    /// Something that the policy allows and the cluster's RBAC cannot say.
    pub struct GatewayOnly {
        binding: String,
        reason: String,
    }

    /// How far one cluster has come with a revision.
    pub struct Enforcement {
        /// Null for a cluster that the caller may not see.
        cluster: Option<String>,
        /// It gives nothing that the revision takes away.
        revoked: bool,
        /// It also gives all that the revision adds.
        enforced: bool,
        /// False if waiting will not help: the cluster does not answer, or it needs a cluster admin.
        reachable: bool,
        /// The Actions that it will not enforce until a cluster admin raises its ceiling.
        beyond_ceiling: Vec<String>,
        objects: usize,
        remaining: usize,
        message: String,
    }

    pub struct Verification {
        asked: usize,
        beyond_policy: Vec<Finding>,
        gateway_only: usize,
    }

    pub struct Finding {
        binding: String,
        principal: String,
        examples: Vec<String>,
    }

    /// How to reach a cluster's own API server.
    pub struct DirectEndpoint {
        server: String,
        certificate_authority: Option<String>,
        tls_server_name: Option<String>,
    }

    pub struct DirectToken {
        token: String,
        expires_at: Timestamp,
    }

    pub struct ClusterChange {
        revision: i64,
        cluster: String,
    }
}

pub struct Cluster {
    operation: Operation,
    state: Arc<State>,
    record: keelward_authority::Cluster,
    is_whole: bool,
}

/// Whoever has a right inside a cluster sees its name and address. The rest takes `platform/cluster/read`.
#[Object]
impl Cluster {
    async fn name(&self) -> &str {
        &self.record.name
    }

    async fn direct(&self) -> DirectEndpoint {
        let keelward_authority::Cluster { server, ca, tls_server_name, .. } = self.record.clone();
        DirectEndpoint { server, certificate_authority: ca, tls_server_name }
    }

    async fn labels(&self) -> Option<Json<&Labels>> {
        self.is_whole.then_some(Json(&self.record.labels))
    }

    async fn status(&self) -> Result<Option<ClusterStatus>> {
        let (status, name) =
            (Status::current(self.operation.authority().store(), &self.record).await?, &self.record.name);
        let state = status.health.into();
        let commands = [
            format!("keelward cluster manifest {name}"),
            format!("keelward cluster apply {name} --kubeconfig ADMIN_KUBECONFIG"),
        ];
        Ok(self.is_whole.then(|| ClusterStatus {
            state,
            message: status.message,
            last_sync: status.last_sync,
            objects: status.objects,
            remaining: status.remaining,
            missing_rules: status.missing_rules,
            commands: commands.into_iter().filter(|_| state == ClusterState::NeedsClusterAdmin).collect(),
            credentials_expire: status.credentials_expire,
        }))
    }

    /// Null without `rbac/projector/read`.
    async fn gateway_only(&self) -> Result<Option<Vec<GatewayOnly>>> {
        let gaps = || view(self.state.policy.gateway_only(self.record.id(), Timestamp::now()));
        self.operation.allows(&self.state, Ask::to(READ_PROJECTOR)).then(gaps).transpose()
    }
}

fn visible(context: &Context, name: Option<&str>) -> Result<Vec<Cluster>> {
    let (operation, state) = context.begin()?;
    let named = state.records.clusters.values().filter(|cluster| name.is_none_or(|name| name == &*cluster.name));
    let seen = named
        .map(|record| (clusters::sight(&operation, &state, record), record))
        .filter(|(sight, _)| *sight != Sight::Hidden);
    let seen: Vec<_> = seen
        .map(|(sight, record)| Cluster {
            operation: operation.clone(),
            state: state.clone(),
            record: record.clone(),
            is_whole: sight == Sight::Whole,
        })
        .collect();
    let item = Item { name: name.map(Into::into), ..Item::any(ResourceType::Cluster) };
    operation
        .read(
            &state,
            if seen.is_empty() { Ask::item("read", &item) } else { Ask::own("cluster/list", name.unwrap_or_default()) },
        )
        .map(|_| seen)
}

#[derive(Default)]
pub struct ClusterQuery;

#[Object]
impl ClusterQuery {
    async fn clusters(&self, context: &Context<'_>) -> Result<Vec<Cluster>> {
        visible(context, None)
    }

    async fn cluster(&self, context: &Context<'_>, name: String) -> Result<Cluster> {
        visible(context, Some(&name))?.pop().ok_or_else(|| Error::NotFound(format!("there is no cluster {name:?}")))
    }

    /// A kubeconfig for the caller's clusters, or just one. It holds no secret, and runs `keelward` to sign in.
    async fn kubeconfig(&self, context: &Context<'_>, cluster: Option<String>) -> Result<String> {
        let settings = context.api()?.authority.settings();
        let contexts = visible(context, cluster.as_deref())?.into_iter().map(|Cluster { record, .. }| {
            let endpoint = kubeconfig::endpoint(
                &format!("{}/k8s/{}", settings.public_url, record.name),
                settings.public_ca.as_deref(),
            );
            (record.name.to_string(), endpoint, kubeconfig::plugin("keelward", &settings.public_url, []))
        });
        Ok(to_yaml(&kubeconfig::assemble(contexts.collect(), None)))
    }

    /// Every object that a cluster needs, as YAML. For one that is not registered yet, `labels` stand for its own.
    #[graphql(complexity = "COSTLY")]
    async fn cluster_manifest(
        &self,
        context: &Context<'_>,
        name: String,
        labels: Option<Json<Labels>>,
    ) -> Result<String> {
        let (operation, state) = context.begin()?;
        let permit = operation.read(&state, Ask::to(READ_PROJECTOR))?;
        let objects =
            clusters::objects(&operation, &state, &name.parse()?, &labels.unwrap_or_default(), &permit).await?;
        Ok(objects.iter().map(|object| format!("---\n{}", to_yaml(object))).collect())
    }

    /// Asks the cluster's own authorizer what it allows, and compares that with the policy.
    #[graphql(complexity = "10 * COSTLY")]
    async fn verify_cluster(&self, context: &Context<'_>, name: String) -> Result<Verification> {
        let (operation, state) = context.begin()?;
        let permit = operation.read(&state, Ask::to(READ_PROJECTOR))?;
        clusters::find(&state, &name)?;
        fetch(context.relay(&name)?.request(Method::GET, "/keelward/v1/verify", &permit)?).await
    }

    /// Where each cluster stands with a revision. It answers when all that can be reached enforce it, or after a second.
    #[graphql(complexity = "COSTLY + child_complexity")]
    async fn enforcement(&self, context: &Context<'_>, revision: i64) -> Result<Vec<Enforcement>> {
        let (operation, state) = context.begin()?;
        let _permit = permit_member(&operation, &state, "cluster/enforcement")?;
        let each = state.records.clusters.values().filter(|cluster| !cluster.removing).map(async |cluster| {
            let is_settled = |status: &Status| status.synced >= revision || status.is_blocked;
            let status = clusters::await_status(&operation, cluster, Duration::from_secs(1), is_settled).await?;
            let sight = clusters::sight(&operation, &state, cluster);
            let may_lock = operation.allows(&state, Ask::to(crate::service::locks::LOCK));
            let beyond_ceiling = state.policy.actions_carrying(&status.missing_rules);
            let is_synced = status.synced >= revision;
            let needs_admin = is_synced && !beyond_ceiling.is_empty();
            Ok(Enforcement {
                cluster: (sight != Sight::Hidden || may_lock).then(|| cluster.name.to_string()),
                revoked: status.planned >= revision && status.owed == Owed::To(Default::default()),
                enforced: is_synced && !needs_admin,
                reachable: !status.is_blocked && !needs_admin,
                beyond_ceiling: beyond_ceiling.iter().map(ToString::to_string).collect(),
                objects: status.objects,
                remaining: status.remaining,
                message: if sight == Sight::Whole { status.message } else { String::new() },
            })
        });
        try_join_all(each).await
    }
}

fn changed(name: Name, state: Arc<State>) -> ClusterChange {
    ClusterChange { revision: state.revision, cluster: name.to_string() }
}

fn purpose(register_with: Option<Json<Labels>>) -> Purpose {
    register_with.map_or(Purpose::Reapply, |labels| Purpose::Register(labels.0))
}

#[derive(Default)]
pub struct ClusterMutation;

#[Object]
impl ClusterMutation {
    /// Installs Keelward with an inline kubeconfig, which is then forgotten.
    #[graphql(complexity = "COSTLY")]
    async fn register_cluster(
        &self,
        context: &Context<'_>,
        name: String,
        #[graphql(secret)] kubeconfig: String,
        kube_context: Option<String>,
        labels: Option<Json<Labels>>,
    ) -> Result<ClusterChange> {
        let (name, purpose) = (name.parse()?, Purpose::Register(labels.unwrap_or_default().0));
        clusters::install_inline(&context.operation()?, &name, purpose, &kubeconfig, kube_context)
            .await
            .map(|state| changed(name, state))
    }

    /// Applies the current ceiling with an inline kubeconfig, which is then forgotten. Safe to repeat.
    #[graphql(complexity = "COSTLY")]
    async fn apply_cluster(
        &self,
        context: &Context<'_>,
        name: String,
        #[graphql(secret)] kubeconfig: String,
        kube_context: Option<String>,
    ) -> Result<ClusterChange> {
        let name = name.parse()?;
        clusters::install_inline(&context.operation()?, &name, Purpose::Reapply, &kubeconfig, kube_context)
            .await
            .map(|state| changed(name, state))
    }

    /// The first half of an installation that the caller runs themselves: the objects to apply. `uid` is that of the
    /// cluster's `kube-system` namespace. With `registerWith`, the labels, it is a new cluster.
    async fn prepare_cluster(
        &self,
        context: &Context<'_>,
        name: String,
        uid: String,
        register_with: Option<Json<Labels>>,
    ) -> Result<Vec<Json<Value>>> {
        Ok(clusters::prepare(&context.operation()?, &name.parse()?, &purpose(register_with), Some(&uid))
            .await?
            .into_iter()
            .map(Json)
            .collect())
    }

    /// The second half: the ServiceAccounts' tokens, and how to connect.
    async fn connect_cluster(
        &self,
        context: &Context<'_>,
        name: String,
        #[graphql(secret)] credentials: String,
        register_with: Option<Json<Labels>>,
    ) -> Result<ClusterChange> {
        let name = name.parse()?;
        let read = || {
            serde_json::from_str::<Credentials>(&credentials)
                .map_err(|_| Error::bad_input("those are not a cluster's credentials"))
        };
        clusters::connect(&context.operation()?, &name, &purpose(register_with), read)
            .await
            .map(|state| changed(name, state))
    }

    async fn label_cluster(
        &self,
        context: &Context<'_>,
        name: String,
        set: Option<Json<Labels>>,
        #[graphql(default)] remove: Vec<String>,
    ) -> Result<ClusterChange> {
        let name = name.parse()?;
        clusters::label(&context.operation()?, &name, set.unwrap_or_default().0, remove)
            .await
            .map(|state| changed(name, state))
    }

    /// Replaces both ServiceAccount tokens, and revokes the old ones.
    async fn rotate_cluster_credentials(&self, context: &Context<'_>, name: String) -> Result<ClusterChange> {
        let name = name.parse()?;
        clusters::rotate(&context.operation()?, &name).await.map(|state| changed(name, state))
    }

    /// Takes Keelward's objects out of a cluster and forgets it. False if it was forgotten by `force` with some left.
    async fn remove_cluster(
        &self,
        context: &Context<'_>,
        name: String,
        #[graphql(default)] force: bool,
    ) -> Result<bool> {
        clusters::remove(&context.operation()?, &name.parse()?, force).await
    }

    /// A token for the cluster's API server to call the guard with.
    async fn create_guard_token(&self, context: &Context<'_>, cluster: String) -> Result<String> {
        let (operation, state) = context.begin()?;
        let permit = operation.write(&state, Ask::to(APPLY_PROJECTOR)).await?;
        Ok(context.api()?.identity.guard_token(&operation, &cluster.parse::<Name>()?, &permit).await?.secret)
    }

    /// A five-minute token for the cluster's own API server. Refused while that cluster still owes a revocation
    /// that the token would touch.
    async fn direct_token(&self, context: &Context<'_>, cluster: String) -> Result<DirectToken> {
        let relay = context.relay(&cluster)?;
        let (operation, state, caller) = (&relay.operation, &relay.state, relay.operation.caller()?);
        let _known = relay.permit_open("token/directCheck")?;
        let subjects = state.policy.direct_subjects(&caller.principal, &operation.authority().settings().user_prefix);
        let is_clear = |status: &Status| status.is_clear_of(&subjects, state.revision);
        let ask = Ask::Own { action: "token/direct", name: "", cluster: &cluster };
        if !is_clear(&clusters::await_status(operation, &relay.cluster, Duration::from_secs(3), is_clear).await?) {
            let why = format!(
                "{cluster} has not confirmed a revocation that concerns you; the gateway still serves you there"
            );
            return Err(operation.refuse(ask, Error::Refused(why)));
        }
        let token = relay
            .api
            .identity
            .direct_token(state, caller, &cluster, &operation.write(&*operation.authority().state()?, ask).await?)
            .await?;
        Ok(DirectToken { token: token.token, expires_at: token.expires_at })
    }
}
