//! Connecting, and migrating.

use std::{path::PathBuf, time::Duration};

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use secrecy::{ExposeSecret, SecretString};
use sqlx::{
    AnyConnection, AnyPool, AssertSqlSafe, ConnectOptions, any::AnyPoolOptions, postgres::PgListener, query,
    query_scalar, raw_sql,
};

use crate::{Error, Result, postgres_url};

/// A released migration is never edited: add the next.
const MIGRATIONS: [&str; 1] = [include_str!("../migrations/1.sql")];
pub(crate) const FORMAT: i64 = MIGRATIONS.len() as i64;

pub(crate) const CHANNEL: &str = "keelward";

#[derive(Clone)]
pub enum Database {
    Sqlite(PathBuf),
    Postgres(SecretString),
}

impl Database {
    pub(crate) fn is_postgres(&self) -> bool {
        matches!(self, Self::Postgres(_))
    }

    pub(crate) async fn pool(&self, connections: u32) -> Result<AnyPool> {
        sqlx::any::install_default_drivers();
        let (url, settings) = match self {
            Self::Sqlite(path) => (
                format!("sqlite:{}?mode=rwc", percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC)),
                "PRAGMA busy_timeout = 30000; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = FAST",
            ),
            // A replica that is cut off in the middle of a write must not hold up the others for long.
            Self::Postgres(url) => (
                postgres_url::as_libpq_reads_it(url.expose_secret())?,
                "SET idle_in_transaction_session_timeout = '4s'; SET client_min_messages = warning",
            ),
        };
        let options = AnyPoolOptions::new()
            .max_connections(connections)
            .acquire_timeout(Duration::from_secs(if self.is_postgres() { 3 } else { 30 }))
            .test_before_acquire(self.is_postgres())
            .after_connect(move |connection, _| {
                Box::pin(async move { raw_sql(settings).execute(connection).await.map(drop) })
            });
        Ok(options.connect_with(url.parse::<sqlx::any::AnyConnectOptions>()?.disable_statement_logging()).await?)
    }

    pub(crate) async fn connect(&self) -> Result<AnyPool> {
        let pool = self.pool(8).await?;

        let mut transaction = pool.begin_with(if self.is_postgres() { "BEGIN" } else { "BEGIN IMMEDIATE" }).await?;
        self.migrate(&mut transaction).await?;
        transaction.commit().await?;
        Ok(pool)
    }

    async fn migrate(&self, connection: &mut AnyConnection) -> Result<()> {
        if self.is_postgres() {
            // Replicas start together.
            raw_sql("DO 'BEGIN PERFORM pg_advisory_xact_lock(hashtext(''keelward'')); END'")
                .execute(&mut *connection)
                .await?;
        }
        raw_sql("CREATE TABLE IF NOT EXISTS formats (format BIGINT PRIMARY KEY)").execute(&mut *connection).await?;
        let found: i64 =
            query_scalar("SELECT COALESCE(MAX(format), 0) FROM formats").fetch_one(&mut *connection).await?;
        if found > FORMAT {
            return Err(Error::TooNew { found, known: FORMAT });
        }
        for (format, sql) in (1_i64..).zip(MIGRATIONS).skip(found as usize) {
            let sql = sql.replace("{rowid}", if self.is_postgres() { "BIGINT" } else { "INTEGER" });
            raw_sql(AssertSqlSafe(sql)).execute(&mut *connection).await?;
            query("INSERT INTO formats VALUES ($1)").bind(format).execute(&mut *connection).await?;
        }
        Ok(())
    }

    /// Calls `wake` whenever another replica commits, for ever. It may miss some, so callers also poll.
    pub(crate) async fn listen(&self, wake: impl Fn()) {
        let Self::Postgres(url) = self else { return std::future::pending().await };
        loop {
            if let Ok(url) = postgres_url::as_libpq_reads_it(url.expose_secret())
                && let Ok(mut listener) = PgListener::connect(&url).await
                && listener.listen(CHANNEL).await.is_ok()
            {
                while listener.recv().await.is_ok() {
                    wake();
                }
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }
}
