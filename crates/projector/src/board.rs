//! Where the projector leaves what it has learned, for every other process to read.

use async_trait::async_trait;
use keelward_authority::{Cluster, Result};
use keelward_policy::rbac::Namespaces;

use crate::{status::Status, watermark::Watermark};

/// Keeps the latest status and namespaces of each cluster. A cluster that is registered again under an old name is
/// another cluster, and must not be given what was kept for the first.
#[async_trait]
pub trait StatusBoard: Send + Sync {
    /// The status that was last published, by this projector or an earlier one.
    async fn status(&self, cluster: &Cluster) -> Result<Option<Status>>;

    /// Replaces the cluster's status.
    async fn publish_status(&self, cluster: &Cluster, status: &Status) -> Result<()>;

    /// Replaces this replica's watermark.
    async fn publish_watermark(&self, watermark: &Watermark) -> Result<()>;

    /// Replaces the cluster's namespaces and their labels.
    async fn publish_namespaces(&self, cluster: &Cluster, namespaces: &Namespaces) -> Result<()>;
}
