//! Running each collector at its interval, for as long as it is in the policy.

use std::{collections::HashMap, sync::Arc, time::Duration};

use jiff::Timestamp;
use keelward_authority::{Error, Result, Topic};
use keelward_policy::object::{CollectorSpec, Key, Kind, Object, Spec};
use keelward_store::tasks::Queue;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use super::{collector::Collector, pass};
use crate::{
    automation::Automation,
    retry::{log_failure, retry_delays},
};

const FIRST_RETRY_DELAY: Duration = Duration::from_secs(2);

/// A collector's task, which stops when this is dropped.
struct Scheduled {
    /// The version of the collector that the task runs.
    object: Arc<Object>,
    _task: AbortOnDropHandle<()>,
}

/// Runs for ever, with a task for each collector.
pub(crate) async fn run_collectors(automation: &Arc<Automation>) {
    let mut changes = automation.authority().changes(Topic::Revisions);
    let mut scheduled = HashMap::new();
    loop {
        update_schedule(automation, &mut scheduled);
        log_failure("removing a deleted collector's items", remove_items_of_deleted(automation, &scheduled).await);
        let _ = changes.changed().await;
    }
}

/// Stops the task of each collector that was changed or deleted, and starts one for each that has none.
fn update_schedule(automation: &Arc<Automation>, scheduled: &mut HashMap<Key, Scheduled>) {
    let state = automation.authority().last_known();
    scheduled.retain(|key, running| state.records.objects.get(key) == Some(&running.object));
    for kind in [Kind::Scraper, Kind::Canary, Kind::Topology] {
        for object in state.records.of_kind(kind) {
            if scheduled.contains_key(&object.key) {
                continue;
            }
            let task = AbortOnDropHandle::new(tokio::spawn(collect_repeatedly(automation.clone(), object.clone())));
            scheduled.insert(object.key.clone(), Scheduled { object: object.clone(), _task: task });
        }
    }
}

async fn remove_items_of_deleted(automation: &Automation, scheduled: &HashMap<Key, Scheduled>) -> Result<()> {
    let known = automation.tasks().list::<Key>(Queue::Collectors, Timestamp::MAX, i64::MAX).await?;
    for task in known {
        if scheduled.contains_key(&task.value) {
            continue;
        }
        let collector = Collector::begin(automation, &task.value, "retire")?;
        collector.replace_items(Vec::new()).instrument(collector.span()).await?;
        pass::forget(automation, &task.value).await?;
        automation.tasks().remove(&task.name).await?;
    }
    Ok(())
}

async fn collect_repeatedly(automation: Arc<Automation>, object: Arc<Object>) {
    let (Spec::Scraper(spec) | Spec::Canary(spec) | Spec::Topology(spec)) = &object.spec else { return };
    let interval = spec.interval.unsigned();
    let mut delays = retry_delays(FIRST_RETRY_DELAY, interval);
    loop {
        let mut changes = automation.authority().changes(Topic::Revisions);
        let outcome = collect_once(&automation, &object.key, spec).await;
        let revision_may_help = matches!(outcome, Err(Error::Refused(_) | Error::NotFound(_)));
        let delay = if outcome.is_ok() {
            delays = retry_delays(FIRST_RETRY_DELAY, interval);
            interval
        } else {
            delays.next().unwrap_or(interval)
        };

        tokio::select! {
            () = tokio::time::sleep(delay) => {}
            _ = changes.changed(), if revision_may_help => {
                // A new right reaches the cluster a moment after it reaches the policy, so the next pass may fail too.
                delays = retry_delays(FIRST_RETRY_DELAY, interval);
            }
        }
    }
}

/// Makes one pass, and notes how it went.
async fn collect_once(automation: &Automation, key: &Key, spec: &CollectorSpec) -> Result<()> {
    let collector = Collector::begin(automation, key, "collect")?;
    let span = collector.span();
    let outcome = collector.collect(spec).instrument(span.clone()).await;
    let error = outcome.clone().unwrap_or_else(|error| Some(error.to_string()));
    log_failure("noting a collector's pass", pass::record(automation, key, spec.interval.unsigned(), error).await);
    let outcome = outcome.map(drop);
    span.in_scope(|| log_failure(&key.to_string(), outcome.clone()));
    outcome
}
