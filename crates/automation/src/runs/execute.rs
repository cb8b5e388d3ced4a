//! Carrying out a run. Each step is an operation of the playbook itself, recorded with whoever started it.
//!
//! The step that runs another playbook is here, because it begins a run in its turn.

use std::{sync::Arc, time::Duration};

use keelward_authority::{Error, Operation, Permit, Result, actions::RunPlaybook};
use keelward_policy::object::{PlaybookCall, StepSpec};
use keelward_store::tasks::Task;
use serde_json::json;
use tracing::Instrument;

use super::{
    create::{NewRun, Order, create},
    history::changed,
    run::{Run, RunState},
    steps::{StepContext, StepResult},
    storage,
};
use crate::{automation::Automation, retry::log_failure, template::Renderer};

/// How often a running run renews its lease, and looks whether it has been cancelled.
const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(500);

/// Stores a run, and begins it unless it needs approval.
pub(crate) async fn start_run(automation: &Arc<Automation>, operation: &Operation, order: Order) -> Result<Run> {
    let NewRun { run, task, permit } = create(automation, operation, order).await?;
    if let Some(task) = task
        && task.value.state == RunState::Running
    {
        spawn_run(automation, task, permit);
    }
    Ok(run)
}

/// Carries out a run that is stored as running. It outlives the request that began it.
pub(super) fn spawn_run(automation: &Arc<Automation>, task: Task<Run>, permit: Permit<RunPlaybook>) {
    let span = permit.operation().span();
    automation.control().jobs().spawn(execute(automation.clone(), task, permit).instrument(span));
}

async fn execute(automation: Arc<Automation>, task: Task<Run>, permit: Permit<RunPlaybook>) {
    tokio::select! {
        outcome = perform_steps(&automation, task, &permit) => log_failure("recording a run", outcome),
        () = renew_lease_until_stopped(&automation, &permit.id) => {}
    }
}

/// Returns when the run has been cancelled or marked as interrupted, on any replica.
async fn renew_lease_until_stopped(automation: &Automation, id: &str) {
    loop {
        if let Ok(stored) = storage::load(automation, id).await
            && matches!(stored.value.state, RunState::Cancelled | RunState::Interrupted)
        {
            return;
        }
        // If renewals go on failing, the lease runs out and the run is marked as interrupted.
        let _ = storage::renew_lease(automation, id).await;
        tokio::time::sleep(HEARTBEAT_INTERVAL).await;
    }
}

/// A step that fails is stored as the run's error. An error from this function means that the run could not be stored.
async fn perform_steps(automation: &Arc<Automation>, mut task: Task<Run>, permit: &Permit<RunPlaybook>) -> Result<()> {
    let run = task.value.clone();
    let mut variables = json!({
        "params": run.parameters,
        "target": run.target,
        "run": {"id": run.id, "startedBy": run.chain.first()},
        "steps": {},
    });

    for (index, spec) in run.spec.steps.iter().enumerate() {
        if storage::is_orphaned(automation, &run).await? {
            task.value.end_as_orphan();
            break;
        }
        // On record before it happens, so that after a crash it is known which step was under way.
        task.value.steps[index].state = RunState::Running;
        if !storage::save(automation, &mut task).await? {
            task.value.steps[index].state = RunState::Waiting;
            return end_after_cancellation(automation, task.value).await;
        }

        let operation = automation.actor().step(permit, spec.name.as_str())?;
        let renderer = Renderer::new(automation, &operation, &variables);
        let context = StepContext { automation, run: &run, operation: &operation, renderer };
        match perform_step(&context, spec).instrument(operation.span()).await {
            Ok(result) => {
                let step = &mut task.value.steps[index];
                step.state = RunState::Succeeded;
                step.message = result.message;
                variables["steps"][spec.name.as_str()] = result.output;
            }
            Err(error) => {
                task.value.end(RunState::Failed, Some(format!("step {}: {error}", spec.name)));
                break;
            }
        }
    }

    if !task.value.is_over() {
        task.value.end(RunState::Succeeded, None);
    }
    if !storage::save(automation, &mut task).await? {
        return end_after_cancellation(automation, task.value).await;
    }
    Ok(())
}

/// Someone else has changed the stored run. If they cancelled it and left it to finish a step, this records what came of
/// that step. `own` is the run as it was carried out.
async fn end_after_cancellation(automation: &Automation, own: Run) -> Result<()> {
    loop {
        let mut stored = storage::load(automation, &own.id).await?;
        if stored.value.is_over() {
            return Ok(());
        }
        let Some(by) = stored.value.cancelled_by.take() else { return Ok(()) };
        stored.value = Run { cancelled_by: Some(by.clone()), ..own.clone() };
        // After its last step, or one that failed, nothing was left to cancel.
        if !own.is_over() {
            stored
                .value
                .end(RunState::Cancelled, Some(format!("cancelled by {by}, once the step under way had finished")));
        }
        if storage::save(automation, &mut stored).await? {
            return Ok(());
        }
    }
}

async fn perform_step(context: &StepContext<'_>, spec: &StepSpec) -> Result<StepResult> {
    match spec {
        StepSpec { http: Some(step), .. } => context.send_request(step).await,
        StepSpec { kubernetes: Some(step), .. } => context.change_object(step).await,
        StepSpec { helm_rollback: Some(step), .. } => context.roll_back_release(step).await,
        StepSpec { configs: Some(search), .. } => context.find_configs(search).await,
        StepSpec { playbook: Some(call), .. } => run_other_playbook(context, call).await,
        _ => Err(Error::internal("a step with nothing to do")),
    }
}

async fn run_other_playbook(context: &StepContext<'_>, call: &PlaybookCall) -> Result<StepResult> {
    let parent = context.run;
    let mut order = Order::from_call(&parent.playbook, call, &context.renderer, &parent.chain)?;
    order.parent = Some(parent.id.clone());

    let mut child = start_run(context.automation, context.operation, order).await?;
    while !child.is_over() {
        child = changed(context.automation, context.operation, &child, Duration::MAX).await?;
    }
    if let Some(error) = &child.error {
        return Err(Error::Unavailable(format!("run {} of {}: {error}", child.id, child.playbook)));
    }
    let message = format!("run {} of {} succeeded", child.id, child.playbook);
    Ok(StepResult { message, output: json!({"id": child.id}) })
}
