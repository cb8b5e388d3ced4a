//! What a caller can do to a run.

use std::{collections::BTreeMap, sync::Arc};

use keelward_authority::{
    Error, Operation, Result,
    actions::{CancelRun, RunPlaybook},
};
use keelward_policy::object::{Key, Spec};

use super::{
    create::Order,
    execute::{spawn_run, start_run},
    run::{Run, RunState},
    storage,
};
use crate::automation::Automation;

const LONGEST_REASON: usize = 1000;

/// Starts a run, which goes on by itself. `target` is the ID or name of a catalogue item.
///
/// It takes `playbook:run` on the playbook, and `read` on the target.
pub async fn start(
    automation: &Arc<Automation>,
    operation: &Operation,
    playbook: Key,
    parameters: BTreeMap<String, String>,
    target: Option<String>,
) -> Result<Run> {
    let order = Order { playbook, parameters, target, chain: Vec::new(), id: None, parent: None };
    start_run(automation, operation, order).await
}

/// Begins a run that waits for approval, if its playbook is still as it was when the run was started.
pub async fn approve(automation: &Arc<Automation>, operation: &Operation, id: &str) -> Result<Run> {
    let state = operation.state()?;
    let mut task = storage::load(automation, id).await?;
    let run = &mut task.value;

    let decision = RunPlaybook::approve(operation, &state, &run.facts())?;
    if run.state != RunState::Waiting {
        return Err(decision.refuse(Error::Refused("the run is not waiting for approval".into())));
    }
    let current_spec = &state.find_object(&run.playbook)?.spec;
    if !matches!(current_spec, Spec::Playbook(spec) if **spec == run.spec) {
        let why = "the playbook has changed since the run was started; start it again";
        return Err(decision.refuse(Error::Refused(why.into())));
    }
    let permit = decision.record().await?;

    run.state = RunState::Running;
    run.approved_by = Some(operation.principal()?.clone());
    storage::renew_lease(automation, id).await?;
    if !storage::save(automation, &mut task).await? {
        return Err(Error::bad_input("someone else has just approved or cancelled the run"));
    }
    spawn_run(automation, task.clone(), permit);
    Ok(task.value)
}

/// Ends a run that waits for approval. It is for whoever could approve it.
pub async fn reject(automation: &Automation, operation: &Operation, id: &str, reason: &str) -> Result<Run> {
    let state = operation.state()?;
    let mut task = storage::load(automation, id).await?;
    let decision = CancelRun::reject(operation, &state, &task.value.facts())?;
    if task.value.state != RunState::Waiting {
        return Err(decision.refuse(Error::Refused("the run is not waiting for approval".into())));
    }
    if reason.chars().count() > LONGEST_REASON {
        return Err(decision.refuse(Error::bad_input(format!("a reason has {LONGEST_REASON} characters at most"))));
    }
    let _permit = decision.record().await?;

    let separator = if reason.is_empty() { "" } else { ": " };
    task.value.end(RunState::Cancelled, Some(format!("rejected by {}{separator}{reason}", operation.actor_name())));
    if !storage::save(automation, &mut task).await? {
        return Err(Error::bad_input("someone else has just approved or cancelled the run"));
    }
    Ok(task.value)
}

/// Ends a run that is waiting or running, at once unless a step is changing a cluster. The runs that it started end soon after.
pub async fn cancel(automation: &Automation, operation: &Operation, id: &str) -> Result<Run> {
    let state = operation.state()?;
    let mut task = storage::load(automation, id).await?;
    let permit = CancelRun::permit(operation, &state, &task.value.facts()).await?;

    // A running run stores each of its steps, so a save can lose to one of those.
    while !task.value.is_over() {
        let who = operation.actor_name();
        task.value.cancel(&who, format!("cancelled by {who}"));
        if storage::save(automation, &mut task).await? {
            return Ok(task.value);
        }
        task = storage::load(automation, &permit.id).await?;
    }
    Err(Error::bad_input("the run is over already"))
}
