//! The gateway's way to the store of recordings.

use std::sync::Arc;

use async_trait::async_trait;
use keelward_authority::{Permit, Result, actions::RecordShell};
use keelward_gateway::{RecordingStore, RecordingWriter};
use keelward_shells::{Ending, Recording};
use keelward_store::{Ledger, recordings::OpenRecording};

/// Keeps recordings in the store.
pub struct StoredRecordings(Arc<Ledger>);

struct Writer {
    ledger: Arc<Ledger>,
    open: OpenRecording,
}

impl StoredRecordings {
    /// Keeps them in this ledger's store.
    pub fn new(ledger: Arc<Ledger>) -> Self {
        Self(ledger)
    }
}

#[async_trait]
impl RecordingStore for StoredRecordings {
    async fn begin(&self, permit: &Permit<RecordShell>, recording: Recording) -> Result<Box<dyn RecordingWriter>> {
        let open = self.0.store().begin_recording(permit, recording).await?;
        Ok(Box::new(Writer { ledger: self.0.clone(), open }))
    }
}

#[async_trait]
impl RecordingWriter for Writer {
    async fn append(&mut self, lines: &[u8]) -> Result<()> {
        if lines.is_empty() {
            return Ok(self.ledger.store().touch_recording(&self.open).await?);
        }
        Ok(self.ledger.store().append_to_recording(&mut self.open, lines).await?)
    }

    async fn finish(&mut self, ending: Ending) -> Result<String> {
        Ok(self.ledger.store().finish_recording(&mut self.open, ending).await?)
    }
}
