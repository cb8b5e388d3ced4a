//! Which shells were recorded, and ending one that is live.

use std::time::Duration;

use keelward_authority::{Error, Operation, Permit, Result, actions::ListRecordings};
use keelward_shells::RecordingState;
use keelward_store::recordings::{RecordingFilter, StoredRecording};
use tokio::time::{Instant, sleep};

use crate::{audit::recorded_name, control::Control};

/// Longer than a replica goes on without hearing of a change.
const END_TIMEOUT: Duration = Duration::from_secs(10);
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Up to `limit` recordings, newest first, that come before the one with the ID `before`.
pub async fn list(
    control: &Control,
    operation: &Operation,
    filter: RecordingFilter,
    before: Option<&str>,
    limit: usize,
) -> Result<Vec<StoredRecording>> {
    let permit = ListRecordings::permit(operation, &operation.state()?)?;
    Ok(control.store().recordings(&permit, &as_recorded(filter), before, limit).await?)
}

/// One recording, without its events.
pub async fn get(control: &Control, operation: &Operation, id: &str) -> Result<StoredRecording> {
    find(control, &ListRecordings::permit(operation, &operation.state()?)?, id).await
}

/// Ends a live shell, and returns once its recording says so. That also takes `platform/lock/write`.
pub async fn end(control: &Control, operation: &Operation, id: &str) -> Result<StoredRecording> {
    let permit = ListRecordings::permit(operation, &operation.state()?)?;
    let StoredRecording { recording, .. } = find(control, &permit, id).await?;
    let change = control.ledger().change_urgently(operation, |draft| {
        draft.end_recorded_shell(&recording.id, &recording.principal)?;
        match recording.ending {
            Some(_) => Err(Error::bad_input(format!("the shell of {id} has ended already"))),
            None => Ok(()),
        }
    });
    change.await?;

    let began = Instant::now();
    while began.elapsed() < END_TIMEOUT {
        let stored = find(control, &permit, id).await?;
        if stored.state != RecordingState::Live {
            return Ok(stored);
        }
        sleep(POLL_INTERVAL).await;
    }
    Err(Error::Unavailable("the shell is to be ended, and its gateway has not confirmed that".into()))
}

pub(super) async fn find(control: &Control, permit: &Permit<ListRecordings>, id: &str) -> Result<StoredRecording> {
    let found = control.store().recording(permit, id).await?;
    found.ok_or_else(|| Error::NotFound(format!("there is no recording {id:?}")))
}

/// The filter, with its principal spelled as recordings spell it.
pub(super) fn as_recorded(filter: RecordingFilter) -> RecordingFilter {
    RecordingFilter { principal: filter.principal.as_deref().map(recorded_name), ..filter }
}
