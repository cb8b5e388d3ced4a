//! An open database. Each of the other files adds the methods for its own tables.

use aws_lc_rs::hmac;
use sqlx::AnyPool;

use crate::{database::Database, vault::keyring::Keyring};

/// An open database, with the keys to it.
pub struct Store {
    pub(crate) database: Database,
    pub(crate) pool: AnyPool,
    /// For asking what the newest revision is. Behind one long write, every other connection can be waiting.
    pub(crate) probe: AnyPool,
    pub(crate) keyring: Keyring,
    pub(crate) audit_key: hmac::Key,
}

impl Store {
    /// Closes every connection.
    pub async fn close(&self) {
        tokio::join!(self.pool.close(), self.probe.close());
    }
}
