//! Ending the runs that nobody else will, and forgetting old ones.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use keelward_authority::Result;
use keelward_store::tasks::Queue;

use super::{
    run::{Run, RunState},
    storage,
};
use crate::{automation::Automation, retry::log_failure};

const APPROVAL_TIMEOUT: SignedDuration = SignedDuration::from_hours(24);
const RETENTION: SignedDuration = SignedDuration::from_hours(90 * 24);
const SWEEP_INTERVAL: Duration = Duration::from_secs(1);
const SWEEPS_BETWEEN_PRUNINGS: usize = 3600;

/// Runs for ever.
pub(crate) async fn sweep_runs(automation: &Automation) {
    loop {
        log_failure("forgetting old runs", prune_old_runs(automation).await);
        for _ in 0..SWEEPS_BETWEEN_PRUNINGS {
            log_failure("looking for interrupted runs", end_abandoned_runs(automation).await);
            tokio::time::sleep(SWEEP_INTERVAL).await;
        }
    }
}

async fn prune_old_runs(automation: &Automation) -> Result<()> {
    Ok(automation.tasks().remove_before(Queue::FinishedRuns, Timestamp::now() - RETENTION).await?)
}

/// Ends the runs whose server died, that nobody approved, or whose parent has ended.
pub(super) async fn end_abandoned_runs(automation: &Automation) -> Result<()> {
    let open = automation.tasks().list::<Run>(Queue::OpenRuns, Timestamp::MAX, i64::MAX).await?;
    for mut task in open {
        let run = &mut task.value;
        if run.state == RunState::Running && !storage::has_lease(automation, &run.id).await? {
            let why = "its server stopped; the step under way may or may not have happened";
            run.end(RunState::Interrupted, Some(why.into()));
        } else if run.state == RunState::Waiting && run.started_at + APPROVAL_TIMEOUT < Timestamp::now() {
            run.end(RunState::Cancelled, Some("nobody approved it in 24 hours".into()));
        } else if run.cancelled_by.is_none() && storage::is_orphaned(automation, run).await? {
            run.end_as_orphan();
        } else {
            continue;
        }
        storage::save(automation, &mut task).await?;
    }
    Ok(())
}
