//! Publishing one cluster's status and namespaces, when they have changed.
//!
//! A full disk must not hold up a revocation, so a failure to publish is never an error here. The next pass tries
//! again.

use std::sync::Arc;

use jiff::Timestamp;
use keelward_authority::{Cluster, Result};
use keelward_fleet::NamespaceView;

use crate::{board::StatusBoard, status::Status};

/// Writes to the board, and remembers what it wrote.
pub(crate) struct Reporter {
    board: Arc<dyn StatusBoard>,
    last_status: Option<Status>,
    published_namespaces: Option<Arc<NamespaceView>>,
}

impl Reporter {
    pub fn new(board: Arc<dyn StatusBoard>) -> Self {
        Self { board, last_status: None, published_namespaces: None }
    }

    /// The last status that was reported, by this projector or the one before it.
    pub async fn last_status(&self, cluster: &Cluster) -> Result<Status> {
        match &self.last_status {
            Some(status) => Ok(status.clone()),
            None => Ok(self.board.status(cluster).await?.unwrap_or_default()),
        }
    }

    /// Publishes a status if it differs from the last, or if a heartbeat is due. Returns whether the board has it.
    pub async fn report_status(&mut self, cluster: &Cluster, mut status: Status) -> bool {
        if let Some(last) = &self.last_status {
            let is_heartbeat_due = status.reported_at + Status::HEARTBEAT / 2 < Timestamp::now();
            if *last == status && !is_heartbeat_due {
                return true;
            }
            if last.health != status.health && !status.message.is_empty() {
                tracing::warn!(cluster = %cluster.name, state = ?status.health, "{}", status.message);
            }
        }
        status.reported_at = Timestamp::now();
        let outcome = self.board.publish_status(cluster, &status).await;
        if let Err(error) = &outcome {
            tracing::warn!(cluster = %cluster.name, %error, "cannot publish the status");
            // This makes a heartbeat due at once.
            status.reported_at = Timestamp::MIN;
        }
        self.last_status = Some(status);
        outcome.is_ok()
    }

    /// Publishes the labels of the namespaces, unless this very view was published last.
    pub async fn report_namespaces(&mut self, cluster: &Cluster, view: &Arc<NamespaceView>) {
        let is_published = self.published_namespaces.as_ref().is_some_and(|published| Arc::ptr_eq(published, view));
        if !is_published && self.board.publish_namespaces(cluster, &view.labels).await.is_ok() {
            self.published_namespaces = Some(view.clone());
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

    use async_trait::async_trait;
    use keelward_authority::{Error, testing::cluster};
    use keelward_policy::rbac::Namespaces;

    use super::*;

    /// Counts what it takes, and keeps none of it.
    #[derive(Default)]
    struct CountingBoard {
        is_full: AtomicBool,
        writes: AtomicUsize,
    }

    impl CountingBoard {
        fn write(&self) -> Result<()> {
            if self.is_full.load(Ordering::Relaxed) {
                return Err(Error::Unavailable("the disk is full".into()));
            }
            self.writes.fetch_add(1, Ordering::Relaxed);
            Ok(())
        }
    }

    #[async_trait]
    impl StatusBoard for CountingBoard {
        async fn status(&self, _: &Cluster) -> Result<Option<Status>> {
            Ok(None)
        }

        async fn publish_status(&self, _: &Cluster, _: &Status) -> Result<()> {
            self.write()
        }

        async fn publish_watermark(&self, _: &crate::Watermark) -> Result<()> {
            self.write()
        }

        async fn publish_namespaces(&self, _: &Cluster, _: &Namespaces) -> Result<()> {
            self.write()
        }
    }

    #[tokio::test]
    async fn what_is_unchanged_is_published_again_only_after_a_failure() {
        let board = Arc::new(CountingBoard::default());
        let mut reporter = Reporter::new(board.clone());
        let prod = cluster("prod");
        let view = Arc::new(NamespaceView::default());
        for (is_full, writes_so_far) in [(true, 0), (false, 2), (false, 2)] {
            board.is_full.store(is_full, Ordering::Relaxed);
            let status = reporter.last_status(&prod).await.unwrap();
            reporter.report_status(&prod, status).await;
            reporter.report_namespaces(&prod, &view).await;
            assert_eq!(board.writes.load(Ordering::Relaxed), writes_so_far);
        }
    }
}
