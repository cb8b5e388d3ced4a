//! The work that nobody asks for, which one replica at a time does.

use std::sync::Arc;

use keelward_store::Lease;

use crate::{
    automation::Automation,
    collectors::schedule::run_collectors,
    notifications::{deliver::deliver_when_due, watch::watch_for_events},
    runs::sweep::sweep_runs,
};

impl Automation {
    /// Runs schedules and deliveries whenever this replica holds the lease. It never returns.
    pub async fn run(self: Arc<Self>) {
        self.control().ledger().lead(Lease::automation(), || run_as_leader(&self)).await;
    }
}

async fn run_as_leader(automation: &Arc<Automation>) {
    tokio::join!(
        watch_for_events(automation),
        deliver_when_due(automation),
        run_collectors(automation),
        sweep_runs(automation),
    );
}
