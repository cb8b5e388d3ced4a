//! Playbook runs: starting, approving and cancelling them, and their history.
//!
//! A running run holds a lease. One that has lost it is interrupted, and stays so: its step may or may not have
//! happened, and only a person can know whether to do it again.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use async_graphql::Enum;
use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use keelward_authority::{Ask, Caller, Error, Operation, Permit, Result, State};
use keelward_policy::{
    Item, Resource,
    object::{Key, PlaybookSpec, Spec},
    syntax::{Name, Principal},
};
use keelward_store::tasks::Task;
use serde::{Deserialize, Serialize};

use super::{
    catalogue::{self, Entry},
    events::Event,
    find, log_failure, notify, steps,
};
use crate::Api;

const OPEN: &str = "runs/open";
const OVER: &str = "runs/over";
const PATIENCE: SignedDuration = SignedDuration::from_hours(24);
const MEMORY: SignedDuration = SignedDuration::from_hours(90 * 24);
const LONGEST_PARAMETER: usize = 4096;
const LONGEST_CHAIN: usize = 8;
pub(super) const LEASE: Duration = Duration::from_secs(5);
pub(super) const ORPHANED: &str = "the run that started it has ended";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Enum, Serialize, Deserialize)]
#[graphql(rename_items = "PascalCase")]
pub enum RunState {
    /// A run waits for approval, and a step for its turn.
    Waiting,
    Running,
    Succeeded,
    Failed,
    Cancelled,
    /// Its server stopped. The step that was running is not repeated.
    Interrupted,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, async_graphql::SimpleObject)]
#[graphql(name = "RunStep")]
pub struct Step {
    pub name: String,
    pub state: RunState,
    /// What it did, or why it failed. What it read is not kept.
    pub message: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Run {
    pub id: String,
    pub playbook: Key,
    /// As it stood at the start. That is what gets approved, and what runs.
    pub spec: PlaybookSpec,
    pub parameters: BTreeMap<String, String>,
    pub target: Option<Entry>,
    /// Who started it, last, after whoever and whatever led to that.
    pub chain: Vec<Principal>,
    /// The run of which this is a step.
    pub parent: Option<String>,
    pub started_at: Timestamp,
    pub approved_by: Option<Principal>,
    pub state: RunState,
    pub steps: Vec<Step>,
    pub error: Option<String>,
    pub finished_at: Option<Timestamp>,
}

pub struct Order {
    pub playbook: Key,
    pub parameters: BTreeMap<String, String>,
    pub target: Option<String>,
    /// Those who led to the starter's order.
    pub chain: Vec<Principal>,
    /// Given by whoever may repeat the order, so that it starts one run.
    pub id: Option<String>,
    pub parent: Option<String>,
}

fn ask<'a>(action: &'a str, playbook: &'a Item, target: Option<&'a Item>) -> Ask<'a> {
    Ask::Policy { action, resource: Resource::Platform(playbook), target }
}

impl Run {
    pub fn is_over(&self) -> bool {
        !matches!(self.state, RunState::Waiting | RunState::Running)
    }

    /// Whether a run that waits for this one was cancelled or interrupted.
    pub(super) async fn is_orphaned(&self, api: &Api) -> Result<bool> {
        let mut above = self.parent.clone();
        while let Some(id) = above {
            let parent = load(api, &id).await?.value;
            if parent.is_over() {
                return Ok(true);
            }
            above = parent.parent;
        }
        Ok(false)
    }

    pub(super) fn lease(&self) -> String {
        format!("lease/run/{}", self.id)
    }

    fn asking<T>(&self, state: &State, action: &str, decide: impl FnOnce(Ask) -> T) -> T {
        decide(ask(action, &state.item(&self.playbook), self.target.as_ref().map(Entry::as_item).as_ref()))
    }

    fn is_own(&self, operation: &Operation) -> bool {
        operation.principal().is_ok_and(|who| self.chain.contains(who))
    }

    pub fn may_approve(&self, operation: &Operation, state: &State) -> bool {
        !self.is_own(operation) && self.asking(state, "playbook:approve", |ask| operation.allows(state, ask))
    }

    pub fn may_cancel(&self, operation: &Operation, state: &State) -> bool {
        self.is_own(operation) || self.asking(state, "playbook:cancel", |ask| operation.allows(state, ask))
    }

    fn is_visible(&self, operation: &Operation, state: &State) -> bool {
        let mut parts = [state.item(&self.playbook)].into_iter().chain(self.target.as_ref().map(Entry::as_item));
        self.may_cancel(operation, state)
            || self.may_approve(operation, state)
            || parts.all(|item| operation.allows(state, Ask::item("read", &item)))
    }

    pub(super) fn end(&mut self, state: RunState, error: Option<String>) {
        for step in self.steps.iter_mut().filter(|step| step.state == RunState::Running) {
            (step.state, step.message) = (state, error.clone().unwrap_or_default());
        }
        (self.state, self.error, self.finished_at) = (state, error, Some(Timestamp::now()));
    }
}

/// False if someone else has changed the run since it was read.
pub(super) async fn save(api: &Api, task: &mut Task<Run>) -> Result<bool> {
    let (queue, at) = (if task.value.is_over() { OVER } else { OPEN }, task.value.started_at);
    let saved = api.authority.store().save_task(task, queue, at).await?;
    if saved && matches!(task.value.state, RunState::Failed | RunState::Interrupted) {
        notify::announce(api, &Event::run_failed(&*api.authority.state()?, &task.value)).await?;
    }
    Ok(saved)
}

pub(super) async fn load(api: &Api, id: &str) -> Result<Task<Run>> {
    api.authority
        .store()
        .task(&format!("run/{id}"))
        .await?
        .ok_or_else(|| Error::NotFound(format!("there is no run {id:?}")))
}

fn bind(spec: &PlaybookSpec, mut given: BTreeMap<String, String>) -> Result<BTreeMap<String, String>> {
    let mut bound = BTreeMap::new();
    for parameter in &spec.parameters {
        let name = &parameter.name;
        let value = given
            .remove(name.as_str())
            .or(parameter.default.clone())
            .ok_or_else(|| Error::bad_input(format!("the parameter {name} is required")))?;
        if !parameter.options.is_empty() && !parameter.options.contains(&value) {
            return Err(Error::bad_input(format!("the parameter {name} is one of: {}", parameter.options.join(", "))));
        }
        if value.len() > LONGEST_PARAMETER {
            return Err(Error::bad_input(format!("a parameter has at most {LONGEST_PARAMETER} bytes")));
        }
        bound.insert(name.to_string(), value);
    }
    match given.keys().next() {
        Some(unknown) => Err(Error::bad_input(format!(
            "there is no parameter {unknown:?}; the playbook has [{}]",
            bound.keys().join(", ")
        ))),
        None => Ok(bound),
    }
}

/// Checked as the operation's principal: `playbook:run` on the playbook, and `read` on its target.
pub async fn start(api: &Arc<Api>, operation: &Operation, order: Order) -> Result<Run> {
    let (state, Order { playbook, parameters, target, mut chain, id, parent }) = (api.authority.state()?, order);
    let spec = match state.records.objects.get(&playbook).map(|object| &object.spec) {
        Some(Spec::Playbook(spec)) => Some(&**spec),
        _ => None,
    };
    let wanted = spec.and_then(|spec| spec.target.as_ref());
    let entry = match wanted.zip(target.as_ref()) {
        Some((wanted, reference)) => Some(catalogue::get(operation, wanted.r#type, reference).await?),
        None => None,
    };
    let judged = operation
        .judge(&state, ask("playbook:run", &state.item(&playbook), entry.as_ref().map(Entry::as_item).as_ref()));
    let mut judged = judged.map_err(|error| match (error, wanted, &target) {
        (Error::Refused(why), Some(wanted), None) => {
            Error::Refused(format!("{why}; it is run against a {}, and none was given", wanted.r#type))
        }
        (other, ..) => other,
    })?;
    let spec = spec.ok_or_else(|| Error::NotFound(format!("{playbook} does not exist")))?;
    if wanted.is_some() != target.is_some() {
        return Err(Error::bad_input(wanted.map_or(format!("{playbook} takes no target"), |wanted| {
            format!("{playbook} needs a {} as its target", wanted.r#type)
        })));
    }
    chain.push(operation.principal()?.clone());
    if chain.len() > LONGEST_CHAIN || chain.iter().any(|link| Some(link) == playbook.principal().as_ref()) {
        return Err(Error::bad_input(format!(
            "{playbook} would run itself, or be nested over {LONGEST_CHAIN} deep: {}",
            chain.iter().join(" > ")
        )));
    }
    let run = Run {
        id: id.unwrap_or_else(|| hex::encode(rand::random::<[u8; 6]>())),
        parameters: bind(spec, parameters)?,
        steps: spec
            .steps
            .iter()
            .map(|step| Step { name: step.name.to_string(), state: RunState::Waiting, message: String::new() })
            .collect(),
        state: if spec.approval { RunState::Waiting } else { RunState::Running },
        spec: spec.clone(),
        target: entry,
        started_at: Timestamp::now(),
        approved_by: None,
        error: None,
        finished_at: None,
        playbook,
        chain,
        parent,
    };
    judged.record.reason = format!(
        "run {}{}",
        run.id,
        run.target.as_ref().map(|target| format!(" against {}", target.key())).unwrap_or_default()
    );
    let (permit, store) = (operation.keep(judged).await?, api.authority.store());
    store.lease(&run.lease(), &run.id, LEASE).await?;
    if let Some(task) = store.add_task(&format!("run/{}", run.id), OPEN, run.started_at, run.clone()).await? {
        launch(api, task, permit);
    }
    Ok(run)
}

fn launch(api: &Arc<Api>, task: Task<Run>, permit: Permit) {
    if task.value.state == RunState::Running {
        api.jobs.spawn(steps::execute(api.clone(), task, permit));
    }
}

pub async fn approve(api: &Arc<Api>, operation: &Operation, id: &str) -> Result<Run> {
    let (state, mut task) = (api.authority.state()?, load(api, id).await?);
    let run = &mut task.value;
    let mut judged = run.asking(&state, "playbook:approve", |ask| operation.judge(&state, ask))?;
    let starter = run
        .chain
        .last()
        .map(|starter| api.authority.operation(Caller::vouched_for(starter.clone(), id), "approve", None));
    let bar = if run.is_own(operation) {
        Some("nobody approves a run that they started")
    } else if run.state != RunState::Waiting {
        Some("the run is not waiting for approval")
    } else if !matches!(&find(&state, &run.playbook)?.spec, Spec::Playbook(now) if **now == run.spec) {
        Some("the playbook has changed since the run was started; start it again")
    } else {
        starter
            .is_none_or(|starter| !run.asking(&state, "playbook:run", |ask| starter.allows(&state, ask)))
            .then_some("its starter may no longer run the playbook")
    };
    if let Some(bar) = bar {
        return Err(run.asking(&state, "playbook:approve", |ask| operation.refuse(ask, Error::Refused(bar.into()))));
    }
    judged.record.reason = format!("run {id}");
    let permit = operation.keep(judged).await?;
    (run.state, run.approved_by) = (RunState::Running, Some(operation.principal()?.clone()));
    api.authority.store().lease(&run.lease(), id, LEASE).await?;
    if !save(api, &mut task).await? {
        return Err(Error::bad_input("someone else has just approved or cancelled the run"));
    }
    launch(api, task.clone(), permit);
    Ok(task.value)
}

pub async fn cancel(api: &Api, operation: &Operation, id: &str) -> Result<Run> {
    let (state, mut task) = (api.authority.state()?, load(api, id).await?);
    let mut judged = match task.value.is_own(operation) {
        true => operation.judge(&state, Ask::own("run/cancel", id))?,
        false => task.value.asking(&state, "playbook:cancel", |ask| operation.judge(&state, ask))?,
    };
    judged.record.reason = format!("run {id}");
    let _permit = operation.keep(judged).await?;
    while !task.value.is_over() {
        task.value.end(RunState::Cancelled, Some(format!("cancelled by {}", operation.actor())));
        if save(api, &mut task).await? {
            return Ok(task.value);
        }
        task = load(api, id).await?;
    }
    Err(Error::bad_input("the run is over already"))
}

pub async fn read(api: &Api, operation: &Operation, id: &str) -> Result<Run> {
    let (state, run) = (api.authority.state()?, load(api, id).await?.value);
    if !run.is_visible(operation, &state) {
        return Err(operation.refuse(
            Ask::own("run/read", id),
            Error::Refused(format!("{} may not read that run's playbook or target", operation.actor())),
        ));
    }
    operation.read(&state, Ask::own("run/list", id)).map(|_| run)
}

/// The run once it differs from this, or after `patience`.
pub async fn changed(api: &Api, operation: &Operation, run: &Run, patience: Duration) -> Result<Run> {
    let began = tokio::time::Instant::now();
    while began.elapsed() < patience
        && !run.is_over()
        && load(api, &run.id).await?.value == *run
        && run.is_visible(operation, &*api.authority.state()?)
    {
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    read(api, operation, &run.id).await
}

/// Of the latest runs, those that the caller may see, newest first.
pub async fn list(api: &Api, operation: &Operation, playbook: Option<&Key>, first: usize) -> Result<Vec<Run>> {
    const LOOKED_AT: i64 = 5000;
    let (state, store) = (api.authority.state()?, api.authority.store());
    let _permit = crate::service::permit_member(operation, &state, "run/list")?;
    let tasks: [Vec<Task<Run>>; 2] =
        [store.tasks(OPEN, Timestamp::MAX, LOOKED_AT).await?, store.tasks(OVER, Timestamp::MAX, LOOKED_AT).await?];
    let runs = tasks.into_iter().flatten().map(|task| task.value).unique_by(|run| run.id.clone());
    let runs = runs.filter(|run| playbook.is_none_or(|key| *key == run.playbook) && run.is_visible(operation, &state));
    Ok(runs.sorted_by_key(|run| std::cmp::Reverse(run.started_at)).take(first).collect())
}

/// Ends the runs that nobody will: those whose server died, whose parent has ended, or that nobody approved.
pub(super) async fn sweep(api: &Api) {
    let store = api.authority.store();
    let pass = async || {
        for mut task in store.tasks::<Run>(OPEN, Timestamp::MAX, i64::MAX).await? {
            match task.value.state {
                RunState::Running if store.note::<Name>(&task.value.lease()).await?.is_none() => {
                    task.value.end(
                        RunState::Interrupted,
                        Some("its server stopped; the step under way may or may not have happened".into()),
                    );
                }
                RunState::Waiting if task.value.started_at + PATIENCE < Timestamp::now() => {
                    task.value.end(RunState::Cancelled, Some("nobody approved it in 24 hours".into()))
                }
                _ if task.value.is_orphaned(api).await? => task.value.end(RunState::Cancelled, Some(ORPHANED.into())),
                _ => continue,
            }
            save(api, &mut task).await?;
        }
        Ok(())
    };
    loop {
        log_failure(
            "forgetting old runs",
            store.remove_tasks_before(OVER, Timestamp::now() - MEMORY).await.map_err(Into::into),
        );
        for _ in 0..3600 {
            log_failure("looking for interrupted runs", pass().await);
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }
}
