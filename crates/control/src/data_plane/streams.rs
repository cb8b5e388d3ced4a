//! Which streams are open. Each replica's gateway keeps its own list, which is shared through the store.

use std::{collections::BTreeSet, fmt::Display, sync::Arc, time::Duration};

use keelward_authority::{Permit, Result, actions::ReadAudit};
use keelward_gateway::{Gateway, Stream, StreamPages};
use keelward_store::{Folder, Ledger, Note};
use tokio::time::{Instant, sleep, timeout_at};

use crate::control::Control;

const RENEWAL_INTERVAL: Duration = Duration::from_secs(10);
/// Changes that come closer together than this are written as one.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(250);
/// A replica that dies leaves notes that soon expire.
const NOTE_LIFE: Duration = Duration::from_secs(20);

/// Publishes a gateway's streams, for ever. One stream that opens or closes rewrites one page of the list.
pub async fn publish_streams(ledger: Arc<Ledger>, gateway: Arc<Gateway>) {
    let mut list = PublishedList { ledger, pages: StreamPages::new(), unwritten: BTreeSet::new() };
    let mut next_renewal = Instant::now();
    loop {
        for (number, streams) in gateway.take_changed_stream_pages() {
            list.pages.insert(number, streams);
            list.unwritten.insert(number);
        }
        let mut outcome = list.write().await;
        if outcome.is_ok() && Instant::now() >= next_renewal {
            outcome = list.renew().await;
            next_renewal = Instant::now() + RENEWAL_INTERVAL;
        }
        if let Err(error) = outcome {
            tracing::debug!(%error, "cannot publish the open streams");
        }

        sleep(SHORTEST_INTERVAL).await;
        if list.pages.is_empty() {
            gateway.streams_changed().await;
        } else if list.unwritten.is_empty() {
            let _ = timeout_at(next_renewal, gateway.streams_changed()).await;
        }
    }
}

/// One replica's list, with one note for each page.
struct PublishedList {
    ledger: Arc<Ledger>,
    pages: StreamPages,
    /// The pages whose notes are missing or out of date.
    unwritten: BTreeSet<u64>,
}

impl PublishedList {
    fn note(&self, page: impl Display) -> Note<Vec<Arc<Stream>>> {
        Note::new(Folder::Streams, format!("{}/{page}", self.ledger.authority().settings().replica))
    }

    async fn write(&mut self) -> Result<()> {
        let notes: Vec<_> = self.unwritten.iter().map(|page| (self.note(page), &self.pages[page])).collect();
        let (empty, filled): (Vec<_>, Vec<_>) =
            notes.iter().map(|(note, streams)| (note, *streams)).partition(|(_, streams)| streams.is_empty());
        self.ledger.store().put_notes(&filled, NOTE_LIFE).await?;
        self.ledger.store().put_notes(&empty, Duration::ZERO).await?;
        self.unwritten.clear();
        self.pages.retain(|_, streams| !streams.is_empty());
        Ok(())
    }

    /// Keeps the notes alive. If some have expired meanwhile, all are to be written again.
    async fn renew(&mut self) -> Result<()> {
        let alive = self.ledger.store().extend_notes_under(&self.note(""), NOTE_LIFE).await?;
        if alive < self.pages.len() as u64 {
            self.unwritten.extend(self.pages.keys());
        }
        Ok(())
    }
}

/// The streams of every replica, oldest first.
pub async fn open_streams(control: &Control, _: &Permit<ReadAudit>) -> Result<Vec<Stream>> {
    let pages = control.store().notes_in::<Vec<Stream>>(Folder::Streams).await?;
    let mut streams: Vec<Stream> = pages.into_values().flatten().collect();
    streams.sort_by_key(|stream| stream.opened_at);
    Ok(streams)
}
