//! Which streams are open through this process.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;

/// An open stream, such as a watch or a shell. Replicas share these, so this is also a stored format.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Stream {
    /// The ID in the audit record that opened it.
    pub request_id: String,
    /// Who opened it.
    pub principal: String,
    /// The cluster that it leads to.
    pub cluster: String,
    /// The Kubernetes verb of its request.
    pub verb: String,
    /// The resource with its subresource, such as `pods/exec`.
    pub resource: String,
    /// The namespace, if its request named one.
    pub namespace: Option<String>,
    /// The object, if its request named one.
    pub name: Option<String>,
    /// When the cluster accepted it.
    pub opened_at: Timestamp,
}

/// Streams that opened one after another share a page, and a page is the unit in which the list is published.
const PAGE_SIZE: u64 = 32;

/// The pages of the list that have changed, by number. One whose streams have all closed is empty.
pub type StreamPages = BTreeMap<u64, Vec<Arc<Stream>>>;

/// The list of open streams.
#[derive(Default)]
pub(crate) struct StreamRegistry {
    list: Mutex<List>,
    changed: Notify,
}

#[derive(Default)]
struct List {
    open: BTreeMap<u64, Arc<Stream>>,
    next_id: u64,
    changed_pages: BTreeSet<u64>,
}

impl StreamRegistry {
    pub fn count(&self) -> usize {
        self.list.lock().open.len()
    }

    /// The pages that have changed since this was last called.
    pub fn take_changed_pages(&self) -> StreamPages {
        let mut list = self.list.lock();
        let mut pages = StreamPages::new();
        for page in std::mem::take(&mut list.changed_pages) {
            let streams = list.open.range(page * PAGE_SIZE..(page + 1) * PAGE_SIZE);
            pages.insert(page, streams.map(|(_, stream)| stream.clone()).collect());
        }
        pages
    }

    /// Waits for the list to change. A change that came while nobody was waiting counts.
    pub async fn changed(&self) {
        self.changed.notified().await;
    }

    /// Lists a stream for as long as the result is kept.
    pub fn register(self: &Arc<Self>, stream: Stream) -> Registration {
        let mut list = self.list.lock();
        let id = list.next_id;
        list.next_id += 1;
        list.open.insert(id, Arc::new(stream));
        list.changed_pages.insert(id / PAGE_SIZE);
        self.changed.notify_one();
        Registration { registry: self.clone(), id }
    }
}

/// Dropping it takes the stream off the list.
pub(crate) struct Registration {
    registry: Arc<StreamRegistry>,
    id: u64,
}

impl Drop for Registration {
    fn drop(&mut self) {
        let mut list = self.registry.list.lock();
        list.open.remove(&self.id);
        list.changed_pages.insert(self.id / PAGE_SIZE);
        self.registry.changed.notify_one();
    }
}
