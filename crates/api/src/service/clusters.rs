//! Registering clusters, and looking after them.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use keelward_authority::{Ask, Cluster, Error, Operation, Permit, Result, State};
use keelward_fleet::{
    Credentials, Published, Status,
    kubeconfig::{self, Operator},
};
use keelward_policy::{
    ClusterRef, Item, Request, Resource, Verdict,
    catalogue::ResourceType,
    rbac::{self, Namespaces},
    syntax::{Labels, Name, check_label},
};
use keelward_projector::{install, manifest};
use serde_json::Value;

pub const READ_PROJECTOR: &str = "rbac/projector/read";
pub const APPLY_PROJECTOR: &str = "rbac/projector/apply";

/// How long to wait for the projector to do something small.
const PATIENCE: Duration = Duration::from_secs(60);

fn item(state: &State, name: &Name) -> Item {
    state.records.clusters.get(name).map_or_else(|| Item::named(ResourceType::Cluster, name), Cluster::as_item)
}

pub fn find<'a>(state: &'a State, name: &str) -> Result<&'a Cluster> {
    state.records.clusters.get(name).ok_or_else(|| Error::NotFound(format!("there is no cluster {name:?}")))
}

#[derive(PartialEq)]
pub enum Sight {
    Hidden,
    /// The caller has some right inside it, and so must know its name.
    Name,
    Whole,
}

pub fn sight(operation: &Operation, state: &State, cluster: &Cluster) -> Sight {
    let (Ok(principal), Ok(action)) =
        (operation.principal(), state.policy.catalogue().resolve("read", Some(ResourceType::Cluster)))
    else {
        return Sight::Hidden;
    };
    let (item, now) = (cluster.as_item(), Timestamp::now());
    match state.policy.decide(&Request { principal, action, resource: Resource::Platform(&item), target: None }, now) {
        Verdict::Allowed(_) => Sight::Whole,
        Verdict::NotGranted if state.policy.has_right_in_cluster(principal, cluster.id(), now) => Sight::Name,
        _ => Sight::Hidden,
    }
}

/// Polls a cluster's status until `is_done`, and returns the last one seen either way.
pub async fn await_status(
    operation: &Operation,
    cluster: &Cluster,
    patience: Duration,
    is_done: impl Fn(&Status) -> bool,
) -> Result<Status> {
    let began = tokio::time::Instant::now();
    loop {
        let status = Status::current(operation.authority().store(), cluster).await?;
        if is_done(&status) || began.elapsed() >= patience {
            return Ok(status);
        }
        tokio::time::sleep(Duration::from_millis(25)).await;
    }
}

/// What an operator's credentials are about to be used for.
#[derive(Clone)]
pub enum Purpose {
    Register(Labels),
    /// Applies the installation again, and replaces the tokens.
    Reapply,
}

impl Purpose {
    fn permit<T>(&self, state: &State, name: &Name, ask: impl FnOnce(Ask) -> T) -> T {
        match self {
            Self::Register(labels) => ask(Ask::item("create", &Item { labels: labels.clone(), ..item(state, name) })),
            Self::Reapply => ask(Ask::to(APPLY_PROJECTOR)),
        }
    }

    /// Two records of one cluster would undo each other's RBAC, and a wrong kubeconfig would move a name to another.
    fn check(&self, state: &State, name: &Name, uid: Option<&str>) -> Result<()> {
        let twin = state.records.clusters.values().find(|cluster| Some(&*cluster.uid) == uid);
        match self {
            Self::Register(_) if state.records.clusters.contains_key(name) => Err(Error::bad_input(format!(
                "the cluster {name} is registered already; `keelward cluster apply {name}` renews its installation"
            ))),
            Self::Register(labels) => match twin {
                Some(twin) => Err(Error::bad_input(format!("that cluster is registered already, as {}", twin.name))),
                None => Ok(labels.iter().try_for_each(|(key, value)| check_label(key, value))?),
            },
            Self::Reapply if uid.is_some_and(|uid| find(state, name).is_ok_and(|cluster| cluster.uid != uid)) => {
                Err(Error::bad_input(format!("the kubeconfig leads to another cluster than {name}")))
            }
            Self::Reapply => find(state, name).map(drop),
        }
    }
}

/// Records the intent, and returns the objects to install.
pub async fn prepare(operation: &Operation, name: &Name, purpose: &Purpose, uid: Option<&str>) -> Result<Vec<Value>> {
    let state = operation.authority().state()?;
    let mut judged = purpose.permit(&state, name, |ask| operation.judge(&state, ask))?;
    purpose.check(&state, name, uid)?;
    (judged.record.cluster, judged.record.reason) =
        (name.to_string(), "installing with the caller's own cluster credentials".into());
    let _permit = operation.keep(judged).await?;
    Ok(manifest::installation(name, state.policy.catalogue(), operation.authority().settings()))
}

/// Stores the tokens that an installation gave.
pub async fn connect(
    operation: &Operation,
    name: &Name,
    purpose: &Purpose,
    credentials: impl Fn() -> Result<Credentials>,
) -> Result<Arc<State>> {
    let state = operation.authority().state()?;
    let _allowed = purpose.permit(&state, name, |ask| operation.judge(&state, ask))?;
    let (now, row) = (Timestamp::now(), Credentials::row(name));
    let credentials = Credentials { generation: now, ..credentials()? };
    let endpoint = &credentials.endpoint;
    endpoint.config()?;
    let sealed = operation.authority().store().seal_for_gateway(&row, &credentials).await?;
    let ca = endpoint
        .roots
        .as_ref()
        .map(|roots| roots.iter().map(|der| pem::encode(&pem::Pem::new("CERTIFICATE", der.clone()))).collect());
    let change = operation.change(|draft| {
        let base = draft.base;
        let permit = purpose.permit(base, name, |ask| draft.permit(ask))?;
        purpose.check(base, name, Some(&credentials.uid))?;
        draft.explain(format!("stored the tokens of {name}"));
        let (labels, added_at) = match purpose {
            Purpose::Register(labels) => (labels.clone(), now),
            Purpose::Reapply => find(base, name).map(|old| (old.labels.clone(), old.added_at))?,
        };
        let cluster = Cluster {
            name: name.clone(),
            labels,
            server: endpoint.server.clone(),
            ca: ca.clone(),
            tls_server_name: endpoint.tls_server_name.clone(),
            uid: credentials.uid.clone(),
            added_at,
            credentials_at: now,
            supplied_at: Some(now),
            removing: false,
        };
        // Everyone's requests would follow it to the new address, and only the caller says that it is the same cluster.
        let address = |of: &Cluster| (of.server.clone(), of.ca.clone(), of.tls_server_name.clone());
        if let Some(old) = base.records.clusters.get(name).filter(|old| address(old) != address(&cluster)) {
            let _moved = draft.permit(Ask::item("update", &old.as_item()))?;
            draft.explain(format!("moved {name} to {}", cluster.server));
        }
        draft.records(&permit).clusters.insert(name.clone(), cluster);
        draft.set_secret(row.clone(), Some(sealed.clone()), &permit);
        Ok(())
    });
    Ok(change.await?.0)
}

/// Runs the installer here, with a kubeconfig that is then forgotten. Without a context, one that is named after
/// the cluster is used, or else the current one.
pub async fn install_inline(
    operation: &Operation,
    name: &Name,
    purpose: Purpose,
    kubeconfig: &str,
    context: Option<String>,
) -> Result<Arc<State>> {
    let objects = prepare(operation, name, &purpose, None).await?;
    let kubeconfig = kubeconfig::inline(kubeconfig)?;
    let context = context.or_else(|| kubeconfig::context_for(&kubeconfig, name, None));
    let operator = Operator::connect(kubeconfig, context).await?;
    purpose.check(&*operation.authority().state()?, name, Some(&install::cluster_uid(&operator.client).await?))?;
    let (credentials, _) = install::install(&operator, &objects).await?;
    connect(operation, name, &purpose, || Ok(credentials.clone())).await
}

async fn update(
    operation: &Operation,
    name: &Name,
    verb: &str,
    why: &str,
    edit: impl Fn(&mut Cluster, Timestamp) -> Result<()>,
) -> Result<Arc<State>> {
    let change = operation.change(|draft| {
        let permit = draft.permit(Ask::item(verb, &item(draft.base, name)))?;
        let mut cluster = find(draft.base, name)?.clone();
        edit(&mut cluster, draft.now)?;
        draft.explain(why);
        draft.records(&permit).clusters.insert(name.clone(), cluster);
        Ok(())
    });
    Ok(change.await?.0)
}

pub async fn label(operation: &Operation, name: &Name, set: Labels, remove: Vec<String>) -> Result<Arc<State>> {
    let why = format!("labels: set {set:?}, remove {remove:?}");
    let relabel = update(operation, name, "update", &why, |cluster, _| {
        set.iter().try_for_each(|(key, value)| check_label(key, value))?;
        cluster.labels.retain(|key, _| !remove.contains(key));
        cluster.labels.extend(set.clone());
        Ok(())
    });
    relabel.await
}

/// Has the projector replace both tokens. The old ones die a little later, when every replica has the new.
pub async fn rotate(operation: &Operation, name: &Name) -> Result<Arc<State>> {
    let state = update(operation, name, "update", "rotate its tokens", |cluster, now| {
        cluster.credentials_at = now;
        Ok(())
    });
    let state = state.await?;
    let cluster = find(&state, name)?;
    let is_rotated = |status: &Status| status.credentials_generation >= Some(cluster.credentials_at);
    match await_status(operation, cluster, PATIENCE, |status| is_rotated(status) || status.is_blocked).await? {
        status if is_rotated(&status) => Ok(state),
        status => Err(Error::Unavailable(format!(
            "the tokens will be rotated when the cluster can be reached: {}",
            status.message
        ))),
    }
}

/// Has the projector take everything of ours out, then forgets the cluster. With `force`, forgets it regardless.
/// Returns whether it was cleaned.
pub async fn remove(operation: &Operation, name: &Name, force: bool) -> Result<bool> {
    let state = update(operation, name, "delete", "uninstall", |cluster, _| {
        cluster.removing = true;
        Ok(())
    });
    let state = state.await?;
    let status = await_status(operation, find(&state, name)?, 10 * PATIENCE, |status| {
        status.is_uninstalled || status.is_blocked
    })
    .await?;
    if !status.is_uninstalled && !force {
        return Err(Error::Unavailable(format!(
            "{name} is closed to the gateway, but Keelward's objects are still in it ({}); try again, or forget it with --force",
            status.message
        )));
    }
    let forget = operation.change(|draft| {
        let permit = draft.permit(Ask::item("delete", &item(draft.base, name)))?;
        draft.records(&permit).clusters.remove(name);
        draft.set_secret(Credentials::row(name), None, &permit);
        Ok(())
    });
    forget.await.map(|_| status.is_uninstalled)
}

/// The installation and the projected RBAC. A cluster that is not registered has `labels`, and no namespaces yet.
pub async fn objects(
    operation: &Operation,
    state: &State,
    name: &Name,
    labels: &Labels,
    _: &Permit,
) -> Result<Vec<Value>> {
    let (settings, cluster) = (operation.authority().settings(), state.cluster(name));
    let namespaces = match cluster {
        Some(cluster) => Namespaces::read(operation.authority().store(), cluster).await?.unwrap_or_default(),
        None => Namespaces::new(),
    };
    let id = cluster.map_or(ClusterRef { name, labels }, Cluster::id);
    let target = rbac::Cluster { id, namespaces: &namespaces, user_prefix: &settings.user_prefix, ceiling: None };
    let projected =
        tokio::task::block_in_place(|| manifest::projected(&state.policy.project(target, Timestamp::now())));
    Ok([manifest::installation(name, state.policy.catalogue(), settings), projected].concat())
}
