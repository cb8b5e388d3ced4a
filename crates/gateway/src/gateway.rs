//! What all requests to the gateway share.

use std::{sync::Arc, time::Duration};

use keelward_authority::{Authority, CallerVerifier};
use keelward_fleet::Fleet;
use tokio_util::sync::CancellationToken;

use crate::streams::{
    recorder::RecordingStore,
    registry::{StreamPages, StreamRegistry},
};

const STOP_POLL_INTERVAL: Duration = Duration::from_millis(10);

/// The gateway of one process.
pub struct Gateway {
    pub(crate) authority: Arc<Authority>,
    pub(crate) verifier: Arc<dyn CallerVerifier>,
    pub(crate) fleet: Arc<Fleet>,
    pub(crate) recordings: Arc<dyn RecordingStore>,
    pub(crate) registry: Arc<StreamRegistry>,
    pub(crate) stopping: CancellationToken,
}

impl Gateway {
    /// Makes a gateway to the fleet's clusters, for the callers whom the verifier knows.
    pub fn new(
        authority: Arc<Authority>,
        verifier: Arc<dyn CallerVerifier>,
        fleet: Arc<Fleet>,
        recordings: Arc<dyn RecordingStore>,
    ) -> Arc<Self> {
        Arc::new(Self {
            authority,
            verifier,
            fleet,
            recordings,
            registry: Arc::default(),
            stopping: CancellationToken::new(),
        })
    }

    /// How many streams are open through this process.
    pub fn open_streams(&self) -> usize {
        self.registry.count()
    }

    /// Cuts every stream, and returns once the end of each is on its way to the audit log.
    pub async fn close_streams(&self) {
        self.stopping.cancel();
        while self.open_streams() > 0 {
            tokio::time::sleep(STOP_POLL_INTERVAL).await;
        }
    }

    /// The pages of the list of open streams that have changed since this was last called.
    pub fn take_changed_stream_pages(&self) -> StreamPages {
        self.registry.take_changed_pages()
    }

    /// Returns once a stream has opened or closed since this last returned. Only one task may wait on it.
    pub async fn streams_changed(&self) {
        self.registry.changed().await;
    }
}
