//! The row of a recording.

use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::Timestamp;
use keelward_shells::{Ending, Recording, RecordingState};
use serde::{Deserialize, Serialize};

use super::sealing::Part;
use crate::{error::Result, store::Store};

/// Gives each [`Row`]. `{now}` stands for the database's clock.
pub(super) const SELECT_ROWS: &str = "SELECT id, started, {now} - touched, principal, cluster, sealed FROM recordings";

/// A server touches the recordings of its shells far more often than this, in milliseconds.
const LONGEST_SILENCE: i64 = 20_000;

/// Its ID, when it started, for how long it has not been touched, its principal, its cluster and its sealed body.
pub(crate) type Row = (String, i64, i64, String, String, String);

/// What a row has sealed. This is a stored format.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Body {
    pub recording: Recording,
    /// How many chunks it has. The first is empty, and shows that chunks can be stored.
    pub chunks: i64,
    pub digest: String,
    /// Set before retention deletes the first chunk.
    #[serde(default)]
    pub is_expired: bool,
}

/// A recording as it was found.
#[derive(Debug, Clone)]
pub struct StoredRecording {
    /// What was recorded. If the row was altered, it has only what the row's columns say.
    pub recording: Recording,
    /// How much of its shell it holds.
    pub state: RecordingState,
    pub(crate) chunks: i64,
    /// The digest of its chunks, unless the row was altered.
    pub(crate) digest: Option<String>,
    pub(crate) is_expired: bool,
}

impl Store {
    pub(super) fn seal_body(&self, body: &Body) -> Result<String> {
        Ok(BASE64_STANDARD.encode(self.seal_part(&body.recording.id, Part::Row, &serde_json::to_vec(body)?)?))
    }

    /// A row that was altered is still listed, so that it hides neither itself nor the others.
    pub(crate) fn open_row(&self, (id, started, silence, principal, cluster, sealed): Row) -> StoredRecording {
        let opened = BASE64_STANDARD.decode(sealed).ok().and_then(|sealed| self.open_part(&id, Part::Row, sealed));
        if let Some(Ok(Body { recording, chunks, digest, is_expired })) =
            opened.map(|body| serde_json::from_slice(&body))
            && recording.started_at.as_millisecond() == started
            && recording.principal == principal
            && recording.cluster == cluster
        {
            let state = match &recording.ending {
                Some(ending) => ending.state,
                None if silence < LONGEST_SILENCE => RecordingState::Live,
                None => RecordingState::Interrupted,
            };
            return StoredRecording { recording, state, chunks, digest: Some(digest), is_expired };
        }

        let started_at = Timestamp::from_millisecond(started).unwrap_or_default();
        let state = RecordingState::Altered;
        let reason = "what is stored of it was altered".into();
        let ending =
            Some(Ending { at: started_at, duration_ms: 0, state, exit_status: None, reason, transfers: Vec::new() });
        let recording = Recording { id, principal, cluster, started_at, ending, ..Recording::default() };
        StoredRecording { recording, state, chunks: 0, digest: None, is_expired: false }
    }
}
