//! Checking an order for a run, and storing the run.

use std::collections::BTreeMap;

use itertools::Itertools;
use jiff::Timestamp;
use keelward_authority::{
    Error, Operation, Permit, Result, State,
    actions::{RunFacts, RunPlaybook},
};
use keelward_policy::{
    catalogue::ResourceType,
    object::{Key, Kind, PlaybookCall, PlaybookSpec, Spec},
    syntax::Principal,
};
use keelward_store::tasks::Task;

use super::{
    run::{Run, RunState, Step},
    storage,
};
use crate::{
    automation::Automation,
    catalogue::{entry::Entry, service::get},
    template::Renderer,
};

const LONGEST_PARAMETER: usize = 4096;
const LONGEST_CHAIN: usize = 8;

/// What someone asks to have run.
pub(crate) struct Order {
    pub playbook: Key,
    pub parameters: BTreeMap<String, String>,
    /// The ID or name of a catalogue item.
    pub target: Option<String>,
    /// Those who led to the starter's order.
    pub chain: Vec<Principal>,
    /// The run's ID, given by whoever may repeat the order, so that it starts one run.
    pub id: Option<String>,
    /// The ID of the run of which this is a step.
    pub parent: Option<String>,
}

impl Order {
    /// The order that a `playbook` field of the object `caller` stands for.
    pub fn from_call(caller: &Key, call: &PlaybookCall, renderer: &Renderer, chain: &[Principal]) -> Result<Self> {
        Ok(Self {
            playbook: caller.resolve(Kind::Playbook, &call.name),
            parameters: renderer.parameters(call.parameters.as_ref())?,
            target: renderer.optional(call.target.as_ref())?,
            chain: chain.to_vec(),
            id: None,
            parent: None,
        })
    }
}

/// A run that was allowed.
pub(super) struct NewRun {
    pub run: Run,
    /// It is `None` if the order was a repeat, and the run was stored before.
    pub task: Option<Task<Run>>,
    pub permit: Permit<RunPlaybook>,
}

/// Stores a run, and does not begin it. It takes `playbook:run` on the playbook, and `read` on its target.
pub(super) async fn create(automation: &Automation, operation: &Operation, order: Order) -> Result<NewRun> {
    let state = operation.state()?;
    let playbook = order.playbook;
    let spec = playbook_spec(&state, &playbook);
    let target_type = spec.and_then(|spec| spec.target.as_ref()).map(|target| target.r#type);
    let target = match (target_type, &order.target) {
        (Some(of), Some(reference)) => Some(get(automation, operation, of, reference).await?),
        _ => None,
    };

    let id = order.id.unwrap_or_else(|| hex::encode(rand::random::<[u8; 6]>()));
    let mut chain = order.chain;
    chain.push(operation.principal()?.clone());
    let facts = RunFacts { id: &id, playbook: &playbook, target: target.as_ref().map(Entry::as_item), chain: &chain };
    let decision =
        RunPlaybook::start(operation, &state, &facts).map_err(|error| match (target_type, &order.target) {
            (Some(of), None) => error.reworded(|why| format!("{why}; it is run against a {of}, and none was given")),
            _ => error,
        })?;

    // Only someone who may run the playbook is told whether it exists, and which parameters it has.
    let spec = spec.ok_or_else(|| Error::NotFound(format!("{playbook} does not exist")))?;
    check_target(&playbook, target_type, order.target.as_deref())?;
    check_nesting(&playbook, &chain)?;
    let parameters = bind_parameters(spec, order.parameters)?;

    let reason = match &target {
        Some(target) => format!("run {id} against {}", target.key()),
        None => format!("run {id}"),
    };
    let run = Run {
        id,
        playbook,
        spec: spec.clone(),
        parameters,
        target,
        chain,
        parent: order.parent,
        started_at: Timestamp::now(),
        approved_by: None,
        cancelled_by: None,
        state: if spec.approval { RunState::Waiting } else { RunState::Running },
        steps: waiting_steps(spec),
        error: None,
        finished_at: None,
    };
    let permit = decision.because(reason).record().await?;
    storage::renew_lease(automation, &run.id).await?;
    let task = storage::add(automation, &run).await?;
    Ok(NewRun { run, task, permit })
}

fn playbook_spec<'a>(state: &'a State, playbook: &Key) -> Option<&'a PlaybookSpec> {
    match &state.records.objects.get(playbook)?.spec {
        Spec::Playbook(spec) => Some(&**spec),
        _ => None,
    }
}

fn check_target(playbook: &Key, needed: Option<ResourceType>, given: Option<&str>) -> Result<()> {
    match (needed, given) {
        (None, Some(_)) => Err(Error::bad_input(format!("{playbook} takes no target"))),
        (Some(of), None) => Err(Error::bad_input(format!("{playbook} needs a {of} as its target"))),
        _ => Ok(()),
    }
}

fn check_nesting(playbook: &Key, chain: &[Principal]) -> Result<()> {
    let runs_itself = playbook.principal().is_some_and(|itself| chain.contains(&itself));
    if runs_itself || chain.len() > LONGEST_CHAIN {
        let chain = chain.iter().join(" > ");
        let why = format!("{playbook} would run itself, or be nested over {LONGEST_CHAIN} deep: {chain}");
        return Err(Error::bad_input(why));
    }
    Ok(())
}

/// The value of each of the playbook's parameters: the one given, or else its default.
pub(super) fn bind_parameters(
    spec: &PlaybookSpec,
    mut given: BTreeMap<String, String>,
) -> Result<BTreeMap<String, String>> {
    let mut bound = BTreeMap::new();
    for parameter in &spec.parameters {
        let name = &parameter.name;
        let Some(value) = given.remove(name.as_str()).or_else(|| parameter.default.clone()) else {
            return Err(Error::bad_input(format!("the parameter {name} is required")));
        };
        if !parameter.options.is_empty() && !parameter.options.contains(&value) {
            return Err(Error::bad_input(format!("the parameter {name} is one of: {}", parameter.options.join(", "))));
        }
        if value.len() > LONGEST_PARAMETER {
            return Err(Error::bad_input(format!("a parameter has at most {LONGEST_PARAMETER} bytes")));
        }
        bound.insert(name.to_string(), value);
    }
    if let Some(unknown) = given.keys().next() {
        let known = bound.keys().join(", ");
        return Err(Error::bad_input(format!("there is no parameter {unknown:?}; the playbook has [{known}]")));
    }
    Ok(bound)
}

fn waiting_steps(spec: &PlaybookSpec) -> Vec<Step> {
    let mut steps = Vec::new();
    for step in &spec.steps {
        steps.push(Step { name: step.name.to_string(), state: RunState::Waiting, message: String::new() });
    }
    steps
}
