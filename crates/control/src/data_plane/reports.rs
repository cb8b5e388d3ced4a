//! What the projector reports of each cluster.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use keelward_authority::{Cluster, Error, Result};
use keelward_policy::rbac::Namespaces;
use keelward_projector::{Status, StatusBoard, Watermark};
use keelward_store::{Folder, Ledger, Note, Store};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::control::Control;

/// A report says how old it is, so it is kept for as long as the cluster may be away.
const RETENTION: Duration = Duration::from_secs(366 * 24 * 3600);
/// A status that needs a watermark is replaced at the next heartbeat, or is not believed for much longer.
const WATERMARK_LIFE: Duration = Duration::from_secs(60);

/// Keeps the projector's reports in the store, for every replica to read.
pub struct StoredReports {
    ledger: Arc<Ledger>,
    /// The statuses for the next write, by the keys of their notes. Each is told when it is stored.
    unwritten: Mutex<BTreeMap<String, (Status, oneshot::Sender<()>)>>,
    /// Held by whoever is writing, for all who wait.
    writing: tokio::sync::Mutex<()>,
}

impl StoredReports {
    /// A board on this ledger's store.
    pub fn new(ledger: Arc<Ledger>) -> Self {
        Self { ledger, unwritten: Mutex::default(), writing: Default::default() }
    }

    async fn write_statuses(&self) -> Result<()> {
        let batch = std::mem::take(&mut *self.unwritten.lock());
        let notes: Vec<Note<Status>> = batch.keys().map(|key| Note::new(Folder::Status, key)).collect();
        let rows: Vec<_> = notes.iter().zip(batch.values().map(|(status, _)| status)).collect();
        self.ledger.store().put_notes(&rows, RETENTION).await?;
        for (_, stored) in batch.into_values() {
            // A cluster that has passed to another replica no longer waits.
            let _ = stored.send(());
        }
        Ok(())
    }
}

/// A later cluster of the same name has other notes.
fn key_of(cluster: &Cluster) -> String {
    format!("{}/{}", cluster.name, cluster.added_at)
}

fn note<T>(folder: Folder, cluster: &Cluster) -> Note<T> {
    Note::new(folder, key_of(cluster))
}

#[async_trait]
impl StatusBoard for StoredReports {
    async fn status(&self, cluster: &Cluster) -> Result<Option<Status>> {
        reported_status(self.ledger.store(), cluster).await
    }

    async fn publish_status(&self, cluster: &Cluster, status: &Status) -> Result<()> {
        let (sender, mut stored) = oneshot::channel();
        self.unwritten.lock().insert(key_of(cluster), (status.clone(), sender));
        let outcome = tokio::select! {
            biased;
            outcome = &mut stored => outcome,
            _writing = self.writing.lock() => {
                self.write_statuses().await?;
                stored.await
            }
        };
        outcome.map_err(|_| Error::Unavailable("the write that it was a part of failed".into()))
    }

    async fn publish_watermark(&self, watermark: &Watermark) -> Result<()> {
        let note = Note::new(Folder::Watermark, &self.ledger.authority().settings().replica);
        Ok(self.ledger.store().put_note(&note, watermark, WATERMARK_LIFE).await?)
    }

    async fn publish_namespaces(&self, cluster: &Cluster, namespaces: &Namespaces) -> Result<()> {
        Ok(self.ledger.store().put_note(&note(Folder::Namespaces, cluster), namespaces, RETENTION).await?)
    }
}

async fn reported_status(store: &Store, cluster: &Cluster) -> Result<Option<Status>> {
    let watermarks = store.notes_in(Folder::Watermark).await?;
    let status = store.note(&note(Folder::Status, cluster)).await?;
    Ok(status.map(|status| advanced(status, cluster, &watermarks)))
}

/// The watermarks must have been read before the status.
fn advanced(mut status: Status, cluster: &Cluster, watermarks: &BTreeMap<String, Watermark>) -> Status {
    for watermark in watermarks.values() {
        watermark.advance(&cluster.name, &mut status);
    }
    status
}

impl Control {
    /// Where a cluster stands, allowing for the age of the projector's last report.
    pub async fn cluster_status(&self, cluster: &Cluster) -> Result<Status> {
        Ok(Status::as_of_now(reported_status(self.store(), cluster).await?, cluster))
    }

    /// The same for many clusters, in their order, at the cost of two queries.
    pub async fn cluster_statuses(&self, clusters: &[&Cluster]) -> Result<Vec<Status>> {
        let watermarks = self.store().notes_in(Folder::Watermark).await?;
        let mut reported = self.store().notes_in::<Status>(Folder::Status).await?;
        let status_of = |cluster: &&Cluster| {
            let status = reported.remove(&key_of(cluster)).map(|status| advanced(status, cluster, &watermarks));
            Status::as_of_now(status, cluster)
        };
        Ok(clusters.iter().map(status_of).collect())
    }

    /// A cluster's namespaces, as the projector last saw them. There are none before its first report.
    pub async fn namespaces(&self, cluster: &Cluster) -> Result<Namespaces> {
        Ok(self.store().note(&note(Folder::Namespaces, cluster)).await?.unwrap_or_default())
    }
}
