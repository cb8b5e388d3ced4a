//! What the projector reports of each cluster.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use keelward_authority::{Cluster, Result};
use keelward_policy::rbac::Namespaces;
use keelward_projector::{Status, StatusBoard};
use keelward_store::{Folder, Ledger, Note};

use crate::control::Control;

/// A report says how old it is, so it is kept for as long as the cluster may be away.
const RETENTION: Duration = Duration::from_secs(366 * 24 * 3600);

/// Keeps the projector's reports in the store, for every replica to read.
pub struct StoredReports(pub Arc<Ledger>);

/// A later cluster of the same name has other notes.
fn note<T>(folder: Folder, cluster: &Cluster) -> Note<T> {
    Note::new(folder, format_args!("{}/{}", cluster.name, cluster.added_at))
}

#[async_trait]
impl StatusBoard for StoredReports {
    async fn status(&self, cluster: &Cluster) -> Result<Option<Status>> {
        Ok(self.0.store().note(&note(Folder::Status, cluster)).await?)
    }

    async fn publish_status(&self, cluster: &Cluster, status: &Status) -> Result<()> {
        Ok(self.0.store().put_note(&note(Folder::Status, cluster), status, RETENTION).await?)
    }

    async fn publish_namespaces(&self, cluster: &Cluster, namespaces: &Namespaces) -> Result<()> {
        Ok(self.0.store().put_note(&note(Folder::Namespaces, cluster), namespaces, RETENTION).await?)
    }
}

impl Control {
    /// Where a cluster stands, allowing for the age of the projector's last report.
    pub async fn cluster_status(&self, cluster: &Cluster) -> Result<Status> {
        let reported = self.store().note(&note(Folder::Status, cluster)).await?;
        Ok(Status::as_of_now(reported, cluster))
    }

    /// A cluster's namespaces, as the projector last saw them. There are none before its first report.
    pub async fn namespaces(&self, cluster: &Cluster) -> Result<Namespaces> {
        Ok(self.store().note(&note(Folder::Namespaces, cluster)).await?.unwrap_or_default())
    }
}
