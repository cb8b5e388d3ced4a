//! Helm releases, jobs and repositories.

use async_graphql::{Context, InputObject, Object};
use keelward_authority::{Error, Repository, Result};
use keelward_gateway::releases::LARGEST_VALUES;
use keelward_projector::manifest::to_yaml;

use super::{Begin, COSTLY, view, views};
use crate::{
    helm::{
        charts::{self, Chart},
        jobs::{Job, Order, Progress, Task},
    },
    service::permit_member,
};

views! {
    /// One revision of a release.
    #[derive(PartialEq, Clone)]
    pub struct HelmRelease {
        name: String,
        namespace: String,
        revision: i64,
        /// Helm's own word, or `interrupted`: a rollback, or for a first install an uninstall, recovers from that.
        status: String,
        chart: String,
        chart_version: String,
        app_version: String,
        updated: String,
    }

    pub struct HelmRepository {
        name: String,
        url: String,
        username: Option<String>,
    }
}

/// Either `archive`, or `repository` and `name`.
#[derive(InputObject)]
pub struct ChartInput {
    /// A packaged chart, in base64.
    archive: Option<String>,
    repository: Option<String>,
    name: Option<String>,
    version: Option<String>,
}

/// The release to change, and how.
#[derive(InputObject)]
pub struct ReleaseInput {
    cluster: String,
    namespace: String,
    name: String,
    #[graphql(default)]
    dry_run: bool,
    /// Until its workloads are ready.
    #[graphql(default)]
    wait: bool,
}

impl ChartInput {
    fn parse(self) -> Result<Chart> {
        Chart::new(self.archive.as_deref(), self.repository.as_deref(), self.name.as_deref(), self.version)
    }
}

async fn start(context: &Context<'_>, release: ReleaseInput, task: Task) -> Result<Job> {
    let ReleaseInput { cluster, namespace, name, dry_run, wait } = release;
    context.relay(&cluster)?.start_helm(Order { namespace, release: name, task, dry_run, wait }).await
}

#[derive(Default)]
pub struct HelmQuery;

#[Object]
impl HelmQuery {
    /// The latest revision of each release that the caller may see.
    #[graphql(complexity = "COSTLY + child_complexity")]
    async fn helm_releases(
        &self,
        context: &Context<'_>,
        cluster: String,
        namespace: Option<String>,
    ) -> Result<Vec<HelmRelease>> {
        view(context.relay(&cluster)?.releases(namespace.as_deref()).await?)
    }

    /// Newest first, so the first is the release's status.
    #[graphql(complexity = "COSTLY + child_complexity")]
    async fn helm_history(
        &self,
        context: &Context<'_>,
        cluster: String,
        namespace: String,
        name: String,
    ) -> Result<Vec<HelmRelease>> {
        view(context.relay(&cluster)?.history(&namespace, &name, false).await?)
    }

    /// The values that were given, as YAML.
    #[graphql(complexity = "COSTLY")]
    async fn helm_values(
        &self,
        context: &Context<'_>,
        cluster: String,
        namespace: String,
        name: String,
        revision: Option<i64>,
    ) -> Result<String> {
        let history = context.relay(&cluster)?.history(&namespace, &name, true).await?;
        let release = history.into_iter().find(|release| revision.is_none_or(|revision| revision == release.revision));
        let values = release.ok_or_else(|| Error::NotFound(format!("{name} has no such revision")))?.values;
        match values {
            Some(values) => Ok(to_yaml(&values)),
            None => Err(Error::bad_input(format!(
                "the values of {name} are over {} MiB, or cannot be read here; use `helm get values`",
                LARGEST_VALUES >> 20
            ))),
        }
    }

    /// With `after`, it answers once the job has left that state.
    async fn helm_job(&self, context: &Context<'_>, id: String, after: Option<Progress>) -> Result<Job> {
        let operation = context.operation()?;
        match Job::read(&operation, &id).await? {
            job if Some(job.state) == after && !job.is_over() => job.next(&operation).await,
            job => Ok(job),
        }
    }

    async fn helm_repositories(&self, context: &Context<'_>) -> Result<Vec<HelmRepository>> {
        let (operation, state) = context.begin()?;
        let _permit = permit_member(&operation, &state, "helm/repositories/list")?;
        let repositories = state.records.repositories.clone().into_iter();
        Ok(repositories
            .map(|(name, Repository { url, username })| HelmRepository { name: name.to_string(), url, username })
            .collect())
    }
}

#[derive(Default)]
pub struct HelmMutation;

/// Each change answers at once with a job that goes on by itself. A dry run answers when it is done.
#[Object]
impl HelmMutation {
    #[graphql(complexity = "COSTLY + child_complexity")]
    async fn helm_install(
        &self,
        context: &Context<'_>,
        release: ReleaseInput,
        chart: ChartInput,
        #[graphql(secret)] values: Option<String>,
    ) -> Result<Job> {
        start(context, release, Task::Install { chart: chart.parse()?, values }).await
    }

    /// Without `values`, the release keeps those that it has.
    #[graphql(complexity = "COSTLY + child_complexity")]
    async fn helm_upgrade(
        &self,
        context: &Context<'_>,
        release: ReleaseInput,
        chart: ChartInput,
        #[graphql(secret)] values: Option<String>,
    ) -> Result<Job> {
        start(context, release, Task::Upgrade { chart: chart.parse()?, values }).await
    }

    /// To the revision before, unless one is given.
    #[graphql(complexity = "COSTLY + child_complexity")]
    async fn helm_rollback(&self, context: &Context<'_>, release: ReleaseInput, revision: Option<u32>) -> Result<Job> {
        start(context, release, Task::Rollback { revision }).await
    }

    #[graphql(complexity = "COSTLY + child_complexity")]
    async fn helm_uninstall(&self, context: &Context<'_>, release: ReleaseInput) -> Result<Job> {
        start(context, release, Task::Uninstall).await
    }

    /// For admins. It replaces a repository of the same name.
    async fn add_helm_repository(
        &self,
        context: &Context<'_>,
        name: String,
        url: String,
        username: Option<String>,
        #[graphql(secret)] password: Option<String>,
    ) -> Result<bool> {
        charts::add_repository(&context.operation()?, &name.parse()?, &Repository { url, username }, password)
            .await
            .map(|()| true)
    }

    async fn remove_helm_repository(&self, context: &Context<'_>, name: String) -> Result<bool> {
        charts::remove_repository(&context.operation()?, &name.parse()?).await.map(|()| true)
    }
}
