//! Making, reading and removing the recordings of shells.

use jiff::Timestamp;

use super::{oversight::ReadAudit, requests::ResourceRequest};
use crate::{
    Operation, Permit, Result, Right, Snapshot, SystemJob,
    audit::{Record, clip},
    judge::{Allowance, Entry, Judge},
    time_ordered_id,
};

/// The action of the record that says that a recording exists. From then on, the audit log misses it if it is removed.
pub const RECORDING_BEGUN_ACTION: &str = "recording/begin";
/// The action of the record that says that retention removes one.
pub const RECORDING_EXPIRED_ACTION: &str = "recording/expire";

/// The ID whose revocation ends the shell of a recording.
pub fn revocation_of_shell(recording: &str) -> String {
    format!("recording/{recording}")
}

/// To write the recording of one shell.
pub struct RecordShell {
    /// The ID that the recording is to have. IDs are in the order of time.
    pub id: String,
    /// The audit record that allowed the shell.
    pub shell: Record,
}

impl Permit<ResourceRequest> {
    /// The permit for a new recording, if this is a shell that must not open without one.
    pub fn recording(&self) -> Option<Permit<RecordShell>> {
        let duties = self.duties.as_ref().filter(|duties| duties.is_recorded)?;
        let id = time_ordered_id(duties.record.time);
        Some(self.derive(RecordShell { id, shell: duties.record.clone() }))
    }
}

impl Permit<RecordShell> {
    /// Ties the recording, which must exist by now, to the audit log.
    pub async fn record_beginning(&self) -> Result<()> {
        let record = Record {
            time: Timestamp::now(),
            action: RECORDING_BEGUN_ACTION.into(),
            recording: self.id.clone(),
            binding: String::new(),
            ..self.shell.clone()
        };
        self.operation().write_outcome(record).await
    }
}

/// To see which shells were recorded, and nothing of what was on their screens.
pub struct ListRecordings;

impl ListRecordings {
    /// Takes `platform/recording/read`.
    pub fn permit(operation: &Operation, state: &Snapshot) -> Result<Permit<Self>> {
        let judge = Judge::new(operation, state);
        judge.permit_and_queue_record(judge.to_read_by_policy(Right::ReadRecordings, "recording/list")?, Self)
    }
}

impl Permit<ReadAudit> {
    /// Going through the recordings, to check that they are whole.
    pub fn listing_recordings(&self) -> Permit<ListRecordings> {
        self.derive(ListRecordings)
    }
}

/// To read what one recording holds.
pub struct ReadRecording {
    /// Its ID.
    pub id: String,
}

impl ReadRecording {
    /// Takes `platform/recording/read`. A recording can hold secrets, so the record is written first.
    pub async fn permit(operation: &Operation, state: &Snapshot, id: &str) -> Result<Permit<Self>> {
        let judge = Judge::new(operation, state);
        let allowance = judge.by_policy(Right::ReadRecordings)?.about_recording(id);
        judge.permit_after_durable_record(allowance, Self { id: id.into() }).await
    }

    /// Decides again, while it is being read. Only a refusal is recorded.
    pub fn recheck(permit: &Permit<Self>) -> Result<()> {
        let operation = permit.operation();
        let _recorded_before = Judge::new(operation, &operation.state()?).by_policy(Right::ReadRecordings)?;
        Ok(())
    }
}

impl Permit<ReadRecording> {
    /// Finding the recording.
    pub fn listing(&self) -> Permit<ListRecordings> {
        self.derive(ListRecordings)
    }
}

/// To look through recordings for some text. The text may be a secret, and is not recorded.
pub struct SearchRecordings;

impl SearchRecordings {
    /// Takes `platform/recording/read`.
    pub async fn permit(operation: &Operation, state: &Snapshot) -> Result<Permit<Self>> {
        let judge = Judge::new(operation, state);
        judge
            .permit_after_durable_record(judge.to_read_by_policy(Right::ReadRecordings, "recording/search")?, Self)
            .await
    }
}

impl Permit<SearchRecordings> {
    /// Finding the recordings.
    pub fn listing(&self) -> Permit<ListRecordings> {
        self.derive(ListRecordings)
    }

    /// Looking through one of them. To show what was found there takes [`ReadRecording::permit`], with its record.
    pub fn looking_through(&self, id: &str) -> Permit<ReadRecording> {
        self.derive(ReadRecording { id: id.into() })
    }
}

/// To remove one recording that is past its retention.
pub struct ExpireRecording {
    /// Its ID.
    pub id: String,
}

impl ExpireRecording {
    /// For housekeeping.
    pub async fn permit(operation: &Operation, id: &str) -> Result<Permit<Self>> {
        let state = operation.state()?;
        let judge = Judge::new(operation, &state);
        let allowance = judge.for_job(&SystemJob::Housekeeping, Entry::new(RECORDING_EXPIRED_ACTION))?;
        judge.permit_after_durable_record(allowance.about_recording(id), Self { id: id.into() }).await
    }
}

impl Allowance {
    pub(crate) fn about_recording(mut self, id: &str) -> Self {
        self.record.recording = clip(id);
        self.about(id)
    }
}
