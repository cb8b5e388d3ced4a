//! `keelward helm`. Helm itself runs on the server, as the caller.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use flate2::{Compression, write::GzEncoder};
use keelward_policy::{
    load::{Source, parse_documents},
    syntax::Name,
};
use serde_json::{Value, json};

use super::Context;
use crate::{
    client::ApiError,
    input,
    output::{cell, columns_of, say},
};

const LARGEST_ARCHIVE: usize = 10 << 20;

#[derive(clap::Args)]
pub struct Release {
    release: Name,
    #[arg(long)]
    cluster: Name,
    #[arg(short, long)]
    namespace: Name,
}

#[derive(clap::Args)]
pub struct Change {
    #[command(flatten)]
    release: Release,
    /// Show what would be applied, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Finish only when the release's workloads are ready
    #[arg(long)]
    wait: bool,
}

#[derive(clap::Args)]
pub struct Deploy {
    #[command(flatten)]
    change: Change,
    /// A folder, an archive, or REPOSITORY/NAME from the server's list
    chart: String,
    #[arg(long)]
    version: Option<String>,
    /// A file of values, or - for stdin
    #[arg(short = 'f', long, value_name = "FILE")]
    values: Option<PathBuf>,
}

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the releases that you may see
    List {
        #[arg(long)]
        cluster: Name,
        /// [default: all that you may see]
        #[arg(short, long)]
        namespace: Option<Name>,
    },
    /// Show a release's latest revision
    Status(Release),
    /// List a release's revisions
    History(Release),
    /// Print the values that a release was given
    Values {
        #[command(flatten)]
        release: Release,
        #[arg(long)]
        revision: Option<u32>,
    },
    /// Install a chart
    Install(Deploy),
    /// Upgrade a release. Without values, it keeps those that it has
    Upgrade(Deploy),
    /// Return to an earlier revision. This also recovers from an interrupted upgrade
    Rollback {
        #[command(flatten)]
        change: Change,
        /// [default: the one before]
        revision: Option<u32>,
    },
    /// Remove a release and its objects
    Uninstall(Change),
    /// Keep the list of chart repositories
    #[command(subcommand)]
    Repo(Repo),
}

#[derive(clap::Subcommand)]
pub enum Repo {
    /// Add an https:// repository or an oci:// registry. For admins
    Add {
        name: Name,
        url: String,
        #[arg(long, requires = "password_file")]
        username: Option<String>,
        /// A file, or - for stdin
        #[arg(long, value_name = "FILE", requires = "username")]
        password_file: Option<PathBuf>,
    },
    List,
    Remove {
        name: Name,
    },
}

const RELEASE: &str = "name namespace revision status chart chartVersion appVersion updated";
const JOB: &str = "id operation cluster namespace release state error manifest";
const COLUMNS: [(&str, &str); 7] = [
    ("NAME", "/name"),
    ("NAMESPACE", "/namespace"),
    ("REVISION", "/revision"),
    ("STATUS", "/status"),
    ("CHART", "/chart"),
    ("VERSION", "/chartVersion"),
    ("UPDATED", "/updated"),
];

fn package(folder: &Path) -> Result<Vec<u8>> {
    ensure!(folder.join("Chart.yaml").is_file(), "{} has no Chart.yaml", folder.display());
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::default()));
    let mut walk = ignore::WalkBuilder::new(folder);
    walk.standard_filters(false)
        .follow_links(true)
        .add_custom_ignore_filename(".helmignore")
        .filter_entry(|entry| entry.file_name() != ".git");
    for entry in walk.build() {
        let path = entry?.into_path();
        if path.is_file() {
            archive.append_path_with_name(&path, Path::new("chart").join(path.strip_prefix(folder)?))?;
            ensure!(
                archive.get_ref().get_ref().len() <= LARGEST_ARCHIVE,
                "the chart is over the limit of {} MiB",
                LARGEST_ARCHIVE >> 20
            );
        }
    }
    Ok(archive.into_inner()?.finish()?)
}

impl Release {
    fn variables(&self) -> Value {
        json!({"cluster": self.cluster, "namespace": self.namespace, "name": self.release})
    }

    async fn history(&self, context: &Context) -> Result<Value> {
        let query = format!(
            "query($cluster: String!, $namespace: String!, $name: String!) {{ helmHistory(cluster: $cluster, namespace: $namespace, name: $name) {{ {RELEASE} }} }}"
        );
        context.call(&query, self.variables()).await
    }
}

impl Change {
    /// Starts a job and follows it. It goes on if this command is interrupted.
    async fn run(&self, context: &Context, parameters: &str, call: &str, mut variables: Value) -> Result<()> {
        variables["release"] = self.release.variables();
        (variables["release"]["dryRun"], variables["release"]["wait"]) = (self.dry_run.into(), self.wait.into());
        let mut job = context
            .call(&format!("mutation($release: ReleaseInput!{parameters}) {{ {call} {{ {JOB} }} }}"), variables)
            .await?;
        while !matches!(job["state"].as_str(), Some("SUCCEEDED" | "FAILED" | "INTERRUPTED")) {
            say(format!("job {}: {}", cell(&job["id"]), cell(&job["state"]).to_lowercase().replace('_', " ")));
            let query =
                format!("query($id: String!, $after: HelmJobState) {{ helmJob(id: $id, after: $after) {{ {JOB} }} }}");
            job = context.call(&query, json!({"id": job["id"], "after": job["state"]})).await?;
        }
        match job["error"].as_str() {
            Some(error) if error.contains("keelward: ") => Err(ApiError::unauthenticated(error).into()),
            Some(error) => bail!("{error}"),
            None => context.output.show(&job, |job| {
                match job["manifest"].as_str().filter(|manifest| !manifest.is_empty()) {
                    Some(manifest) => manifest.replace('\r', ""),
                    None => format!(
                        "{} of {} succeeded{}",
                        cell(&job["operation"]),
                        self.release.release,
                        if self.dry_run { " (dry run)" } else { "" }
                    ),
                }
            }),
        }
    }
}

impl Deploy {
    async fn run(self, context: &Context, field: &str) -> Result<()> {
        let path = Path::new(&self.chart);
        let chart = match self.chart.split_once('/').filter(|(repository, _)| repository.parse::<Name>().is_ok()) {
            _ if path.is_dir() => json!({"archive": BASE64_STANDARD.encode(package(path)?)}),
            _ if path.is_file() => {
                json!({"archive": BASE64_STANDARD.encode(input::read_bytes(path, LARGEST_ARCHIVE)?.context("the chart is over the limit of 10 MiB")?)})
            }
            Some((repository, name)) => json!({"repository": repository, "name": name, "version": self.version}),
            None => bail!(
                "{} is no folder, archive or REPOSITORY/NAME; an admin adds repositories with `keelward helm repo add`",
                self.chart
            ),
        };
        let values = self.values.as_deref().map(input::read).transpose()?.map(|source| source.text);
        let call = format!("{field}(release: $release, chart: $chart, values: $values)");
        self.change
            .run(context, ", $chart: ChartInput!, $values: String", &call, json!({"chart": chart, "values": values}))
            .await
    }
}

impl Repo {
    async fn run(self, context: &Context) -> Result<()> {
        let (name, done) = match self {
            Self::List => {
                return context.output.list(
                    &context.call("{ helmRepositories { name url username } }", json!({})).await?,
                    &[("NAME", "/name"), ("URL", "/url"), ("USERNAME", "/username")],
                );
            }
            Self::Add { name, url, username, password_file } => {
                let password = password_file.as_deref().map(input::read_secret).transpose()?;
                let mutation = "mutation($name: String!, $url: String!, $username: String, $password: String) { addHelmRepository(name: $name, url: $url, username: $username, password: $password) }";
                context
                    .call(mutation, json!({"name": name, "url": url, "username": username, "password": password}))
                    .await
                    .map(|_| (name, "added"))?
            }
            Self::Remove { name } => context
                .call("mutation($name: String!) { removeHelmRepository(name: $name) }", json!({"name": name}))
                .await
                .map(|_| (name, "removed"))?,
        };
        context.output.show(&json!({"name": name}), |_| format!("repository {name} {done}"))
    }
}

impl Command {
    pub async fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::List { cluster, namespace } => {
                let query = format!(
                    "query($cluster: String!, $namespace: String) {{ helmReleases(cluster: $cluster, namespace: $namespace) {{ {RELEASE} }} }}"
                );
                context
                    .output
                    .list(&context.call(&query, json!({"cluster": cluster, "namespace": namespace})).await?, &COLUMNS)
            }
            Self::Status(release) => context
                .output
                .show(&release.history(context).await?[0], |latest| columns_of(&json!([latest]), &COLUMNS)),
            Self::History(release) => context.output.list(&release.history(context).await?, &COLUMNS),
            Self::Values { release, revision } => {
                let query = "query($cluster: String!, $namespace: String!, $name: String!, $revision: Int) { helmValues(cluster: $cluster, namespace: $namespace, name: $name, revision: $revision) }";
                let mut variables = release.variables();
                variables["revision"] = json!(revision);
                let yaml: String = context.client().await?.call_as(query, variables).await?;
                let values = parse_documents::<Value>(&Source::new("the values", yaml))
                    .map_err(|problem| anyhow::anyhow!(problem))?
                    .pop();
                context.output.document(&values.unwrap_or_else(|| json!({})))
            }
            Self::Install(deploy) => deploy.run(context, "helmInstall").await,
            Self::Upgrade(deploy) => deploy.run(context, "helmUpgrade").await,
            Self::Rollback { change, revision } => {
                change
                    .run(
                        context,
                        ", $revision: Int",
                        "helmRollback(release: $release, revision: $revision)",
                        json!({"revision": revision}),
                    )
                    .await
            }
            Self::Uninstall(change) => change.run(context, "", "helmUninstall(release: $release)", json!({})).await,
            Self::Repo(repo) => repo.run(context).await,
        }
    }
}
