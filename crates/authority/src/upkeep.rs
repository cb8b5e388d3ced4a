//! Jobs that one replica at a time does: leases, and forgetting what has expired.

use std::{sync::Arc, time::Duration};

use jiff::{SignedDuration, Timestamp};
use tokio::time::{sleep, timeout};

use crate::{Ask, Authority, Result};

const LEASE: Duration = Duration::from_secs(6);
const RENEWAL: Duration = Duration::from_secs(1);
/// How long a finished request stays in `request list`. The audit log keeps it for longer.
const REQUEST_MEMORY: SignedDuration = SignedDuration::from_hours(30 * 24);

impl Authority {
    /// Runs `job` whenever this replica holds the lease, until it finishes. It is dropped before the lease can pass
    /// to another.
    pub async fn lead<F: Future>(&self, lease: &str, job: impl Fn() -> F) -> F::Output {
        let name = format!("lease/{lease}");
        let holds = async || {
            matches!(timeout(LEASE / 2, self.store.lease(&name, &self.settings.replica, LEASE)).await, Ok(Ok(true)))
        };
        loop {
            if holds().await {
                let renew = async {
                    sleep(RENEWAL).await;
                    while holds().await {
                        sleep(RENEWAL).await;
                    }
                };
                tokio::select! {
                    output = job() => return output,
                    () = renew => tracing::warn!(lease, "lost the lease"),
                }
            }
            sleep(RENEWAL).await;
        }
    }

    /// Writes what is queued for the audit log, and lets other replicas lead at once. The jobs must have stopped.
    pub async fn stop(&self) -> Result<()> {
        self.audit.flush().await?;
        Ok(self.store.release_all(&self.settings.replica).await?)
    }

    /// Runs for ever.
    pub async fn keep_house(self: Arc<Self>, audit_retention: Option<SignedDuration>) {
        loop {
            if let Err(error) = self.tidy(audit_retention).await {
                tracing::warn!(%error, "housekeeping failed");
            }
            sleep(Duration::from_secs(600)).await;
        }
    }

    async fn tidy(self: &Arc<Self>, audit_retention: Option<SignedDuration>) -> Result<()> {
        self.store.sweep().await?;
        let now = Timestamp::now();
        if let Some(retention) = audit_retention {
            while self.store.trim_audit(now - retention).await? > 0 {}
        }
        let mut kept = self.state()?.records.clone();
        let forget = |records: &mut crate::Records| {
            records.revoked.retain(|_, until| *until > now);
            records.departures.retain(|_, departure| departure.until > now);
            records.requests.retain(|_, request| request.is_open(now) || request.created_at + REQUEST_MEMORY > now);
        };
        forget(&mut kept);
        if !self.state()?.records.edits_to(&kept)?.is_empty() {
            let operation = self.operation_of("keelward:housekeeping", "tidy", None);
            operation
                .change(|draft| draft.permit(Ask::own("ledger/tidy", "")).map(|permit| forget(draft.records(&permit))))
                .await?;
        }
        Ok(())
    }
}
