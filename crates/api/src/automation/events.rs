//! What notifications are told of.
//!
//! Most events are read off the state, and not sent by whoever changed it. So none is lost to a crash between a
//! change and its announcement, and an ID that is the same every time keeps each from being told twice.

use std::collections::HashSet;

use jiff::{SignedDuration, Timestamp};
use keelward_authority::{AccessRequest, Result, State};
use keelward_fleet::Status;
use keelward_policy::{
    Item,
    catalogue::ResourceType,
    object::{EventType, Kind},
    syntax::Principal,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{TICK, catalogue::Entry, log_failure, notify, runs::Run};
use crate::Api;

/// Older news is no news.
pub(super) const FRESH: SignedDuration = SignedDuration::from_hours(24);
const WARNING: SignedDuration = SignedDuration::from_mins(5);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Event {
    pub id: String,
    pub of: EventType,
    pub time: Timestamp,
    pub summary: String,
    pub details: Value,
    /// A notification must be allowed to read all of these.
    pub about: Vec<Item>,
    /// The automation that led to it.
    pub chain: Vec<Principal>,
}

impl Event {
    fn new(of: EventType, subject: &str, time: Timestamp, about: Item, summary: String, details: Value) -> Self {
        Self { id: format!("{of:?}/{subject}"), of, time, summary, details, about: vec![about], chain: Vec::new() }
    }

    pub fn run_failed(state: &State, run: &Run) -> Self {
        let (playbook, error) = (run.playbook.reference(), run.error.as_deref().unwrap_or_default());
        let details = json!({"run": run.id, "playbook": playbook, "startedBy": run.chain.first(), "error": error});
        let mut event = Self::new(
            EventType::RunFailed,
            &run.id,
            Timestamp::now(),
            state.item(&run.playbook),
            format!("Run {} of the playbook {playbook} failed: {error}", run.id),
            details,
        );
        event.about.extend(run.target.as_ref().map(Entry::as_item));
        Self { chain: run.chain.iter().cloned().chain(run.playbook.principal()).collect(), ..event }
    }

    pub fn check_failed(check: &Entry, why: &str) -> Self {
        let (now, details) = (Timestamp::now(), json!({"check": check.id, "error": why}));
        Self::new(
            EventType::CheckFailed,
            &format!("{}/{now}", check.id),
            now,
            check.as_item(),
            format!("The check {} failed: {why}", check.name),
            details,
        )
    }

    /// All that has happened, or is due to happen, to a request.
    fn of_request(state: &State, request: &AccessRequest) -> Vec<Self> {
        let AccessRequest { id, requester, reason, duration, approved_by, .. } = request;
        let policy = request.policy.reference();
        let details = json!({"request": id, "requester": requester, "policy": policy, "reason": reason, "duration": duration, "approvedBy": approved_by, "endsAt": request.ends_at});
        let event = |of, time, summary| Self::new(of, id, time, state.item(&request.policy), summary, details.clone());
        let is_on_call = request.ends_at.is_some() && approved_by.is_empty();
        let next = if is_on_call {
            "It needed no approval".into()
        } else {
            format!("To approve: keelward request approve {id}")
        };
        let mut events = vec![event(
            EventType::AccessRequested,
            request.created_at,
            format!("{requester} asks for {policy} for {duration}: {reason}. {next}"),
        )];
        if let Some(planned_end) = request.ends_at {
            let (end, warning) = (
                request.closed.as_ref().map_or(planned_end, |closure| closure.at),
                planned_end - WARNING.min(duration.signed() / 2),
            );
            let by = if is_on_call {
                "on call".into()
            } else {
                format!("approved by {}", itertools::join(approved_by, ", "))
            };
            let began = request.created_at.max(planned_end - duration.signed());
            events.push(event(
                EventType::AccessApproved,
                began,
                format!("{requester} has {policy} until {planned_end:.0}, {by}"),
            ));
            events.extend((warning < end).then(|| {
                event(EventType::AccessEnding, warning, format!("{requester} loses {policy} at {planned_end:.0}"))
            }));
            events.push(event(EventType::AccessEnded, end, format!("{requester} no longer has {policy}")));
        }
        events
    }
}

async fn current(api: &Api, state: &State) -> Result<Vec<Event>> {
    let now = Timestamp::now();
    let recent =
        state.records.requests.values().filter(|request| request.ends_at.unwrap_or(request.created_at) + FRESH > now);
    let mut events: Vec<_> = recent.flat_map(|request| Event::of_request(state, request)).collect();
    events.extend(state.records.locks.iter().map(|(who, lock)| {
        let (summary, details) = (
            format!("{} locked {who}: {}", lock.by, lock.reason),
            json!({"principal": who, "by": lock.by, "reason": lock.reason}),
        );
        Event::new(
            EventType::Locked,
            &format!("{who}/{}", lock.at),
            lock.at,
            Item::named(ResourceType::Person, who.as_str()),
            summary,
            details,
        )
    }));
    for cluster in state.records.clusters.values() {
        let (name, missing) = (&cluster.name, Status::current(api.authority.store(), cluster).await?.missing_rules);
        let summary =
            format!("The catalogue has outgrown the ceiling of {name}. To raise it: keelward cluster apply {name}");
        let subject = format!("{name}/{}", hex::encode(&keelward_store::tokens::hash(&missing.join(","))[..8]));
        events.extend((!missing.is_empty()).then(|| {
            Event::new(
                EventType::CeilingOutgrown,
                &subject,
                now,
                cluster.as_item(),
                summary,
                json!({"cluster": name, "missingRules": missing}),
            )
        }));
    }
    events.retain(|event| event.time <= now && now < event.time + FRESH);
    Ok(events)
}

/// Runs for ever.
pub(super) async fn watch(api: &Api) {
    let (mut changes, mut told) = (api.authority.changes(), HashSet::new());
    loop {
        let pass = async {
            let state = api.authority.state()?;
            if state.records.of_kind(Kind::Notification).next().is_some() {
                let events = current(api, &state).await?;
                for event in events.iter().filter(|event| !told.contains(&event.id)).collect::<Vec<_>>() {
                    notify::announce(api, event).await?;
                }
                told = events.into_iter().map(|event| event.id).collect();
            }
            Ok(())
        };
        log_failure("looking for events", pass.await);
        let _ = tokio::time::timeout(2 * TICK, changes.changed()).await;
    }
}
