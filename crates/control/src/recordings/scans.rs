//! Going through many recordings, for a few seconds at each call. They are sealed, so there is no index to search.

use std::time::{Duration, Instant};

use keelward_authority::{
    Error, Operation, Permit, Result,
    actions::{ListRecordings, ReadAudit, ReadRecording, SearchRecordings},
};
use keelward_shells::{Hit, TextSearch};
use keelward_store::recordings::{Position, RecordingFilter, StoredRecording};
use tokio::task::block_in_place;

use super::listing::as_recorded;
use crate::control::Control;

/// After this long, a call ends with the recording that it has come to.
const LONGEST_CALL: Duration = Duration::from_secs(3);
const MOST_RECORDINGS: usize = 200;

/// What one call found.
#[derive(Default)]
pub struct Scan {
    /// How many recordings it went through.
    pub count: usize,
    /// Those that have the text of a search, newest first.
    pub matches: Vec<(StoredRecording, Hit)>,
    /// How many of them have a binary channel, which a search cannot see into.
    pub with_transfers: usize,
    /// What is wrong with each that could not be read to its end.
    pub faults: Vec<String>,
    /// What to give as `before` to go on. It is `None` at the end.
    pub next: Option<String>,
}

/// The recordings whose output, input or command has some text. Each of them is on record as read.
pub async fn search(
    control: &Control,
    operation: &Operation,
    text: &str,
    filter: RecordingFilter,
    before: Option<&str>,
) -> Result<Scan> {
    let permit = SearchRecordings::permit(operation, &operation.state()?).await?;
    if text.trim().is_empty() || text.len() > TextSearch::LONGEST_TEXT || text.contains(['\n', '\r']) {
        return Err(Error::bad_input(format!(
            "search for some text on one line, of at most {} bytes",
            TextSearch::LONGEST_TEXT
        )));
    }

    let mut pass = Pass::begin(control, &permit.listing(), &as_recorded(filter), before).await?;
    while let Some(stored) = pass.next() {
        let id = &stored.recording.id;
        if stored.recording.ending.as_ref().is_some_and(|ending| !ending.transfers.is_empty()) {
            pass.scan.with_transfers += 1;
        }
        let mut search = TextSearch::new(text, &stored.recording.command);
        pass.note_damage(read_into(control, &permit.looking_through(id), &stored, &mut search).await)?;
        if let Some(hit) = search.finish() {
            let _on_record = ReadRecording::permit(operation, &operation.state()?, id).await?;
            pass.scan.matches.push((stored, hit));
        }
    }
    Ok(pass.scan)
}

async fn read_into(
    control: &Control,
    permit: &Permit<ReadRecording>,
    stored: &StoredRecording,
    search: &mut TextSearch,
) -> keelward_store::Result<()> {
    let mut position = Position::default();
    while let Some(events) = control.store().next_events(permit, stored, &mut position).await? {
        block_in_place(|| events.iter().for_each(|event| search.read(event)));
    }
    Ok(())
}

/// Checks every chunk of each recording. It takes `platform/audit/read`, and shows nothing that was recorded.
pub async fn verify(control: &Control, operation: &Operation, before: Option<&str>) -> Result<Scan> {
    let permit = ReadAudit::permit(operation, &operation.state()?)?.listing_recordings();
    let mut pass = Pass::begin(control, &permit, &RecordingFilter::default(), before).await?;
    while let Some(stored) = pass.next() {
        pass.note_damage(control.store().check_recording(&stored).await)?;
    }
    Ok(pass.scan)
}

/// One call's way through the recordings.
struct Pass {
    began: Instant,
    waiting: std::vec::IntoIter<StoredRecording>,
    has_more_pages: bool,
    scan: Scan,
}

impl Pass {
    async fn begin(
        control: &Control,
        permit: &Permit<ListRecordings>,
        filter: &RecordingFilter,
        before: Option<&str>,
    ) -> Result<Self> {
        let page = control.store().recordings(permit, filter, before, MOST_RECORDINGS).await?;
        Ok(Self {
            began: Instant::now(),
            has_more_pages: page.len() == MOST_RECORDINGS,
            waiting: page.into_iter(),
            scan: Scan::default(),
        })
    }

    fn next(&mut self) -> Option<StoredRecording> {
        if self.scan.count > 0 && self.began.elapsed() > LONGEST_CALL {
            return None;
        }
        let stored = self.waiting.next()?;
        let is_last = self.waiting.len() == 0 && !self.has_more_pages;
        self.scan.count += 1;
        self.scan.next = if is_last { None } else { Some(stored.recording.id.clone()) };
        Some(stored)
    }

    /// A damaged recording is a finding. Any other failure ends the call.
    fn note_damage(&mut self, outcome: keelward_store::Result<()>) -> Result<()> {
        match outcome {
            Err(keelward_store::Error::Damaged(fault)) => self.scan.faults.push(fault),
            Err(keelward_store::Error::Expired) => {}
            other => other?,
        }
        Ok(())
    }
}
