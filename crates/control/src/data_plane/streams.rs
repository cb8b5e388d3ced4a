//! Which streams are open. Each replica's gateway keeps its own list, which is shared through the store.

use std::{sync::Arc, time::Duration};

use keelward_authority::{Permit, Result, actions::ReadAudit};
use keelward_gateway::{Gateway, Stream};
use keelward_store::{Folder, Ledger, Note};
use tokio::time::{sleep, timeout};

use crate::control::Control;

const REPUBLISH_INTERVAL: Duration = Duration::from_secs(10);
/// Changes that come closer together than this are written as one.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(250);

/// Publishes a gateway's streams, for ever. A replica that dies leaves a note that soon expires.
pub async fn publish_streams(ledger: Arc<Ledger>, gateway: Arc<Gateway>) {
    let note = Note::new(Folder::Streams, &ledger.authority().settings().replica);
    loop {
        let open = gateway.streams();
        if let Err(error) = ledger.store().put_note(&note, &open, 2 * REPUBLISH_INTERVAL).await {
            tracing::debug!(%error, "cannot publish the open streams");
        }
        sleep(SHORTEST_INTERVAL).await;
        if open.is_empty() {
            gateway.streams_changed().await;
        } else {
            let _ = timeout(REPUBLISH_INTERVAL, gateway.streams_changed()).await;
        }
    }
}

/// The streams of every replica, oldest first.
pub async fn open_streams(control: &Control, _: &Permit<ReadAudit>) -> Result<Vec<Stream>> {
    let mut streams = control.store().notes_in::<Vec<Stream>>(Folder::Streams).await?.concat();
    streams.sort_by_key(|stream| stream.opened_at);
    Ok(streams)
}
