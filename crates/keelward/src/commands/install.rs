//! Installing Keelward in a cluster, for `cluster add` and `cluster apply`.
//!
//! The admin's kubeconfig is used here, on the admin's own machine. Of all credentials, only the tokens of Keelward's
//! two ServiceAccounts are sent on to the server.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use itertools::Itertools;
use keelward_fleet::kubeconfig::{self, Operator};
use keelward_policy::syntax::{Labels, Name};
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
    output::Cell,
};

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
    fn row(&self) -> [String; 3] {
        let written = self.written.map(|count| count.to_string()).unwrap_or_default();
        [self.cluster.cell(), written, self.error.cell()]
    }
}

/// Installs Keelward in a new cluster and registers it. Returns once the server can use the cluster.
pub async fn register(client: &Client, name: &str, admin: Admin, labels: Labels) -> Result<()> {
    let kubeconfig = kubeconfig::read(admin.kubeconfig.as_deref())?;
    let operator = Operator::connect(kubeconfig, admin.context).await?;
    install(client, name, &operator, Some(&StringMap(labels))).await?;
    Ok(())
}

/// Installs again in the named cluster, or in every cluster. In the second case, one failure does not stop the rest.
pub async fn apply(context: &Context, name: Option<Name>, admin: Admin) -> Result<()> {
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
            install(&client, &target.name, &operator, None).await
        };
        let result: Result<usize> = attempt.await;

        outcomes.push(match result {
            Ok(written) => Outcome { cluster: target.name, written: Some(written), error: None },
            Err(error) if is_for_one_cluster => return Err(error),
            Err(error) => Outcome { cluster: target.name, written: None, error: Some(format!("{error:#}")) },
        });
    }

    context.output.list(&outcomes, ["CLUSTER", "OBJECTS WRITTEN", "ERROR"], Outcome::row)?;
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
async fn install(client: &Client, name: &str, operator: &Operator, register_with: Option<&StringMap>) -> Result<usize> {
    let gateway = format!("{}/k8s/", client.server.url);
    ensure!(
        !operator.endpoint.server.starts_with(&gateway),
        "that kubeconfig leads through Keelward, which cannot install itself; give a cluster admin's with --kubeconfig"
    );

    let uid = installer::cluster_uid(&operator.writer).await?;
    let objects = client.prepare_cluster(name, &uid, register_with).await?;
    let objects = objects.into_iter().map(|object| object.0).collect_vec();
    let (credentials, written) = installer::install(operator, &objects).await?;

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
