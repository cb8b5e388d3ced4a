//! Deliveries. Each is stored before it is tried, so it survives a restart, and may then arrive twice.

use std::{collections::HashSet, sync::Arc};

use http::Method;
use jiff::{SignedDuration, Timestamp};
use keelward_authority::{Ask, Error, Result};
use keelward_policy::object::{Key, Kind, MessageFormat, Spec};
use keelward_store::{tasks::Task, tokens::hash};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::task::JoinSet;

use super::{
    TICK, connection,
    events::{Event, FRESH},
    find, log_failure,
    runs::{self, Order},
    template::Filler,
};
use crate::Api;

const DUE: &str = "deliveries/due";
/// Kept while their events are fresh, so that none is announced again.
const DONE: &str = "deliveries/done";
const LONGEST_PAUSE: SignedDuration = SignedDuration::from_mins(10);
const MOST_AT_ONCE: usize = 32;

#[derive(Clone, Serialize, Deserialize)]
struct Delivery {
    notification: Key,
    event: Event,
    attempts: u32,
}

/// Queues the event for each notification that wants it, existed when it happened, and did not cause it.
pub(super) async fn announce(api: &Api, event: &Event) -> Result<()> {
    let state = api.authority.state()?;
    for object in Vec::from_iter(state.records.of_kind(Kind::Notification)) {
        let (Spec::Notification(spec), Some(itself)) = (&object.spec, object.key.principal()) else { continue };
        if spec.events.contains(&event.of)
            && !event.chain.contains(&itself)
            && state.records.cutoffs.get(&itself).is_none_or(|created| *created <= event.time)
        {
            let delivery = Delivery { notification: object.key.clone(), event: event.clone(), attempts: 0 };
            api.authority
                .store()
                .add_task(&format!("delivery/{itself}/{}", event.id), DUE, event.time, delivery)
                .await?;
        }
    }
    Ok(())
}

async fn attempt(api: &Arc<Api>, name: &str, Delivery { notification, event, .. }: &Delivery) -> Result<()> {
    let (state, id) = (api.authority.state()?, hex::encode(&hash(name)[..6]));
    let Spec::Notification(spec) = &find(&state, notification)?.spec else { return Ok(()) };
    let operation = api.act_as(
        notification,
        event.chain.first().cloned(),
        &format!("delivery/{id}"),
        &format!("notify {:?}", event.of),
    )?;
    for item in &event.about {
        let _permit = operation.read(&state, Ask::item("read", item))?;
    }
    let mut message =
        json!({"id": id, "type": event.of, "time": event.time, "summary": event.summary, "details": event.details});
    let filler = Filler::new(&operation, &json!({"event": message}));
    if let Some(call) = &spec.playbook {
        let ((parameters, target), playbook) =
            (filler.arguments(call)?, notification.resolve(Kind::Playbook, &call.name));
        return runs::start(
            api,
            &operation,
            Order { playbook, parameters, target, chain: event.chain.clone(), id: Some(id), parent: None },
        )
        .await
        .map(drop);
    }
    let Some(key) = spec.connection.as_ref().map(|reference| notification.resolve(Kind::Connection, reference)) else {
        return Ok(());
    };
    let summary = filler.optional(spec.message.as_ref())?.unwrap_or_else(|| event.summary.clone());
    match spec.format {
        // Slack reads <...> as a link or a mention.
        Some(MessageFormat::Slack) => {
            message = json!({"text": html_escape::encode_text(&summary), "unfurl_links": false})
        }
        Some(MessageFormat::Json) | None => message["summary"] = summary.into(),
    }
    connection::call(&operation, &key, Method::POST, "", Some(message)).await?.successful(&key).map(drop)
}

/// Only a failure of the other side is tried again. A refusal is on record, and final.
async fn settle(api: &Arc<Api>, task: &mut Task<Delivery>) -> Result<()> {
    let (outcome, now) = (attempt(api, &task.name, &task.value).await, Timestamp::now());
    let retry = matches!(outcome, Err(Error::Unavailable(_))) && now < task.value.event.time + FRESH;
    if let Err(error) = outcome {
        tracing::warn!(notification = %task.value.notification, event = task.value.event.id, retry, %error, "a delivery failed");
    }
    let pause = SignedDuration::from_secs(1 << task.value.attempts.min(10)).min(LONGEST_PAUSE);
    task.value.attempts += 1;
    api.authority.store().save_task(task, if retry { DUE } else { DONE }, now + pause).await?;
    Ok(api.authority.store().remove_tasks_before(DONE, now - 2 * FRESH).await?)
}

/// Runs for ever. A slow receiver holds up only its own deliveries.
pub(super) async fn deliver(api: &Arc<Api>) {
    let (mut under_way, mut busy, mut ticks) = (JoinSet::new(), HashSet::new(), tokio::time::interval(TICK));
    ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    loop {
        tokio::select! {
            Some(Ok(notification)) = under_way.join_next() => drop(busy.remove::<Key>(&notification)),
            _ = ticks.tick() => {}
        }
        let due = api.authority.store().tasks::<Delivery>(DUE, Timestamp::now(), 1000).await.unwrap_or_default();
        for mut task in due.into_iter().rev() {
            if busy.len() < MOST_AT_ONCE && busy.insert(task.value.notification.clone()) {
                let api = api.clone();
                under_way.spawn(async move {
                    log_failure("recording a delivery", settle(&api, &mut task).await);
                    task.value.notification
                });
            }
        }
    }
}
