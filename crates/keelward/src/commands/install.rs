//! Installing Keelward in a cluster, for `cluster add` and `cluster apply`.
//!
//! The admin's kubeconfig is used here, on the admin's own machine. Of all credentials, only the tokens of Keelward's
//! two ServiceAccounts are sent on to the server, and with an agent not even those.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use keelward_fleet::kubeconfig::{self, Operator};
use keelward_policy::{
    catalogue::ADMINISTER,
    rbac::ADMINISTER_GROUP,
    syntax::{Labels, Name},
};
use keelward_projector::install as installer;
use serde::Serialize;

use super::{
    Context, install_agent,
    route::{Route, Undoing},
    wait,
};
use crate::{
    client::{
        ApiError, Client,
        graphql::{
            clusters::{ClusterRoute, Enforcement},
            installing::DirectRoute,
            scalars::{Int, StringMap},
        },
    },
    output::{Cell, say},
};

/// Raising a ceiling waits for the cluster's next probe, so several are raised side by side.
const MOST_RAISED_AT_ONCE: usize = 16;

// The flags that choose the user's own credentials for a cluster.
#[derive(clap::Args)]
pub struct Admin {
    /// Your own kubeconfig for the cluster [default: the one that kubectl uses]
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// A context of that kubeconfig [default: the current one]
    #[arg(long, value_name = "NAME")]
    pub context: Option<String>,
}

// The flags that say whether Keelward may administer a cluster.
#[derive(Clone, Copy, clap::Args)]
pub struct Administering {
    /// Bind one of Keelward's groups to cluster-admin, for k8s/cluster/administer [default, unless it was left out before]
    #[arg(long, conflicts_with = "no_administer")]
    administer: bool,
    /// Leave that binding out, or remove it. The cluster remembers this
    #[arg(long)]
    no_administer: bool,
}

impl Administering {
    /// What the flags say, if either was given.
    pub fn chosen(self) -> Option<bool> {
        if self.administer || self.no_administer { Some(self.administer) } else { None }
    }
}

/// A registered cluster that `cluster apply` is to update.
struct Target {
    name: String,
    /// The URL of its own API server.
    server: String,
    route: ClusterRoute,
}

/// What `cluster apply` did in one cluster.
#[derive(Serialize)]
struct Outcome {
    cluster: String,
    /// How many objects had to be written, if it worked.
    #[serde(skip_serializing_if = "Option::is_none")]
    written: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

impl Outcome {
    /// The failure of the only cluster is the command's own.
    fn of(cluster: String, written: Result<usize>, is_for_one_cluster: bool) -> Result<Self> {
        match written {
            Ok(written) => Ok(Self { cluster, written: Some(written), error: None }),
            Err(error) if is_for_one_cluster => Err(error),
            Err(error) => Ok(Self { cluster, written: None, error: Some(format!("{error:#}")) }),
        }
    }

    fn row(&self) -> [String; 3] {
        let written = self.written.map(|count| count.to_string()).unwrap_or_default();
        [self.cluster.cell(), written, self.error.cell()]
    }
}

/// Installs Keelward in a new cluster and registers it. Returns once the server can use the cluster.
pub async fn register(
    client: &Client,
    name: &str,
    admin: Admin,
    administering: Administering,
    route: &Route,
    labels: Labels,
) -> Result<()> {
    let kubeconfig = kubeconfig::read(admin.kubeconfig.as_deref())?;
    let operator = Operator::connect(kubeconfig, admin.context).await?;
    let labels = StringMap(labels);
    let installation = Installation {
        client,
        name,
        operator: &operator,
        administering,
        route,
        undoing: Undoing::default(),
        register_with: Some(&labels),
    };
    if !route.agents.agent {
        route.agents.check_unused()?;
        ensure!(
            operator.endpoint.proxy.is_none() || route.server_address.is_some() || route.agents.proxy()?.is_some(),
            "the kubeconfig has `proxy-url`, which is used only on this machine. Say how the server reaches the \
             cluster, with --proxy or --server-address, or give --agent"
        );
    }
    installation.run(route.agents.agent).await?;
    Ok(())
}

/// Installs again in the named cluster, or in every cluster. In the second case, one failure does not stop the rest.
pub async fn apply(
    context: &Context,
    name: Option<Name>,
    admin: Admin,
    administering: Administering,
    route: &Route,
    undoing: Undoing,
) -> Result<()> {
    let client = context.client().await?;
    let kubeconfig = kubeconfig::read(admin.kubeconfig.as_deref())?;
    let is_for_one_cluster = name.is_some();

    let mut outcomes = Vec::new();
    for target in targets(&client, name.as_deref()).await? {
        let kube_context = match &admin.context {
            Some(given) => Some(given.clone()),
            None => kubeconfig::context_for(&kubeconfig, &target.name, Some(target.server.as_str())),
        };
        let attempt = async {
            // Without a context of its own, a cluster gets the current one. That is no guess to make for all of them.
            ensure!(
                kube_context.is_some() || is_for_one_cluster,
                "the kubeconfig has no context with its name or address"
            );
            let operator = Operator::connect(kubeconfig.clone(), kube_context).await?;
            let with_agent = route.agents.agent || (target.route == ClusterRoute::Agent && !undoing.direct);
            if !with_agent && is_for_one_cluster {
                route.agents.check_unused()?;
            }
            let (client, name, operator) = (&client, &*target.name, &operator);
            Installation { client, name, operator, administering, route, undoing, register_with: None }
                .run(with_agent)
                .await
        };
        let result: Result<usize> = attempt.await;
        outcomes.push(Outcome::of(target.name, result, is_for_one_cluster)?);
    }
    report(context, &outcomes)
}

/// Raises the ceiling of the named cluster, or of every cluster, by the caller's right to administer it.
pub async fn apply_through_gateway(context: &Context, name: Option<Name>) -> Result<()> {
    let client = &context.client().await?;
    let is_for_one_cluster = name.is_some();
    let raise = |target: Target| async move {
        // The one object that it writes is the projector's ClusterRole.
        let written = client.raise_ceiling(&target.name).await.map(|_| 1);
        Outcome::of(target.name, written, is_for_one_cluster)
    };
    let raising = stream::iter(targets(client, name.as_deref()).await?).map(raise);
    let outcomes: Vec<Outcome> = raising.buffered(MOST_RAISED_AT_ONCE).try_collect().await?;
    report(context, &outcomes)
}

fn report(context: &Context, outcomes: &[Outcome]) -> Result<()> {
    context.output.list(outcomes, ["CLUSTER", "OBJECTS WRITTEN", "ERROR"], Outcome::row)?;
    let failed = outcomes.iter().filter(|outcome| outcome.error.is_some()).count();
    ensure!(failed == 0, "{failed} of the clusters were not updated");
    Ok(())
}

async fn targets(client: &Client, name: Option<&str>) -> Result<Vec<Target>> {
    if let Some(name) = name {
        let cluster = client.cluster(name).await?;
        return Ok(vec![Target { name: cluster.name, server: cluster.direct.server, route: cluster.route }]);
    }
    let clusters = client.clusters().await?;
    Ok(clusters
        .into_iter()
        .map(|cluster| Target { name: cluster.name, server: cluster.direct.server, route: cluster.route })
        .collect())
}

/// One run of the installer, in one cluster.
pub(super) struct Installation<'a> {
    pub client: &'a Client,
    pub name: &'a str,
    pub operator: &'a Operator,
    pub administering: Administering,
    pub route: &'a Route,
    pub undoing: Undoing,
    /// The labels of a new cluster, or `None` for one that is registered already.
    pub register_with: Option<&'a StringMap>,
}

impl Installation<'_> {
    /// Returns how many objects had to be written.
    async fn run(&self, with_agent: bool) -> Result<usize> {
        let gateway = format!("{}/k8s/", self.client.server.url);
        ensure!(
            !self.operator.endpoint.server.starts_with(&gateway),
            "that kubeconfig leads through Keelward, which cannot install itself; give a cluster admin's with \
             --kubeconfig, or raise the ceiling with `cluster apply --through-gateway`"
        );
        if with_agent {
            return install_agent::install(self).await;
        }
        self.install_with_tokens(&self.route.for_server(self.undoing)?).await
    }

    /// Installs, hands over the tokens, and waits for the first sync.
    async fn install_with_tokens(&self, route: &DirectRoute) -> Result<usize> {
        let &Self { client, name, operator, register_with, .. } = self;
        let uid = installer::cluster_uid(&operator.writer).await?;
        let administer = self.is_to_administer().await?;
        let objects = client.prepare_cluster(name, &uid, register_with, administer, route).await?;
        let objects = objects.into_iter().map(|object| object.0).collect_vec();
        let (credentials, mut written) = installer::install(operator, &objects).await?;
        say_whether_administered(name, administer);

        let connected = client.connect_cluster(name, &serde_json::to_string(&credentials)?, register_with, route).await;
        // With no answer, or with a failure of its own, the server may have kept them.
        if connected.as_ref().is_err_and(has_dropped_tokens) {
            installer::revoke(&operator.writer, &credentials).await?;
            say(format!("{name}: the new tokens are revoked, and Keelward's other objects stay in the cluster"));
        }
        wait_for_first_sync(client, name, connected?.revision).await?;
        if self.undoing.direct {
            written += installer::remove_agent(&operator.writer).await?;
        }
        Ok(written)
    }

    /// Whether Keelward's group is to be bound to `cluster-admin`: as the flags say, or else as the cluster remembers.
    pub async fn is_to_administer(&self) -> Result<bool> {
        match self.administering.chosen() {
            Some(administer) => Ok(administer),
            None => Ok(!installer::was_installed_without_administering(&self.operator.writer).await?),
        }
    }
}

/// Tells the user what the installation does about `cluster-admin`.
pub(super) fn say_whether_administered(name: &str, administer: bool) {
    if administer {
        say(format!(
            "{name}: the group {ADMINISTER_GROUP} is bound to cluster-admin, for {ADMINISTER}; --no-administer leaves that out"
        ));
    } else {
        say(format!("{name}: nobody can administer this cluster through Keelward; --administer changes that"));
    }
}

fn has_dropped_tokens(error: &anyhow::Error) -> bool {
    error.downcast_ref().is_some_and(|error: &ApiError| matches!(&*error.code, "BAD_INPUT" | "FORBIDDEN"))
}

async fn wait_for_first_sync(client: &Client, name: &str, revision: Int) -> Result<()> {
    let is_this_cluster = |cluster: &Enforcement| cluster.cluster.as_deref() == Some(name);
    let is_done = |cluster: &Enforcement| !is_this_cluster(cluster) || cluster.is_settled();

    for cluster in wait::poll_enforcement(client, revision, wait::DEFAULT_TIMEOUT, is_done).await? {
        if is_this_cluster(&cluster) && !cluster.enforced {
            bail!("{name} is registered, but the server cannot use it yet: {}", cluster.message);
        }
    }
    Ok(())
}
