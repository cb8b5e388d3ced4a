//! Reading clusters.

use async_graphql::{Context, Json, Object};
use keelward_authority::Result;
use keelward_control::clusters;
use keelward_kubernetes::to_manifest;
use keelward_policy::syntax::Labels;

use super::types::{Cluster, Enforcement, OwnCluster, Verification};
use crate::graphql::context::{Begin, COSTLY};

#[derive(Default)]
pub struct ClusterQuery;

#[Object]
impl ClusterQuery {
    async fn clusters(&self, context: &Context<'_>) -> Result<Vec<Cluster>> {
        Ok(clusters::list(&context.operation()?)?.into_iter().map(Cluster).collect())
    }

    async fn cluster(&self, context: &Context<'_>, name: String) -> Result<Cluster> {
        Ok(Cluster(clusters::find(&context.operation()?, &name)?))
    }

    /// The clusters in which the caller has a right, or may ask for one. It is empty, and no refusal, if there are none.
    #[graphql(complexity = "COSTLY + child_complexity")]
    async fn own_clusters(&self, context: &Context<'_>) -> Result<Vec<OwnCluster>> {
        Ok(clusters::own(context.control()?, &context.operation()?).await?.into_iter().map(OwnCluster::from).collect())
    }

    /// A kubeconfig for the caller's clusters, or just one. It holds no secret, and runs `keelward` to sign in.
    async fn kubeconfig(&self, context: &Context<'_>, cluster: Option<String>) -> Result<String> {
        clusters::kubeconfig(context.control()?, &context.operation()?, cluster.as_deref()).await
    }

    /// Every object that a cluster needs, as YAML. For one that is not registered yet, `labels` stand for its own.
    /// Without `administer`, it lacks the binding to `cluster-admin`.
    #[graphql(complexity = "COSTLY")]
    async fn cluster_manifest(
        &self,
        context: &Context<'_>,
        name: String,
        labels: Option<Json<Labels>>,
        #[graphql(default = true)] administer: bool,
    ) -> Result<String> {
        let labels = labels.unwrap_or_default();
        let objects = clusters::manifest(context.control()?, &context.operation()?, &name, &labels, administer).await?;
        Ok(to_manifest(&objects))
    }

    /// Asks the cluster's own authorizer what it allows, and compares that with the policy.
    #[graphql(complexity = "10 * COSTLY")]
    async fn verify_cluster(&self, context: &Context<'_>, name: String) -> Result<Verification> {
        Ok(clusters::verify(context.control()?, context.operation()?, &name).await?.into())
    }

    /// Where each cluster stands with a revision. It answers when all that can be reached enforce it, or after a second.
    #[graphql(complexity = "COSTLY + child_complexity")]
    async fn enforcement(&self, context: &Context<'_>, revision: i64) -> Result<Vec<Enforcement>> {
        let clusters = clusters::enforcement(context.control()?, &context.operation()?, revision).await?;
        Ok(clusters.into_iter().map(Into::into).collect())
    }
}
