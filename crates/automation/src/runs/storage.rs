//! Keeping runs as tasks, and their leases. Nothing here decides what a caller may do.

use std::time::Duration;

use keelward_authority::{Error, Result};
use keelward_store::{
    Lease,
    tasks::{Queue, Task},
};

use super::run::{Run, RunState};
use crate::{
    automation::Automation,
    notifications::{event::Event, queue::announce},
};

/// A running run whose lease has not been renewed for this long is taken to have lost its server.
const LEASE_LIFE: Duration = Duration::from_secs(5);

fn task_name(id: &str) -> String {
    format!("run/{id}")
}

/// Stores a new run. It returns `None` if there is one with that ID already.
pub(super) async fn add(automation: &Automation, run: &Run) -> Result<Option<Task<Run>>> {
    Ok(automation.tasks().add(&task_name(&run.id), Queue::OpenRuns, run.started_at, run.clone()).await?)
}

pub(super) async fn load(automation: &Automation, id: &str) -> Result<Task<Run>> {
    let task = automation.tasks().get::<Run>(&task_name(id)).await?;
    task.ok_or_else(|| Error::NotFound(format!("there is no run {id:?}")))
}

/// Stores a change to a run, and announces the run if it has failed. It returns false, and does neither, if someone
/// else has changed the run since it was read.
pub(super) async fn save(automation: &Automation, task: &mut Task<Run>) -> Result<bool> {
    let queue = if task.value.is_over() { Queue::FinishedRuns } else { Queue::OpenRuns };
    let started_at = task.value.started_at;
    if !automation.tasks().save(task, queue, started_at).await? {
        return Ok(false);
    }
    if matches!(task.value.state, RunState::Failed | RunState::Interrupted) {
        let state = automation.authority().state()?;
        announce(automation, &Event::run_failed(&state, &task.value)).await?;
    }
    Ok(true)
}

/// Whether a run that waits for this one, directly or through others, has ended.
pub(super) async fn is_orphaned(automation: &Automation, run: &Run) -> Result<bool> {
    let mut ancestor_id = run.parent.clone();
    while let Some(id) = ancestor_id {
        let ancestor = load(automation, &id).await?.value;
        if ancestor.is_over() {
            return Ok(true);
        }
        ancestor_id = ancestor.parent;
    }
    Ok(false)
}

/// Says that a server is carrying the run out. This must come before the run is stored as running, or the run could
/// be found without a lease and marked as interrupted.
pub(super) async fn renew_lease(automation: &Automation, id: &str) -> keelward_store::Result<()> {
    automation.store().lease(&Lease::run(id), id, LEASE_LIFE).await?;
    Ok(())
}

pub(super) async fn has_lease(automation: &Automation, id: &str) -> Result<bool> {
    Ok(automation.store().lease_holder(&Lease::run(id)).await?.is_some())
}
