//! One recording as asciicast v2, a chunk at a time.

use std::{sync::Arc, time::Duration};

use futures::{Stream, StreamExt, stream};
use keelward_authority::{CallerVerifier, Error, Operation, Permit, Result, actions::ReadRecording};
use keelward_shells::{Event, RecordingState};
use keelward_store::recordings::{Position, StoredRecording};
use tokio::time::timeout;

use super::listing::find;
use crate::control::Control;

const POLL_INTERVAL: Duration = Duration::from_millis(250);

/// The lines of a recording. With `follow`, those of a live shell go on until it ends.
///
/// All that is stored is checked first, so that a damaged recording is an error with a cause, and not a stream that
/// breaks off.
pub async fn export(
    control: Arc<Control>,
    operation: &Operation,
    id: &str,
    follow: bool,
) -> Result<impl Stream<Item = Result<Vec<u8>>> + use<>> {
    let permit = ReadRecording::permit(operation, &operation.state()?, id).await?;
    let stored = find(&control, &permit.listing(), id).await?;
    control.store().check_recording(&stored).await?;

    let mut reader = Reader { control, permit, stored, follow, position: Position::default(), seconds: 0.0 };
    let first_events = reader.next_stored_events().await?.unwrap_or_default();
    let mut first_lines = reader.stored.recording.asciicast_header(&first_events);
    first_lines.extend(reader.lines_of(first_events));

    let rest = stream::try_unfold(Some(reader), async |reader| {
        let Some(mut reader) = reader else { return Ok(None) };
        match reader.next_events().await? {
            Some(events) => Ok(Some((reader.lines_of(events), Some(reader)))),
            None => {
                let markers = reader.stored.recording.last_markers(reader.stored.state, reader.seconds);
                Ok(Some((reader.lines_of(markers), None)))
            }
        }
    });
    Ok(stream::iter([Ok(first_lines)]).chain(rest))
}

struct Reader {
    control: Arc<Control>,
    permit: Permit<ReadRecording>,
    stored: StoredRecording,
    follow: bool,
    position: Position,
    /// The time of the last event so far.
    seconds: f64,
}

impl Reader {
    fn lines_of(&mut self, events: Vec<Event>) -> Vec<u8> {
        self.seconds = events.last().map_or(self.seconds, |event| event.seconds);
        self.stored.recording.asciicast_lines(events)
    }

    /// The next events, or `None` at the end.
    async fn next_events(&mut self) -> Result<Option<Vec<Event>>> {
        loop {
            let events = self.next_stored_events().await?;
            if events.is_some() || !self.follow || self.stored.state != RecordingState::Live {
                return Ok(events);
            }
            if self.control.jobs().is_closed() {
                return Err(Error::Unavailable("the server is stopping".into()));
            }
            let caller = self.permit.operation().caller()?;
            if let Ok(why) = timeout(POLL_INTERVAL, self.control.identity().clone().credential_ended(caller)).await {
                return Err(why);
            }
            self.stored = find(&self.control, &self.permit.listing(), &self.permit.id).await?;
        }
    }

    async fn next_stored_events(&mut self) -> Result<Option<Vec<Event>>> {
        loop {
            let events = self.control.store().next_events(&self.permit, &self.stored, &mut self.position).await?;
            ReadRecording::recheck(&self.permit)?;
            if events.as_ref().is_none_or(|events| !events.is_empty()) {
                return Ok(events);
            }
        }
    }
}
