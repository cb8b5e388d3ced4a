//! The key that signs relay tokens for clusters with agents. It never leaves the process that made it.
//!
//! The database holds no token of such a cluster, so it must not hold a key that signs its requests either. Other
//! processes find the public half among the notes.

use std::time::Duration;

use jsonwebtoken::{DecodingKey, jwk::Jwk};
use keelward_authority::{Error, Result};
use keelward_store::{Folder, Note, Store};
use moka::sync::Cache;
use tokio::{sync::Mutex, time::Instant};

use crate::{issuer_keys::IssuerKey, relay_key::RelayClaims};

/// It outlasts any token. A public half is harmless once its process has gone.
const NOTE_LIFE: Duration = Duration::from_secs(7 * 24 * 3600);
/// The note is written again this often while the key is in use, in case the database is now a standby that lacks it.
const PUBLISH_INTERVAL: Duration = Duration::from_secs(60);
const MOST_CACHED_KEYS: u64 = 1000;

/// This process's key, and the public halves of others'.
pub(crate) struct ProcessKeys {
    own: IssuerKey,
    published_at: Mutex<Option<Instant>>,
    public: Cache<String, DecodingKey>,
}

impl ProcessKeys {
    pub fn generate() -> Result<Self> {
        Ok(Self { own: IssuerKey::generate()?, published_at: Mutex::new(None), public: Cache::new(MOST_CACHED_KEYS) })
    }

    /// A token that every process can check.
    pub async fn sign(&self, store: &Store, claims: &RelayClaims) -> Result<String> {
        let mut published_at = self.published_at.lock().await;
        if published_at.is_none_or(|time| time.elapsed() > PUBLISH_INTERVAL) {
            store.put_note(&Note::new(Folder::ProcessKey, &self.own.id), &self.own.public()?, NOTE_LIFE).await?;
            *published_at = Some(Instant::now());
        }
        drop(published_at);
        self.own.sign(claims)
    }

    /// The public half of the key with this ID, if some process has one.
    pub async fn find(&self, store: &Store, id: &str) -> Result<Option<DecodingKey>> {
        if let Some(key) = self.public.get(id) {
            return Ok(Some(key));
        }
        if !id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Ok(None);
        }
        let Some(jwk) = store.note::<Jwk>(&Note::new(Folder::ProcessKey, id)).await? else { return Ok(None) };
        let key = DecodingKey::from_jwk(&jwk).map_err(Error::internal)?;
        self.public.insert(id.into(), key.clone());
        Ok(Some(key))
    }
}
