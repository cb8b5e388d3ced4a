//! Opening a database.

use aws_lc_rs::hmac;

use crate::{
    database::{Database, Pools},
    error::Result,
    store::Store,
    vault::keyring::Keyring,
};

impl Store {
    /// Creates or migrates the database, and proves that the keyring opens it.
    pub async fn open(database: Database, keyring: Keyring) -> Result<Self> {
        let pools = Pools::open(&database).await?;
        // The audit key is itself a stored secret, so the store has none until that is read.
        let mut store =
            Self { database, pools, keyring, audit_key: hmac::Key::new(hmac::HMAC_SHA256, &[]), bucket: None };
        let audit_key = store.secret_or_insert("audit", || Ok(rand::random::<[u8; 32]>())).await?;
        store.audit_key = hmac::Key::new(hmac::HMAC_SHA256, &audit_key);
        store.begin_audit_chain().await?;
        Ok(store)
    }
}
