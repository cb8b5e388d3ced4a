//! What all requests to the gateway share.

use std::sync::Arc;

use keelward_authority::{Authority, CallerVerifier};
use keelward_fleet::Fleet;

use crate::streams::registry::{StreamPages, StreamRegistry};

/// The gateway of one process.
pub struct Gateway {
    pub(crate) authority: Arc<Authority>,
    pub(crate) verifier: Arc<dyn CallerVerifier>,
    pub(crate) fleet: Arc<Fleet>,
    pub(crate) registry: Arc<StreamRegistry>,
}

impl Gateway {
    /// Makes a gateway to the fleet's clusters, for the callers whom the verifier knows.
    pub fn new(authority: Arc<Authority>, verifier: Arc<dyn CallerVerifier>, fleet: Arc<Fleet>) -> Arc<Self> {
        Arc::new(Self { authority, verifier, fleet, registry: Arc::default() })
    }

    /// How many streams are open through this process.
    pub fn open_streams(&self) -> usize {
        self.registry.count()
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
