//! Later records of an action that was allowed. They repeat its record, and add what was not known then.

use std::time::Duration;

use jiff::Timestamp;

use crate::{
    Closure, Error, Operation, Phase, State,
    audit::{Container, Outcome, Record, clip},
};

/// The record of an action that was allowed, from which later ones are made.
pub struct Sequel {
    operation: Operation,
    first: Box<Record>,
}

/// How a stream ended.
#[derive(Debug, Clone, Default)]
pub struct StreamEnd {
    /// Why Keelward cut it, if it did.
    pub cut: Option<Error>,
    /// The exit status of an exec's command, if the cluster gave one.
    pub exit_status: Option<i32>,
    /// The ID of its recording, if it has one.
    pub recording: String,
    /// The digest of all that the recording holds, if that could be stored.
    pub recording_digest: String,
}

impl Sequel {
    /// What has become of the grant that allowed the request, if one did and it has ended.
    pub fn end_of_grant(&self, state: &State, now: Timestamp) -> Option<String> {
        let grant = state.latest_request(&self.first.access_request)?;
        let id = &grant.id;
        match (grant.phase(now), &grant.closed) {
            (Phase::Expired, _) => Some(format!("your grant {id} has expired")),
            (Phase::Revoked, Some(Closure { by, reason, .. })) if reason.is_empty() => {
                Some(format!("{by} revoked your grant {id}"))
            }
            // It is quoted because it goes to a terminal.
            (Phase::Revoked, Some(Closure { by, reason, .. })) => {
                Some(format!("{by} revoked your grant {id} ({reason:?})"))
            }
            _ => None,
        }
    }

    pub(crate) fn new(operation: Operation, first: Record) -> Self {
        Self { operation, first: Box::new(first) }
    }

    /// Records the end of the stream that the action opened.
    pub fn stream_ended(&self, end: &StreamEnd, duration: Duration) {
        let mut record = Record {
            outcome: Outcome::Closed,
            duration_ms: Some(duration.as_millis() as u64),
            exit_status: end.exit_status,
            recording: end.recording.clone(),
            recording_digest: end.recording_digest.clone(),
            ..self.next_record()
        };
        if let Some(why) = &end.cut {
            record.outcome = Outcome::Ended;
            record.reason = clip(&why.to_string());
        }
        self.operation.authority().queue_or_log(record);
    }

    /// Records what the cluster made, where the request did not say: an object of this name, or a container in it.
    /// That has been done by now, so a failure to write this is only logged.
    pub async fn created(&self, name: &str, container: Option<&Container>, note: &str) {
        let mut record =
            Record { action: "gateway/created".into(), name: clip(name), reason: note.into(), ..self.next_record() };
        if let Some(container) = container {
            record.set_container(container);
        }
        if let Err(error) = self.operation.write_outcome(record).await {
            tracing::warn!(%error, "cannot record what a request has created");
        }
    }

    fn next_record(&self) -> Record {
        let policy_version = self.operation.authority().last_known().revision;
        Record { time: Timestamp::now(), policy_version, ..(*self.first).clone() }
    }
}
