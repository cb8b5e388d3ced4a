//! What Keelward keeps, on SQLite or PostgreSQL through the same SQL.
//!
//! - The [`ledger`] holds everything that decides access, as numbered revisions with their history.
//! - Secrets are sealed by the [`vault`] and kept outside the ledger, so that a replaced one is really gone.
//! - The [`audit`] log is one keyed hash chain.
//! - Tokens are kept as hashes, and notes are what replicas tell each other.
//! - The [`catalogue`] and [`tasks`] are automation's.
//!
//! The store knows nothing of policy. Deciding who may call it is the authority's job.

pub mod audit;
mod backup;
pub mod catalogue;
mod database;
pub mod ledger;
mod notes;
mod postgres_url;
pub mod tasks;
pub mod tokens;
pub mod vault;

use aws_lc_rs::hmac;
pub use database::Database;
use jiff::Timestamp;
use sqlx::AnyPool;

use self::vault::Keyring;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the database failed: {0}")]
    Database(#[from] sqlx::Error),
    #[error("stored data cannot be read: {0}")]
    Format(#[from] serde_json::Error),
    #[error("the database has format {found}, and this version of Keelward knows up to {known}; upgrade Keelward")]
    TooNew { found: i64, known: i64 },
    #[error("the encryption key does not open the existing data ({0}); give the key that it was sealed with")]
    WrongKey(String),
    #[error("the encryption key is too weak; make one with: openssl rand -base64 32")]
    WeakKey,
    #[error("the audit log cannot be written, so the request is refused")]
    AuditUnavailable,
    #[error("{0}")]
    Unusable(String),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

pub struct Store {
    database: Database,
    pool: AnyPool,
    /// For asking what the newest revision is. Behind one long write, every other connection can be waiting.
    probe: AnyPool,
    keyring: Keyring,
    audit_key: hmac::Key,
}

impl Store {
    /// Creates or migrates the database, and proves that the keyring opens it.
    pub async fn open(database: Database, keyring: Keyring) -> Result<Self> {
        let pool = database.connect().await?;
        let unkeyed = Self {
            probe: database.pool(2).await?,
            database,
            pool,
            keyring,
            audit_key: hmac::Key::new(hmac::HMAC_SHA256, &[]),
        };
        let key = unkeyed.secret_or_insert("audit", || Ok(rand::random::<[u8; 32]>())).await?;
        let store = Self { audit_key: hmac::Key::new(hmac::HMAC_SHA256, &key), ..unkeyed };
        store.begin_audit_chain().await?;
        Ok(store)
    }

    pub async fn close(&self) {
        tokio::join!(self.pool.close(), self.probe.close());
    }
}

fn now() -> i64 {
    Timestamp::now().as_millisecond()
}

/// `($1, $2), ($3, $4)`: the placeholders of an insert.
fn placeholders(rows: usize, columns: usize) -> String {
    let row = |row: usize| {
        format!("({})", itertools::join((1..=columns).map(|column| format!("${}", row * columns + column)), ","))
    };
    itertools::join((0..rows).map(row), ",")
}

/// SQLite looks placeholders up one by one, so a longer insert is a slower one.
const ROWS_PER_INSERT: usize = 16;
