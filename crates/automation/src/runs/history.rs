//! Showing runs to a caller.

use std::{cmp::Reverse, collections::HashSet, time::Duration};

use jiff::Timestamp;
use keelward_authority::{Operation, Result, actions::Look};
use keelward_policy::object::Key;
use keelward_store::tasks::Queue;
use tokio::time::{Instant, sleep};

use super::{run::Run, storage};
use crate::automation::Automation;

const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// A list is made from this many of the latest open runs, and as many finished ones.
const MOST_RUNS_READ: i64 = 5000;

/// One run, for a caller who may act on it, or may read both its playbook and its target.
pub async fn read(automation: &Automation, operation: &Operation, id: &str) -> Result<Run> {
    let state = operation.state()?;
    let run = storage::load(automation, id).await?.value;
    operation.look(&state, Look::Run(&run.facts()))?;
    Ok(run)
}

/// The run once it differs from `last`, or after `timeout`. A caller who loses sight of it is refused at once.
pub async fn changed(automation: &Automation, operation: &Operation, last: &Run, timeout: Duration) -> Result<Run> {
    let began = Instant::now();
    while !last.is_over() && began.elapsed() < timeout {
        if storage::load(automation, &last.id).await?.value != *last {
            break;
        }
        let is_visible = last.facts().is_visible(operation, &*operation.state()?);
        if !is_visible {
            break;
        }
        sleep(POLL_INTERVAL).await;
    }
    read(automation, operation, &last.id).await
}

/// Of the latest runs, those that the caller may see, newest first.
pub async fn list(
    automation: &Automation,
    operation: &Operation,
    playbook: Option<&Key>,
    first: usize,
) -> Result<Vec<Run>> {
    let state = operation.state()?;
    operation.look(&state, Look::Runs)?;
    let open = automation.tasks().list::<Run>(Queue::OpenRuns, Timestamp::MAX, MOST_RUNS_READ).await?;
    let finished = automation.tasks().list::<Run>(Queue::FinishedRuns, Timestamp::MAX, MOST_RUNS_READ).await?;

    let mut seen = HashSet::new();
    let mut runs = Vec::new();
    for task in open.into_iter().chain(finished) {
        let run = task.value;
        // A run that ended between the two reads is in both.
        if !seen.insert(run.id.clone()) {
            continue;
        }
        if playbook.is_none_or(|key| *key == run.playbook) && run.facts().is_visible(operation, &state) {
            runs.push(run);
        }
    }
    runs.sort_by_key(|run| Reverse(run.started_at));
    runs.truncate(first);
    Ok(runs)
}
