//! Forgetting what has expired.

use std::{sync::Arc, time::Duration};

use jiff::{SignedDuration, Timestamp};
use keelward_authority::{Operation, Result, SystemActor};
use sqlx::{AssertSqlSafe, query};
use tracing::Instrument;

use crate::{audit::Cursor, ledger::Ledger, store::Store};

const INTERVAL: Duration = Duration::from_secs(600);
/// For this long, in milliseconds, the holder of an expired token is told why it fails.
const EXPIRED_TOKEN_RETENTION: i64 = 24 * 3_600_000;

/// For how long evidence is kept. `None` is for ever.
#[derive(Debug, Clone, Copy)]
pub struct Retention {
    /// For audit records.
    pub audit: Option<SignedDuration>,
    /// For recordings, from the end of their shells.
    pub recordings: Option<SignedDuration>,
}

impl Ledger {
    /// Prunes at intervals, for ever.
    pub async fn prune_regularly(self: Arc<Self>, actor: SystemActor, retention: Retention) {
        loop {
            let operation = actor.operation("tidy");
            if let Err(error) = self.prune_expired(&operation, retention).instrument(operation.span()).await {
                tracing::warn!(%error, "housekeeping failed");
            }
            tokio::time::sleep(INTERVAL).await;
        }
    }

    async fn prune_expired(&self, operation: &Operation, retention: Retention) -> Result<()> {
        // A replica whose clock is wrong would remove what has not expired.
        self.authority().state()?;
        self.store().delete_expired().await?;
        let summed_up = self.store().sum_up_uses().await?;
        if let Some(retention) = retention.audit {
            let cutoff = Timestamp::now() - retention;
            // A record stays until it has been summed up and sent, however old it is.
            let last_id = match &self.authority().settings().audit_connection {
                Some(connection) => self.store().position(&Cursor::feed(connection)).await?.min(summed_up),
                None => summed_up,
            };
            while self.store().trim_audit(cutoff, last_id).await? > 0 {}
        }
        self.change(operation, |draft| draft.prune_expired()).await?;
        if let Some(retention) = retention.recordings {
            self.store().expire_recordings(operation, Timestamp::now() - retention).await?;
        }
        Ok(())
    }
}

impl Store {
    async fn delete_expired(&self) -> crate::error::Result<()> {
        let now = self.database.clock();
        query(AssertSqlSafe(format!("DELETE FROM notes WHERE expires <= {now}"))).execute(&self.pools.writes).await?;
        let delete_tokens = query(AssertSqlSafe(format!("DELETE FROM tokens WHERE expires <= {now} - $1")));
        delete_tokens.bind(EXPIRED_TOKEN_RETENTION).execute(&self.pools.writes).await?;
        Ok(())
    }
}
