//! Jobs that one replica at a time does.

use std::{slice, time::Duration};

use keelward_authority::Result;
use tokio::time::{sleep, timeout};

use crate::{leases::Lease, ledger::Ledger};

const LEASE_LIFE: Duration = Duration::from_secs(6);
const RENEWAL_INTERVAL: Duration = Duration::from_secs(1);

impl Ledger {
    /// Runs `job` whenever this replica holds the lease, until the job finishes. It is dropped before the lease can
    /// pass to another replica.
    pub async fn lead<F: Future>(&self, lease: Lease, job: impl Fn() -> F) -> F::Output {
        loop {
            if self.holds(&lease).await {
                tokio::select! {
                    output = job() => return output,
                    () = self.renew_until_lost(&lease) => tracing::warn!(lease = lease.name(), "lost the lease"),
                }
            }
            sleep(RENEWAL_INTERVAL).await;
        }
    }

    /// Writes what is queued for the audit log, and lets other replicas lead at once. The jobs must have stopped.
    pub async fn stop(&self) -> Result<()> {
        self.flush_audit().await?;
        Ok(self.store().release_all(&self.authority().settings().replica).await?)
    }

    async fn renew_until_lost(&self, lease: &Lease) {
        sleep(RENEWAL_INTERVAL).await;
        while self.holds(lease).await {
            sleep(RENEWAL_INTERVAL).await;
        }
    }

    /// A renewal that takes half of the lease's life counts as lost, so the job stops while the lease is still ours.
    /// A replica whose clock is wrong leaves the job to another.
    async fn holds(&self, lease: &Lease) -> bool {
        if self.authority().check_clock().is_err() {
            return false;
        }
        let renewal = self.store().hold(slice::from_ref(lease), &self.authority().settings().replica, LEASE_LIFE);
        matches!(timeout(LEASE_LIFE / 2, renewal).await, Ok(Ok(held)) if held.contains(lease))
    }
}
