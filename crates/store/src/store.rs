//! An open database. Each of the other files adds the methods for its own tables.

use aws_lc_rs::hmac;

use crate::{
    database::{Database, Pools},
    recordings::Bucket,
    vault::keyring::Keyring,
};

/// An open database, with the keys to it.
pub struct Store {
    pub(crate) database: Database,
    pub(crate) pools: Pools,
    pub(crate) keyring: Keyring,
    pub(crate) audit_key: hmac::Key,
    /// Where the events of recordings go, if not into the database.
    pub(crate) bucket: Option<Bucket>,
}

impl Store {
    /// Closes every connection.
    pub async fn close(&self) {
        self.pools.close().await;
    }
}
