//! Which streams are open through this process.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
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

/// The list of open streams.
#[derive(Default)]
pub(crate) struct StreamRegistry {
    open: Mutex<HashMap<u64, Arc<Stream>>>,
    next_id: AtomicU64,
    changed: Notify,
}

impl StreamRegistry {
    pub fn count(&self) -> usize {
        self.open.lock().len()
    }

    pub fn list(&self) -> Vec<Arc<Stream>> {
        self.open.lock().values().cloned().collect()
    }

    /// Waits for the list to change. A change that came while nobody was waiting counts.
    pub async fn changed(&self) {
        self.changed.notified().await;
    }

    /// Lists a stream for as long as the result is kept.
    pub fn register(self: &Arc<Self>, stream: Stream) -> Registration {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        self.open.lock().insert(id, Arc::new(stream));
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
        self.registry.open.lock().remove(&self.id);
        self.registry.changed.notify_one();
    }
}
