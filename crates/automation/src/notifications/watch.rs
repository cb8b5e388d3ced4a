//! Finding events in the state.
//!
//! Most events are read off the state, and not sent by whoever changed it. So none is lost to a crash between a
//! change and its announcement.

use std::{collections::HashSet, time::Duration};

use jiff::Timestamp;
use keelward_authority::{Result, State, Topic};
use keelward_policy::object::Kind;

use super::{
    event::{Event, MAX_EVENT_AGE},
    queue::announce,
};
use crate::{automation::Automation, retry::log_failure};
use tokio::time::{sleep, timeout};

/// Some events come with no new revision: a grant runs out, or a cluster's status changes.
const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// A burst of revisions, such as a morning's sign-ins, is looked at as one.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(100);

/// Runs for ever.
pub(crate) async fn watch_for_events(automation: &Automation) {
    let mut changes = automation.authority().changes(Topic::Revisions);
    let mut announced = HashSet::new();
    loop {
        log_failure("looking for events", announce_new_events(automation, &mut announced).await);
        sleep(SHORTEST_INTERVAL).await;
        let _ = timeout(POLL_INTERVAL, changes.changed()).await;
    }
}

/// `announced` holds the IDs of the events that the last pass found. It only saves writes, since announcing an event
/// again queues nothing.
async fn announce_new_events(automation: &Automation, announced: &mut HashSet<String>) -> Result<()> {
    let state = automation.authority().state()?;
    let has_notifications = state.records.of_kind(Kind::Notification).next().is_some();
    if !has_notifications {
        return Ok(());
    }

    let events = recent_events(automation, &state).await?;
    for event in &events {
        if !announced.contains(&event.id) {
            announce(automation, event).await?;
        }
    }
    *announced = events.into_iter().map(|event| event.id).collect();
    Ok(())
}

async fn recent_events(automation: &Automation, state: &State) -> Result<Vec<Event>> {
    let now = Timestamp::now();
    let mut events = Vec::new();
    for request in state.records.requests.values() {
        let latest_moment = request.ends_at.unwrap_or(request.created_at);
        if now < latest_moment + MAX_EVENT_AGE {
            events.extend(Event::of_request(state, request, &automation.authority().settings().public_url));
        }
    }
    for (who, lock) in &state.records.locks {
        events.push(Event::locked(who, lock));
    }
    let clusters: Vec<_> = state.records.clusters.values().collect();
    for (cluster, status) in clusters.iter().zip(automation.control().cluster_statuses(&clusters).await?) {
        if !status.missing_rules.is_empty() {
            events.push(Event::ceiling_outgrown(cluster, &status.missing_rules, now));
        }
    }
    events.retain(|event| event.time <= now && now < event.time + MAX_EVENT_AGE);
    Ok(events)
}
