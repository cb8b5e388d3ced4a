//! Choosing the notifications that are told of an event.

use keelward_authority::{Result, State};
use keelward_policy::{
    object::{Key, Kind, Spec},
    syntax::Principal,
};
use keelward_store::tasks::Queue;
use serde::{Deserialize, Serialize};

use super::event::Event;
use crate::automation::Automation;

/// One event, for one notification. This is a stored format.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Delivery {
    pub notification: Key,
    pub event: Event,
    /// How often it has been tried.
    pub attempts: u32,
}

/// Queues the event for each notification that wants it. An event that was announced before is not queued again.
///
/// Whether a notification may read what the event is about is decided when it is delivered.
pub(crate) async fn announce(automation: &Automation, event: &Event) -> Result<()> {
    let state = automation.authority().state()?;
    for (notification, principal) in recipients(&state, event) {
        let name = format!("delivery/{principal}/{}", event.id);
        let delivery = Delivery { notification, event: event.clone(), attempts: 0 };
        automation.tasks().add(&name, Queue::DueDeliveries, event.time, delivery).await?;
    }
    Ok(())
}

/// The key and the ID of each notification that wants the event, existed when it happened, and did not cause it.
fn recipients(state: &State, event: &Event) -> Vec<(Key, Principal)> {
    let mut recipients = Vec::new();
    for object in state.records.of_kind(Kind::Notification) {
        let Spec::Notification(spec) = &object.spec else { continue };
        let Some(principal) = object.key.principal() else { continue };
        let existed = state.records.cutoffs.get(&principal).is_none_or(|created_at| *created_at <= event.time);
        let is_wanted = spec.events.contains(&event.of) && event.concern.passes(state, &object.key, spec);
        if is_wanted && existed && !event.chain.contains(&principal) {
            recipients.push((object.key.clone(), principal));
        }
    }
    recipients
}
