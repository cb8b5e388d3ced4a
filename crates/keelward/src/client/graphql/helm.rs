//! Helm releases, the jobs that change them, and the server's list of chart repositories.

use std::fmt;

use anyhow::Result;
use serde::Serialize;

use super::{
    scalars::Int,
    schema,
    variables::{ByName, ByNameFields},
};
use crate::client::Client;

/// The releases that the caller may list.
#[derive(cynic::QueryFragment)]
pub struct HelmReleaseList {
    /// The latest revision of each.
    pub items: Vec<HelmRelease>,
    /// What the list leaves out.
    pub warnings: Vec<String>,
}

/// One revision of a release.
#[derive(cynic::QueryFragment, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct HelmRelease {
    /// The release's name.
    pub name: String,
    /// The namespace that it is installed in.
    pub namespace: String,
    /// Helm's number for this revision.
    pub revision: Int,
    /// Helm's own word, such as `deployed`, or `interrupted`.
    pub status: String,
    /// The chart's name.
    pub chart: String,
    /// The chart's version.
    pub chart_version: String,
    /// The version of the application that the chart installs.
    pub app_version: String,
    /// When the revision was deployed, as Helm recorded it.
    pub updated: String,
}

/// One run of Helm on the server.
#[derive(cynic::QueryFragment, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct HelmJob {
    /// What to follow the job by.
    pub id: String,
    /// What it does, such as `install`.
    pub operation: String,
    /// The cluster of the release.
    pub cluster: String,
    /// The namespace of the release.
    pub namespace: String,
    /// The name of the release.
    pub release: String,
    /// How far it has come.
    pub state: HelmJobState,
    /// Why it failed.
    pub error: Option<String>,
    /// What a dry run would apply.
    pub manifest: Option<String>,
}

/// How far a job has come.
#[derive(cynic::Enum)]
pub enum HelmJobState {
    /// It waits for its turn.
    Queued,
    /// The server is downloading the chart.
    FetchingChart,
    /// Helm is running.
    Running,
    /// Helm finished without an error.
    Succeeded,
    /// It ended with an error.
    Failed,
    /// Helm was stopped midway: it ran out of time, or its server died.
    Interrupted,
    /// A state that only a newer server knows.
    #[cynic(fallback)]
    Other(String),
}

impl HelmJobState {
    /// Whether the job has ended, well or badly.
    pub fn is_final(&self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed | Self::Interrupted)
    }
}

/// Writes the state as the server spells it.
impl fmt::Display for HelmJobState {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// A chart repository on the server's list.
#[derive(cynic::QueryFragment, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct HelmRepository {
    /// The first part of a chart's `REPOSITORY/NAME`.
    pub name: String,
    /// An `https://` or `oci://` address.
    pub url: String,
    /// The user that the server signs in as.
    pub username: Option<String>,
}

/// The release to change, and how.
#[derive(cynic::InputObject)]
pub struct ReleaseInput {
    /// The cluster of the release.
    pub cluster: String,
    /// The namespace of the release.
    pub namespace: String,
    /// The name of the release.
    pub name: String,
    /// Whether only to show what would be applied.
    pub dry_run: bool,
    /// Whether the job goes on until the release's workloads are ready.
    pub wait: bool,
}

/// A chart: either `archive`, or `repository` and `name`.
#[derive(Default, cynic::InputObject)]
pub struct ChartInput {
    /// A packaged chart, in base64.
    pub archive: Option<String>,
    /// The name of a repository on the server's list.
    pub repository: Option<String>,
    /// The chart's name in that repository.
    pub name: Option<String>,
    /// The version to take from the repository.
    pub version: Option<String>,
}

/// What an install or an upgrade deploys, and where.
#[derive(cynic::QueryVariables)]
pub struct Deployment {
    /// The release to make or change.
    pub release: ReleaseInput,
    /// The chart to deploy.
    pub chart: ChartInput,
    /// The values, as YAML. An upgrade without them keeps those that the release has.
    pub values: Option<String>,
}

/// A repository to add to the server's list.
#[derive(cynic::QueryVariables)]
pub struct NewRepository<'a> {
    /// What to call it. A repository of the same name is replaced.
    pub name: &'a str,
    /// An `https://` or `oci://` address.
    pub url: &'a str,
    /// The user to sign in as.
    pub username: Option<&'a str>,
    /// That user's password.
    pub password: Option<&'a str>,
}

#[derive(cynic::QueryVariables)]
struct ReleasesVariables<'a> {
    cluster: &'a str,
    namespace: Option<&'a str>,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Query", variables = "ReleasesVariables")]
struct ReleasesQuery {
    #[arguments(cluster: $cluster, namespace: $namespace)]
    helm_release_list: HelmReleaseList,
}

#[derive(cynic::QueryVariables)]
struct HistoryVariables<'a> {
    cluster: &'a str,
    namespace: &'a str,
    name: &'a str,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Query", variables = "HistoryVariables")]
struct HistoryQuery {
    #[arguments(cluster: $cluster, namespace: $namespace, name: $name)]
    helm_history: Vec<HelmRelease>,
}

#[derive(cynic::QueryVariables)]
struct ValuesVariables<'a> {
    cluster: &'a str,
    namespace: &'a str,
    name: &'a str,
    revision: Option<Int>,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Query", variables = "ValuesVariables")]
struct ValuesQuery {
    #[arguments(cluster: $cluster, namespace: $namespace, name: $name, revision: $revision)]
    helm_values: String,
}

#[derive(cynic::QueryVariables)]
struct JobVariables<'a> {
    id: &'a str,
    after: Option<&'a HelmJobState>,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Query", variables = "JobVariables")]
struct JobQuery {
    #[arguments(id: $id, after: $after)]
    helm_job: HelmJob,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Mutation", variables = "Deployment")]
struct InstallMutation {
    #[arguments(release: $release, chart: $chart, values: $values)]
    helm_install: HelmJob,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Mutation", variables = "Deployment")]
struct UpgradeMutation {
    #[arguments(release: $release, chart: $chart, values: $values)]
    helm_upgrade: HelmJob,
}

#[derive(cynic::QueryVariables)]
struct RollbackVariables {
    release: ReleaseInput,
    revision: Option<Int>,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Mutation", variables = "RollbackVariables")]
struct RollbackMutation {
    #[arguments(release: $release, revision: $revision)]
    helm_rollback: HelmJob,
}

#[derive(cynic::QueryVariables)]
struct UninstallVariables {
    release: ReleaseInput,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Mutation", variables = "UninstallVariables")]
struct UninstallMutation {
    #[arguments(release: $release)]
    helm_uninstall: HelmJob,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Query")]
struct RepositoriesQuery {
    helm_repositories: Vec<HelmRepository>,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Mutation", variables = "NewRepository")]
struct AddRepositoryMutation {
    #[arguments(name: $name, url: $url, username: $username, password: $password)]
    add_helm_repository: bool,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Mutation", variables = "ByName")]
struct RemoveRepositoryMutation {
    #[arguments(name: $name)]
    remove_helm_repository: bool,
}

impl Client {
    /// The latest revision of each release that the caller may see.
    pub async fn helm_releases(&self, cluster: &str, namespace: Option<&str>) -> Result<HelmReleaseList> {
        let answer: ReleasesQuery = self.query(ReleasesVariables { cluster, namespace }).await?;
        Ok(answer.helm_release_list)
    }

    /// The revisions of a release, newest first.
    pub async fn helm_history(&self, cluster: &str, namespace: &str, name: &str) -> Result<Vec<HelmRelease>> {
        let answer: HistoryQuery = self.query(HistoryVariables { cluster, namespace, name }).await?;
        Ok(answer.helm_history)
    }

    /// The values that a revision was given, as YAML. By default it is the latest revision.
    pub async fn helm_values(
        &self,
        cluster: &str,
        namespace: &str,
        name: &str,
        revision: Option<Int>,
    ) -> Result<String> {
        let answer: ValuesQuery = self.query(ValuesVariables { cluster, namespace, name, revision }).await?;
        Ok(answer.helm_values)
    }

    /// Waits for a job to leave the state that it is in, and returns it as it is then.
    pub async fn helm_job_after(&self, job: &HelmJob) -> Result<HelmJob> {
        let answer: JobQuery = self.query(JobVariables { id: &job.id, after: Some(&job.state) }).await?;
        Ok(answer.helm_job)
    }

    /// Starts a job that installs a chart.
    pub async fn helm_install(&self, deployment: Deployment) -> Result<HelmJob> {
        let answer: InstallMutation = self.mutate(deployment).await?;
        Ok(answer.helm_install)
    }

    /// Starts a job that upgrades a release.
    pub async fn helm_upgrade(&self, deployment: Deployment) -> Result<HelmJob> {
        let answer: UpgradeMutation = self.mutate(deployment).await?;
        Ok(answer.helm_upgrade)
    }

    /// Starts a job that returns a release to a revision. By default it is the one before.
    pub async fn helm_rollback(&self, release: ReleaseInput, revision: Option<Int>) -> Result<HelmJob> {
        let answer: RollbackMutation = self.mutate(RollbackVariables { release, revision }).await?;
        Ok(answer.helm_rollback)
    }

    /// Starts a job that removes a release.
    pub async fn helm_uninstall(&self, release: ReleaseInput) -> Result<HelmJob> {
        let answer: UninstallMutation = self.mutate(UninstallVariables { release }).await?;
        Ok(answer.helm_uninstall)
    }

    /// The server's list of chart repositories.
    pub async fn helm_repositories(&self) -> Result<Vec<HelmRepository>> {
        let answer: RepositoriesQuery = self.query(()).await?;
        Ok(answer.helm_repositories)
    }

    /// Adds a repository to the list.
    pub async fn add_helm_repository(&self, repository: NewRepository<'_>) -> Result<bool> {
        let answer: AddRepositoryMutation = self.mutate(repository).await?;
        Ok(answer.add_helm_repository)
    }

    /// Takes a repository off the list.
    pub async fn remove_helm_repository(&self, name: &str) -> Result<bool> {
        let answer: RemoveRepositoryMutation = self.mutate(ByName { name }).await?;
        Ok(answer.remove_helm_repository)
    }
}
