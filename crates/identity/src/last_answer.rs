//! What this process knows of when a provider last vouched for one person.

use jiff::Timestamp;

/// The time of a provider's last answer about one person.
#[derive(Default)]
pub(crate) struct LastAnswer {
    /// It has a lock of its own, so that it can be read while the provider is being asked.
    pub given_at: parking_lot::Mutex<Option<Timestamp>>,
    /// Held while asking, so that one refresh serves all who wait.
    pub asking: tokio::sync::Mutex<()>,
}
