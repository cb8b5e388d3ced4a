//! Which streams are open. Each replica keeps its own list and shares it through the store.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use jiff::Timestamp;
use keelward_authority::{Authority, Permit, Result};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};

use crate::{Visit, attributes::Attributes};

const FOLDER: &str = "streams";
const REPUBLISH: Duration = Duration::from_secs(10);

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Stream {
    pub request_id: String,
    pub principal: String,
    pub cluster: String,
    pub verb: String,
    pub resource: String,
    pub namespace: Option<String>,
    pub name: Option<String>,
    pub opened_at: Timestamp,
}

#[derive(Default)]
pub(crate) struct Streams {
    open: Mutex<HashMap<u64, Arc<Stream>>>,
    next: AtomicU64,
    changed: Notify,
}

/// Dropping it takes the stream off the list.
pub(crate) struct Registration(Arc<Streams>, u64);

impl Drop for Registration {
    fn drop(&mut self) {
        self.0.open.lock().remove(&self.1);
        self.0.changed.notify_one();
    }
}

impl Streams {
    pub fn len(&self) -> usize {
        self.open.lock().len()
    }

    pub fn register(self: &Arc<Self>, visit: &Visit, attributes: &Attributes) -> Registration {
        let stream = Stream {
            request_id: visit.operation.request_id.clone(),
            principal: visit.operation.actor().into(),
            cluster: visit.link.name.to_string(),
            verb: attributes.verb.to_string(),
            resource: attributes.resource.clone(),
            namespace: attributes.namespace.clone(),
            name: attributes.name.clone(),
            opened_at: Timestamp::now(),
        };
        let id = self.next.fetch_add(1, Ordering::Relaxed);
        self.open.lock().insert(id, stream.into());
        self.changed.notify_one();
        Registration(self.clone(), id)
    }

    /// Runs for ever. A replica that dies leaves a note that soon expires.
    pub async fn publish(self: Arc<Self>, authority: Arc<Authority>) {
        let note = format!("{FOLDER}/{}", authority.settings().replica);
        loop {
            let open: Vec<_> = self.open.lock().values().cloned().collect();
            if let Err(error) = authority.store().put_note(&note, &open, 2 * REPUBLISH).await {
                tracing::debug!(%error, "cannot publish the open streams");
            }
            sleep(Duration::from_millis(250)).await;
            let _ = timeout(if open.is_empty() { Duration::MAX } else { REPUBLISH }, self.changed.notified()).await;
        }
    }
}

/// The streams of every replica, oldest first.
pub async fn list(authority: &Authority, _: &Permit) -> Result<Vec<Stream>> {
    let mut streams = authority.store().notes_in::<Vec<Stream>>(FOLDER).await?.concat();
    streams.sort_by_key(|stream| stream.opened_at);
    Ok(streams)
}
