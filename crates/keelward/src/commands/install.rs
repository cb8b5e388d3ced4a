//! Installing Keelward in a cluster, for `cluster add` and `cluster apply`.
//!
//! The admin's kubeconfig is used here, on the admin's own machine. Of all credentials, only the tokens of Keelward's
//! two ServiceAccounts are sent on to the server.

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

use super::{Context, wait};
use crate::{
    client::{
        Client,
        graphql::{
            clusters::Enforcement,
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
    async fn is_wanted(self, operator: &Operator) -> Result<bool> {
        if self.administer || self.no_administer {
            return Ok(self.administer);
        }
        Ok(!installer::was_installed_without_administering(&operator.writer).await?)
    }
}

/// A registered cluster that `cluster apply` is to update.
struct Target {
    name: String,
    /// The URL of its own API server.
    server: String,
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
    labels: Labels,
) -> Result<()> {
    let kubeconfig = kubeconfig::read(admin.kubeconfig.as_deref())?;
    let operator = Operator::connect(kubeconfig, admin.context).await?;
    install(client, name, &operator, administering, Some(&StringMap(labels))).await?;
    Ok(())
}

/// Installs again in the named cluster, or in every cluster. In the second case, one failure does not stop the rest.
pub async fn apply(context: &Context, name: Option<Name>, admin: Admin, administering: Administering) -> Result<()> {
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
            install(&client, &target.name, &operator, administering, None).await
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
        return Ok(vec![Target { name: cluster.name, server: cluster.direct.server }]);
    }
    let clusters = client.clusters().await?;
    Ok(clusters.into_iter().map(|cluster| Target { name: cluster.name, server: cluster.direct.server }).collect())
}

/// Installs, hands over the tokens, and waits for the first sync. Returns how many objects had to be written.
///
/// `register_with` holds the labels of a new cluster, and is `None` for one that is registered already.
async fn install(
    client: &Client,
    name: &str,
    operator: &Operator,
    administering: Administering,
    register_with: Option<&StringMap>,
) -> Result<usize> {
    let gateway = format!("{}/k8s/", client.server.url);
    ensure!(
        !operator.endpoint.server.starts_with(&gateway),
        "that kubeconfig leads through Keelward, which cannot install itself; give a cluster admin's with --kubeconfig, \
         or raise the ceiling with `cluster apply --through-gateway`"
    );

    let uid = installer::cluster_uid(&operator.writer).await?;
    let administer = administering.is_wanted(operator).await?;
    let objects = client.prepare_cluster(name, &uid, register_with, administer).await?;
    let objects = objects.into_iter().map(|object| object.0).collect_vec();
    let (credentials, written) = installer::install(operator, &objects).await?;
    if administer {
        say(format!(
            "{name}: the group {ADMINISTER_GROUP} is bound to cluster-admin, for {ADMINISTER}; --no-administer leaves that out"
        ));
    } else {
        say(format!("{name}: nobody can administer this cluster through Keelward; --administer changes that"));
    }

    let credentials = serde_json::to_string(&credentials)?;
    let connected = client.connect_cluster(name, &credentials, register_with).await?;
    wait_for_first_sync(client, name, connected.revision).await?;
    Ok(written)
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
