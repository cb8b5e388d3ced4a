//! Helm releases, jobs and repositories.

use async_graphql::{Context, Enum, InputObject, Object, SimpleObject};
use jiff::Timestamp;
use keelward_authority::{Repository, Result};
use keelward_helm::{Chart, Job, Order, Progress, Task, releases, repositories};
use keelward_kubernetes::{release::Release, to_yaml};

use super::context::{Begin, COSTLY};

/// The releases that the caller may list.
#[derive(SimpleObject)]
pub struct HelmReleaseList {
    items: Vec<HelmRelease>,
    /// Sentences for the reader. A list that is only a part of what was asked for says so here.
    warnings: Vec<String>,
}

/// One revision of a release.
#[derive(SimpleObject)]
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

impl From<Release> for HelmRelease {
    fn from(release: Release) -> Self {
        let Release { name, namespace, revision, status, chart, chart_version, app_version, updated, values: _ } =
            release;
        Self { name, namespace, revision, status, chart, chart_version, app_version, updated }
    }
}

#[derive(SimpleObject)]
pub struct HelmRepository {
    name: String,
    url: String,
    username: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Enum)]
#[graphql(remote = "Progress")]
pub enum HelmJobState {
    Queued,
    FetchingChart,
    Running,
    Succeeded,
    Failed,
    /// Helm was stopped midway: it ran out of time, or its server died.
    Interrupted,
}

/// One run of Helm.
#[derive(SimpleObject)]
pub struct HelmJob {
    id: String,
    operation: String,
    cluster: String,
    namespace: String,
    release: String,
    started_by: String,
    started_at: Timestamp,
    state: HelmJobState,
    /// Why it failed, with the values taken out.
    error: Option<String>,
    /// What a dry run would apply. It is in the mutation's answer alone, and never stored.
    manifest: Option<String>,
}

impl From<Job> for HelmJob {
    fn from(job: Job) -> Self {
        Self {
            id: job.id,
            operation: job.operation,
            cluster: job.cluster,
            namespace: job.namespace,
            release: job.release,
            started_by: job.started_by,
            started_at: job.started_at,
            state: job.state.into(),
            error: job.error,
            manifest: job.manifest,
        }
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

async fn start(context: &Context<'_>, release: ReleaseInput, task: Task) -> Result<HelmJob> {
    let ReleaseInput { cluster, namespace, name, dry_run, wait } = release;
    let order = Order { namespace, release: name, task, dry_run, wait };
    let job = context.services()?.helm.start(context.relay(&cluster)?, order).await?;
    Ok(job.into())
}

#[derive(Default)]
pub struct HelmQuery;

#[Object]
impl HelmQuery {
    /// The latest revision of each release. Without a namespace, it covers each in which the caller may read them all.
    #[graphql(complexity = "COSTLY + child_complexity")]
    async fn helm_release_list(
        &self,
        context: &Context<'_>,
        cluster: String,
        namespace: Option<String>,
    ) -> Result<HelmReleaseList> {
        let list = releases::list(&context.relay(&cluster)?, namespace.as_deref()).await?;
        Ok(HelmReleaseList {
            items: list.releases.into_iter().map(HelmRelease::from).collect(),
            warnings: list.warning.into_iter().collect(),
        })
    }

    /// The items of `helmReleaseList`, without its word on whether they are all.
    #[graphql(complexity = "COSTLY + child_complexity")]
    async fn helm_releases(
        &self,
        context: &Context<'_>,
        cluster: String,
        namespace: Option<String>,
    ) -> Result<Vec<HelmRelease>> {
        Ok(self.helm_release_list(context, cluster, namespace).await?.items)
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
        let history = releases::history(&context.relay(&cluster)?, &namespace, &name).await?;
        Ok(history.into_iter().map(HelmRelease::from).collect())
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
        let values = releases::values(&context.relay(&cluster)?, &namespace, &name, revision).await?;
        Ok(to_yaml(&values))
    }

    /// With `after`, it answers once the job has left that state.
    async fn helm_job(&self, context: &Context<'_>, id: String, after: Option<HelmJobState>) -> Result<HelmJob> {
        let operation = context.operation()?;
        let helm = &context.services()?.helm;
        let job = match after {
            Some(state) => helm.job_after(&operation, &id, state.into()).await?,
            None => helm.job(&operation, &id).await?,
        };
        Ok(job.into())
    }

    /// The latest job of each release, newest first, of those that the caller started or may audit. Dry runs are left out.
    #[graphql(complexity = "COSTLY + child_complexity")]
    async fn helm_jobs(
        &self,
        context: &Context<'_>,
        cluster: String,
        namespace: Option<String>,
        release: Option<String>,
    ) -> Result<Vec<HelmJob>> {
        let operation = context.operation()?;
        let jobs = context
            .services()?
            .helm
            .latest_jobs(&operation, &cluster, namespace.as_deref(), release.as_deref())
            .await?;
        Ok(jobs.into_iter().map(HelmJob::from).collect())
    }

    async fn helm_repositories(&self, context: &Context<'_>) -> Result<Vec<HelmRepository>> {
        let repositories = repositories::list(context.control()?, &context.operation()?)?;
        Ok(repositories
            .into_iter()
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
    ) -> Result<HelmJob> {
        start(context, release, Task::Install { chart: chart.parse()?, values }).await
    }

    /// `values` replace those that the release has, even if they are `{}`. Without them, it keeps its own.
    #[graphql(complexity = "COSTLY + child_complexity")]
    async fn helm_upgrade(
        &self,
        context: &Context<'_>,
        release: ReleaseInput,
        chart: ChartInput,
        #[graphql(secret)] values: Option<String>,
    ) -> Result<HelmJob> {
        start(context, release, Task::Upgrade { chart: chart.parse()?, values }).await
    }

    /// To the revision before, unless one is given.
    #[graphql(complexity = "COSTLY + child_complexity")]
    async fn helm_rollback(
        &self,
        context: &Context<'_>,
        release: ReleaseInput,
        revision: Option<u32>,
    ) -> Result<HelmJob> {
        start(context, release, Task::Rollback { revision }).await
    }

    #[graphql(complexity = "COSTLY + child_complexity")]
    async fn helm_uninstall(&self, context: &Context<'_>, release: ReleaseInput) -> Result<HelmJob> {
        start(context, release, Task::Uninstall).await
    }

    /// For admins. It replaces a repository of the same name, or without `replace` fails with `CONFLICT`.
    async fn add_helm_repository(
        &self,
        context: &Context<'_>,
        name: String,
        url: String,
        username: Option<String>,
        #[graphql(secret)] password: Option<String>,
        #[graphql(default = true)] replace: bool,
    ) -> Result<bool> {
        let operation = context.operation()?;
        let repository = Repository { url, username };
        let namesake = if replace { repositories::Namesake::Replace } else { repositories::Namesake::Keep };
        repositories::add(context.control()?, &operation, &name.parse()?, &repository, password.as_deref(), namesake)
            .await?;
        Ok(true)
    }

    async fn remove_helm_repository(&self, context: &Context<'_>, name: String) -> Result<bool> {
        repositories::remove(context.control()?, &context.operation()?, &name.parse()?).await?;
        Ok(true)
    }
}
