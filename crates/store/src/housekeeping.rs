//! Forgetting what has expired.

use std::{sync::Arc, time::Duration};

use jiff::{SignedDuration, Timestamp};
use keelward_authority::{Operation, Result, SystemActor};
use sqlx::query;
use tracing::Instrument;

use crate::{ledger::Ledger, sql::now, store::Store};

const INTERVAL: Duration = Duration::from_secs(600);
/// For this long, in milliseconds, the holder of an expired token is told why it fails.
const EXPIRED_TOKEN_RETENTION: i64 = 24 * 3_600_000;

impl Ledger {
    /// Prunes at intervals, for ever. Without a retention, the audit log keeps every record.
    pub async fn prune_regularly(self: Arc<Self>, actor: SystemActor, audit_retention: Option<SignedDuration>) {
        loop {
            let operation = actor.operation("tidy");
            if let Err(error) = self.prune_expired(&operation, audit_retention).instrument(operation.span()).await {
                tracing::warn!(%error, "housekeeping failed");
            }
            tokio::time::sleep(INTERVAL).await;
        }
    }

    async fn prune_expired(&self, operation: &Operation, audit_retention: Option<SignedDuration>) -> Result<()> {
        self.store().delete_expired().await?;
        if let Some(retention) = audit_retention {
            let cutoff = Timestamp::now() - retention;
            while self.store().trim_audit(cutoff).await? > 0 {}
        }
        self.change(operation, |draft| draft.prune_expired()).await?;
        Ok(())
    }
}

impl Store {
    async fn delete_expired(&self) -> crate::error::Result<()> {
        query("DELETE FROM notes WHERE expires <= $1").bind(now()).execute(&self.pool).await?;
        let long_ago = now() - EXPIRED_TOKEN_RETENTION;
        query("DELETE FROM tokens WHERE expires <= $1").bind(long_ago).execute(&self.pool).await?;
        Ok(())
    }
}
