//! `keelward cluster`. An admin's kubeconfig is used here, and only the two ServiceAccounts' tokens are sent on.

use std::path::PathBuf;

use anyhow::{Context as _, Result, bail, ensure};

use itertools::Itertools;
use keelward_fleet::kubeconfig::{self, Operator};
use keelward_policy::{
    load::{Source, parse_documents},
    syntax::{Labels, Name},
};
use keelward_projector::install;
use serde_json::{Value, json};

use super::{
    Context,
    wait::{self, Wait},
};
use crate::{
    client::Client,
    input::key_value,
    output::{cell, each, finding_if, say},
};

#[derive(clap::Args)]
pub struct Admin {
    /// Your own kubeconfig for the cluster [default: the one that kubectl uses]
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// A context of that kubeconfig [default: the current one]
    #[arg(long, value_name = "NAME")]
    pub context: Option<String>,
}

#[derive(clap::Subcommand)]
pub enum Command {
    /// Install Keelward in a cluster and register it. Returns when the cluster is usable
    Add {
        name: Name,
        #[command(flatten)]
        admin: Admin,
        /// A label for policies to select the cluster by
        #[arg(long = "label", value_name = "K=V", value_parser = key_value)]
        labels: Vec<(String, String)>,
    },
    /// List the clusters that you may see
    List,
    /// Show a cluster's state, and what only the gateway can serve there
    Status { name: Name },
    /// Set labels with K=V, and remove them with K-
    Label {
        name: Name,
        #[arg(required = true, value_name = "K=V|K-")]
        changes: Vec<String>,
        #[command(flatten)]
        wait: Wait,
    },
    /// Take everything of Keelward's out of a cluster, and forget it
    Remove {
        name: Name,
        /// Forget it even if it cannot be reached
        #[arg(long)]
        force: bool,
    },
    /// Print every object that a cluster needs
    Manifest {
        name: Name,
        /// The labels of a cluster that is not registered yet
        #[arg(long = "label", value_name = "K=V", value_parser = key_value)]
        labels: Vec<(String, String)>,
    },
    /// Apply the current ceiling and replace the tokens, with your own cluster credentials. Safe to repeat
    Apply {
        #[arg(required_unless_present = "all")]
        name: Option<Name>,
        /// Every cluster, each through the context that has its name or address
        #[arg(long, conflicts_with_all = ["name", "context"])]
        all: bool,
        #[command(flatten)]
        admin: Admin,
    },
    /// Ask the cluster what it allows, and report whatever goes beyond the policy
    Verify { name: Name },
    /// Replace the two ServiceAccount tokens, and revoke the old ones
    Rotate { name: Name },
    /// Print the kubeconfig, with a new token, through which a cluster's API server calls the guard
    GuardKubeconfig { name: Name },
}

const FIELDS: &str = "name labels direct { server } status { state message lastSync objects remaining missingRules commands credentialsExpire }";

/// A cluster with its status at the top level.
fn flattened(cluster: &Value) -> Value {
    let mut flat = json!({"name": cluster["name"], "labels": cluster["labels"], "server": cluster["direct"]["server"]});
    let more = cluster["status"]
        .as_object()
        .into_iter()
        .flatten()
        .chain(cluster.as_object().and_then(|all| all.get_key_value("gatewayOnly")));
    more.for_each(|(key, value)| flat[key] = value.clone());
    flat
}

async fn list(client: &Client) -> Result<Value> {
    Ok(each(&client.call(&format!("{{ clusters {{ {FIELDS} }} }}"), json!({})).await?).map(flattened).collect())
}

async fn status(client: &Client, name: &str) -> Result<Value> {
    let query =
        format!("query($name: String!) {{ cluster(name: $name) {{ {FIELDS} gatewayOnly {{ binding reason }} }} }}");
    Ok(flattened(&client.call(&query, json!({"name": name})).await?))
}

fn describe(status: &Value) -> String {
    let facts = [
        ("Name", "name"),
        ("State", "state"),
        ("Why", "message"),
        ("Server", "server"),
        ("Labels", "labels"),
        ("Last sync", "lastSync"),
        ("Objects", "objects"),
        ("Tokens until", "credentialsExpire"),
    ];
    let facts = facts.map(|(label, key)| (label, cell(&status[key]))).into_iter().filter(|(_, text)| !text.is_empty());
    let lists = [("Missing from the ceiling", "missingRules"), ("Run", "commands"), ("Gateway only", "gatewayOnly")]
        .into_iter()
        .filter_map(|(label, key)| {
            let line = |item: &Value| {
                if item.is_object() {
                    format!("{}: {}", cell(&item["binding"]), cell(&item["reason"]))
                } else {
                    cell(item)
                }
            };
            each(&status[key]).next().map(|_| format!("{label}:\n  {}", each(&status[key]).map(line).join("\n  ")))
        });
    facts.map(|(label, text)| format!("{:14}{text}", format!("{label}:"))).chain(lists).join("\n")
}

/// Installs, hands over the tokens, and waits for the first sync. Returns how many objects had to be written.
async fn install(client: &Client, name: &str, operator: &Operator, register_with: Option<Labels>) -> Result<usize> {
    ensure!(
        !operator.endpoint.server.starts_with(&format!("{}/k8s/", client.server.url)),
        "that kubeconfig leads through Keelward, which cannot install itself; give a cluster admin's with --kubeconfig"
    );
    let uid = install::cluster_uid(&operator.client).await?;
    let prepare = "mutation($name: String!, $uid: String!, $labels: JSON) { prepareCluster(name: $name, uid: $uid, registerWith: $labels) }";
    let objects: Vec<Value> =
        client.call_as(prepare, json!({"name": name, "uid": uid, "labels": register_with})).await?;
    let (credentials, written) = install::install(operator, &objects).await?;
    let connect = "mutation($name: String!, $credentials: String!, $labels: JSON) { connectCluster(name: $name, credentials: $credentials, registerWith: $labels) { revision } }";
    let connected = client
        .call(
            connect,
            json!({"name": name, "credentials": serde_json::to_string(&credentials)?, "labels": register_with}),
        )
        .await?;
    let is_it = |cluster: &wait::Enforcement| cluster.cluster.as_deref() == Some(name);
    let clusters = wait::until(client, &connected["revision"], wait::PATIENCE, |cluster| {
        !is_it(cluster) || cluster.enforced || !cluster.reachable
    })
    .await?;
    match clusters.iter().find(|cluster| is_it(cluster) && !cluster.enforced) {
        Some(cluster) => bail!("{name} is registered, but the server cannot use it yet: {}", cluster.message),
        None => Ok(written),
    }
}

async fn apply(context: &Context, name: Option<Name>, admin: Admin) -> Result<()> {
    let (client, kubeconfig) = (context.client().await?, kubeconfig::read(admin.kubeconfig.as_deref())?);
    let clusters = match &name {
        Some(name) => json!([status(&client, name).await?]),
        None => list(&client).await?,
    };
    let mut results = Vec::new();
    for cluster in each(&clusters) {
        let named = cell(&cluster["name"]);
        let chosen =
            admin.context.clone().or_else(|| kubeconfig::context_for(&kubeconfig, &named, cluster["server"].as_str()));
        let outcome = async {
            ensure!(chosen.is_some() || name.is_some(), "the kubeconfig has no context with its name or address");
            install(&client, &named, &Operator::connect(kubeconfig.clone(), chosen).await?, None).await
        };
        results.push(match outcome.await {
            Ok(written) => json!({"cluster": named, "written": written}),
            Err(error) if name.is_some() => return Err(error),
            Err(error) => json!({"cluster": named, "error": format!("{error:#}")}),
        });
    }
    let failed = results.iter().filter(|result| result["error"].is_string()).count();
    context
        .output
        .list(&results.into(), &[("CLUSTER", "/cluster"), ("OBJECTS WRITTEN", "/written"), ("ERROR", "/error")])?;
    ensure!(failed == 0, "{failed} of the clusters were not updated");
    Ok(())
}

async fn verify(context: &Context, name: &Name) -> Result<()> {
    let query = "query($name: String!) { verifyCluster(name: $name) { asked gatewayOnly beyondPolicy { binding principal examples } } }";
    let report = context.call(query, json!({"name": name})).await?;
    let findings = each(&report["beyondPolicy"]).map(|found| {
        format!(
            "{} gives {} more than the policy does:\n  {}\n",
            cell(&found["binding"]),
            cell(&found["principal"]),
            each(&found["examples"]).map(cell).join("\n  ")
        )
    });
    let findings = findings.collect_vec();
    let summary = format!(
        "{name}: asked {} questions; {} beyond the policy, and {} of the questions allowed only through the gateway",
        report["asked"],
        findings.len(),
        report["gatewayOnly"]
    );
    context.output.show(&report, |_| findings.concat() + &summary)?;
    finding_if(!findings.is_empty())
}

async fn guard_kubeconfig(context: &Context, name: &Name) -> Result<()> {
    let client = context.client().await?;
    let url = client.call("{ me { serverUrl } }", json!({})).await?["serverUrl"].take();
    let token =
        client.call("mutation($name: String!) { createGuardToken(cluster: $name) }", json!({"name": name})).await?;
    let guard = kubeconfig::endpoint(&format!("{}/guard/{name}", cell(&url)), client.server.ca.as_deref());
    say(format!("save this on each control-plane node as {}", keelward_projector::manifest::GUARD_KUBECONFIG));
    context
        .output
        .document(&kubeconfig::assemble(vec![("keelward-guard".into(), guard, json!({"token": token}))], None))
}

impl Command {
    pub async fn run(self, context: &Context) -> Result<()> {
        let output = context.output;
        match self {
            Self::Add { name, admin, labels } => {
                let client = context.client().await?;
                let operator = Operator::connect(kubeconfig::read(admin.kubeconfig.as_deref())?, admin.context).await?;
                install(&client, &name, &operator, Some(labels.into_iter().collect())).await?;
                output.show(&status(&client, &name).await?, |_| format!("cluster {name} added"))
            }
            Self::List => output.list(
                &list(&context.client().await?).await?,
                &[("NAME", "/name"), ("STATE", "/state"), ("LABELS", "/labels"), ("SERVER", "/server")],
            ),
            Self::Status { name } => output.show(&status(&context.client().await?, &name).await?, describe),
            Self::Label { name, changes, wait } => {
                let (set, remove): (Vec<_>, Vec<_>) = changes.iter().partition(|change| change.contains('='));
                let set: Labels = set.into_iter().map(|change| key_value(change)).try_collect()?;
                let remove: Vec<_> = remove
                    .iter()
                    .map(|change| {
                        change
                            .strip_suffix('-')
                            .with_context(|| format!("write {change}=VALUE to set a label, or {change}- to remove it"))
                    })
                    .try_collect()?;
                let (client, mutation) = (
                    context.client().await?,
                    "mutation($name: String!, $set: JSON, $remove: [String!]!) { labelCluster(name: $name, set: $set, remove: $remove) { revision } }",
                );
                wait.for_revision(
                    &client,
                    &client.call(mutation, json!({"name": name, "set": set, "remove": remove})).await?["revision"],
                )
                .await?;
                output.show(&status(&client, &name).await?, |_| format!("cluster {name} labelled"))
            }
            Self::Remove { name, force } => {
                let cleaned = context
                    .call(
                        "mutation($name: String!, $force: Boolean!) { removeCluster(name: $name, force: $force) }",
                        json!({"name": name, "force": force}),
                    )
                    .await?;
                if cleaned == false {
                    say(
                        "warning: Keelward's objects are still in the cluster; they carry the label app.kubernetes.io/managed-by=keelward",
                    );
                }
                output.show(&json!({"name": name, "cleaned": cleaned}), |_| format!("cluster {name} removed"))
            }
            Self::Manifest { name, labels } => {
                let query = "query($name: String!, $labels: JSON) { clusterManifest(name: $name, labels: $labels) }";
                let yaml: String = context
                    .client()
                    .await?
                    .call_as(query, json!({"name": name, "labels": Labels::from_iter(labels)}))
                    .await?;
                let items = if output.is_for_people() {
                    Vec::new()
                } else {
                    parse_documents::<Value>(&Source::new("the manifest", &*yaml))
                        .map_err(|problem| anyhow::anyhow!(problem))?
                };
                output.show(&json!({"apiVersion": "v1", "kind": "List", "items": items}), |_| yaml)
            }
            Self::Apply { name, admin, .. } => apply(context, name, admin).await,
            Self::Verify { name } => verify(context, &name).await,
            Self::Rotate { name } => {
                let rotated = context
                    .call(
                        "mutation($name: String!) { rotateClusterCredentials(name: $name) { cluster } }",
                        json!({"name": name}),
                    )
                    .await?;
                output.show(&rotated, |_| format!("the tokens of {name} were replaced"))
            }
            Self::GuardKubeconfig { name } => guard_kubeconfig(context, &name).await,
        }
    }
}
