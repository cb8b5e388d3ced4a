//! Making the deliveries that are due. Each attempt is an operation of the notification itself.

use std::{collections::HashSet, sync::Arc, time::Duration};

use http::Method;
use jiff::Timestamp;
use keelward_authority::{Error, Operation, Result, actions::Look};
use keelward_policy::object::{Key, Kind, MessageFormat, Spec};
use keelward_store::{
    tasks::{Queue, Task},
    tokens::hash,
};
use serde_json::json;
use tokio::{task::JoinSet, time::MissedTickBehavior};
use tracing::Instrument;

use super::{event::MAX_EVENT_AGE, queue::Delivery};
use crate::{
    automation::Automation,
    connection::call::call,
    retry::{log_failure, retry_delays},
    runs::{create::Order, execute::start_run},
    template::Renderer,
};

const POLL_INTERVAL: Duration = Duration::from_millis(500);
const FIRST_RETRY_DELAY: Duration = Duration::from_secs(1);
const LONGEST_RETRY_DELAY: Duration = Duration::from_secs(600);
const MOST_AT_ONCE: usize = 32;
const MOST_DELIVERIES_READ: i64 = 1000;

/// Runs for ever. Each notification has one delivery under way at a time, so a slow receiver holds up only its own.
pub(crate) async fn deliver_when_due(automation: &Arc<Automation>) {
    let mut under_way: JoinSet<Key> = JoinSet::new();
    let mut busy_notifications: HashSet<Key> = HashSet::new();
    let mut ticks = tokio::time::interval(POLL_INTERVAL);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        tokio::select! {
            Some(Ok(notification)) = under_way.join_next() => {
                busy_notifications.remove(&notification);
            }
            _ = ticks.tick() => {}
        }

        let due =
            automation.tasks().list::<Delivery>(Queue::DueDeliveries, Timestamp::now(), MOST_DELIVERIES_READ).await;
        // If the database fails, the next tick asks again.
        let Ok(latest_first) = due else { continue };
        for task in latest_first.into_iter().rev() {
            let notification = task.value.notification.clone();
            if busy_notifications.len() >= MOST_AT_ONCE || busy_notifications.contains(&notification) {
                continue;
            }
            busy_notifications.insert(notification.clone());
            let automation = automation.clone();
            under_way.spawn(async move {
                log_failure("recording a delivery", deliver(&automation, task).await);
                notification
            });
        }
    }
}

/// Makes one attempt, and stores what is to become of the delivery.
///
/// Only a failure of the other side is tried again. A refusal is on record, and final.
pub(super) async fn deliver(automation: &Arc<Automation>, mut task: Task<Delivery>) -> Result<()> {
    let Delivery { notification, event, attempts } = &task.value;
    // Every attempt has the same ID, by which a receiver can tell a repeat.
    let id = hex::encode(&hash(&task.name)[..6]);
    let operation = automation.actor().unattended(
        notification,
        event.chain.first().cloned(),
        &format!("delivery/{id}"),
        &format!("notify {:?}", event.of),
    )?;
    let span = operation.span();
    let outcome = attempt(automation, &operation, &id, &task.value).instrument(span.clone()).await;

    let now = Timestamp::now();
    let retry = matches!(outcome, Err(Error::Unavailable(_))) && now < event.time + MAX_EVENT_AGE;
    if let Err(error) = outcome {
        span.in_scope(|| tracing::warn!(%notification, event = event.id, retry, %error, "a delivery failed"));
    }
    let queue = if retry { Queue::DueDeliveries } else { Queue::FinishedDeliveries };
    let next_attempt = now + delay_after(*attempts);
    task.value.attempts += 1;
    automation.tasks().save(&mut task, queue, next_attempt).await?;

    // A finished delivery is kept for longer than its event can be announced, so that it is not queued again.
    Ok(automation.tasks().remove_before(Queue::FinishedDeliveries, now - 2 * MAX_EVENT_AGE).await?)
}

fn delay_after(earlier_attempts: u32) -> Duration {
    retry_delays(FIRST_RETRY_DELAY, LONGEST_RETRY_DELAY).nth(earlier_attempts as usize).unwrap_or(LONGEST_RETRY_DELAY)
}

async fn attempt(automation: &Arc<Automation>, operation: &Operation, id: &str, delivery: &Delivery) -> Result<()> {
    let Delivery { notification, event, .. } = delivery;
    let state = operation.state()?;
    let Spec::Notification(spec) = &state.find_object(notification)?.spec else { return Ok(()) };
    for item in &event.about {
        operation.look(&state, Look::Item(item))?;
    }

    let mut message =
        json!({"id": id, "type": event.of, "time": event.time, "summary": event.summary, "details": event.details});
    let renderer = Renderer::new(automation, operation, &json!({"event": message}));

    if let Some(playbook) = &spec.playbook {
        let mut order = Order::from_call(notification, playbook, &renderer, &event.chain)?;
        order.id = Some(id.into());
        start_run(automation, operation, order).await?;
    } else if let Some(reference) = &spec.connection {
        let summary = renderer.optional(spec.message.as_ref())?.unwrap_or_else(|| event.summary.clone());
        match spec.format {
            // Slack reads <...> as a link or a mention.
            Some(MessageFormat::Slack) => {
                message = json!({"text": html_escape::encode_text(&summary), "unfurl_links": false});
                if let Some(channel) = &spec.channel {
                    message["channel"] = channel.as_str().into();
                }
            }
            Some(MessageFormat::Json) | None => message["summary"] = summary.into(),
        }
        let connection = notification.resolve(Kind::Connection, reference);
        let answer = call(automation, operation, &connection, Method::POST, "", Some(message)).await?;
        // Slack's API answers 200 to a message that it has not posted.
        if spec.format == Some(MessageFormat::Slack) && answer.body["ok"] == false {
            return Err(Error::Unavailable(format!(
                "{connection} did not post the message: {:.100}",
                answer.body["error"].to_string()
            )));
        }
    }
    Ok(())
}
