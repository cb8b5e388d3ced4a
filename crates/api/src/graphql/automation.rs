//! The catalogue, connections and playbook runs.

use std::{collections::BTreeMap, time::Duration};

use async_graphql::{Context, Enum, InputObject, Json, Object, SimpleObject};
use jiff::Timestamp;
use keelward_authority::{Error, Operation, Result};
use keelward_automation::{
    catalogue::{self, Entry, PageRequest},
    connection,
    runs::{self, Run},
};
use keelward_policy::{
    object::{Kind, PlatformTarget},
    syntax::Labels,
};
use serde_json::Value;

use super::context::{Begin, COSTLY, key, parse};

/// How long `playbookRun(wait: true)` waits for a change.
const LONGEST_WAIT: Duration = Duration::from_secs(10);

/// All given fields must match, as in a Scope's target.
#[derive(Default, InputObject)]
pub struct CatalogueSearch {
    /// Exact, or a prefix followed by `*`.
    name: Option<String>,
    namespace: Option<String>,
    id: Option<String>,
    agent: Option<String>,
    #[graphql(default)]
    types: Vec<String>,
    tag_selector: Option<String>,
    label_selector: Option<String>,
}

impl CatalogueSearch {
    fn into_target(self) -> Result<PlatformTarget> {
        Ok(PlatformTarget {
            name: parse(self.name)?,
            namespace: parse(self.namespace)?,
            id: self.id,
            agent: self.agent,
            types: self.types,
            tag_selector: parse(self.tag_selector)?,
            label_selector: parse(self.label_selector)?,
        })
    }
}

#[derive(SimpleObject)]
pub struct CatalogueItem {
    /// `config`, `component` or `check`.
    r#type: String,
    id: String,
    name: String,
    namespace: Option<String>,
    subtype: Option<String>,
    agent: Option<String>,
    tags: Json<Labels>,
    labels: Json<Labels>,
    data: Option<Json<Value>>,
}

impl From<Entry> for CatalogueItem {
    fn from(entry: Entry) -> Self {
        Self {
            r#type: entry.of.to_string(),
            id: entry.id,
            name: entry.name,
            namespace: entry.namespace,
            subtype: entry.subtype,
            agent: entry.agent,
            tags: Json(entry.tags),
            labels: Json(entry.labels),
            data: if entry.data.is_null() { None } else { Some(Json(entry.data)) },
        }
    }
}

#[derive(SimpleObject)]
pub struct CataloguePage {
    items: Vec<CatalogueItem>,
    /// Pass it as `after` for more. Null on the last page.
    next: Option<String>,
}

impl From<catalogue::Page> for CataloguePage {
    fn from(page: catalogue::Page) -> Self {
        Self { items: page.items.into_iter().map(Into::into).collect(), next: page.next }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Enum)]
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

impl From<runs::RunState> for RunState {
    fn from(state: runs::RunState) -> Self {
        match state {
            runs::RunState::Waiting => Self::Waiting,
            runs::RunState::Running => Self::Running,
            runs::RunState::Succeeded => Self::Succeeded,
            runs::RunState::Failed => Self::Failed,
            runs::RunState::Cancelled => Self::Cancelled,
            runs::RunState::Interrupted => Self::Interrupted,
        }
    }
}

#[derive(SimpleObject)]
pub struct RunStep {
    name: String,
    state: RunState,
    /// What it did, or why it failed. What it read is not kept.
    message: String,
    /// The step as it stood when the run was started. Null unless the caller may approve the run or read its playbook.
    definition: Option<Json<Value>>,
}

#[derive(SimpleObject)]
pub struct PlaybookRun {
    id: String,
    playbook: String,
    parameters: Json<BTreeMap<String, String>>,
    /// `type/id`.
    target: Option<String>,
    started_by: String,
    /// The first of those who led to it, when automation started it.
    acting_for: Option<String>,
    started_at: Timestamp,
    approved_by: Option<String>,
    /// Who cancelled it during a step that changes a cluster. It is `Running` until that step has finished.
    cancelled_by: Option<String>,
    state: RunState,
    steps: Vec<RunStep>,
    error: Option<String>,
    finished_at: Option<Timestamp>,
    can_approve: bool,
    can_cancel: bool,
}

/// A run as it is shown to the operation's caller.
pub(super) fn shown(operation: &Operation, run: Run) -> PlaybookRun {
    let acting_for = match run.chain.as_slice() {
        [first, .., _starter] => Some(first.to_string()),
        _ => None,
    };
    let can_see_steps = run.can_see_steps(operation);
    let mut steps = Vec::new();
    for (step, spec) in run.steps.iter().zip(&run.spec.steps) {
        let definition = if can_see_steps { Some(Json(serde_json::json!(spec))) } else { None };
        steps.push(RunStep {
            name: step.name.clone(),
            state: step.state.into(),
            message: step.message.clone(),
            definition,
        });
    }
    PlaybookRun {
        can_approve: run.can_approve(operation),
        can_cancel: run.can_cancel(operation),
        id: run.id,
        playbook: run.playbook.reference().to_string(),
        parameters: Json(run.parameters),
        target: run.target.as_ref().map(Entry::key),
        started_by: run.chain.last().map(ToString::to_string).unwrap_or_default(),
        acting_for,
        started_at: run.started_at,
        approved_by: run.approved_by.map(|who| who.to_string()),
        state: run.state.into(),
        cancelled_by: run.cancelled_by,
        steps,
        error: run.error,
        finished_at: run.finished_at,
    }
}

#[derive(Default)]
pub struct AutomationQuery;

#[Object]
impl AutomationQuery {
    /// The configs, components or checks that match, of those that the caller may read, in order of ID.
    #[graphql(complexity = "COSTLY + child_complexity")]
    async fn catalogue(
        &self,
        context: &Context<'_>,
        #[graphql(default = "config")] r#type: String,
        #[graphql(default)] search: CatalogueSearch,
        #[graphql(default = 100)] first: usize,
        after: Option<String>,
    ) -> Result<CataloguePage> {
        let search = search.into_target()?;
        let automation = &context.services()?.automation;
        let operation = context.operation()?;
        let request = PageRequest { first, after: after.as_deref().unwrap_or_default() };
        let page = catalogue::search(automation, &operation, r#type.parse()?, &search, request).await?;
        Ok(page.into())
    }

    /// Runs a View's saved search as the caller.
    #[graphql(complexity = "COSTLY + child_complexity")]
    async fn view(
        &self,
        context: &Context<'_>,
        name: String,
        #[graphql(default = 100)] first: usize,
        after: Option<String>,
    ) -> Result<CataloguePage> {
        let automation = &context.services()?.automation;
        let operation = context.operation()?;
        let request = PageRequest { first, after: after.as_deref().unwrap_or_default() };
        let page = catalogue::view(automation, &operation, &key(Kind::View, &name)?, request).await?;
        Ok(page.into())
    }

    /// A connection's spec. With `reveal`, a plugin that has `connection:use` gets its credentials.
    async fn connection(
        &self,
        context: &Context<'_>,
        name: String,
        #[graphql(default)] reveal: bool,
    ) -> Result<Json<Value>> {
        let automation = &context.services()?.automation;
        let operation = context.operation()?;
        let key = key(Kind::Connection, &name)?;
        let spec = if reveal {
            connection::reveal(automation, &operation, &key).await?
        } else {
            connection::read(&operation, &key)?
        };
        Ok(Json(serde_json::to_value(spec).map_err(Error::internal)?))
    }

    /// The latest runs that the caller may see, newest first.
    #[graphql(complexity = "COSTLY + child_complexity")]
    async fn playbook_runs(
        &self,
        context: &Context<'_>,
        playbook: Option<String>,
        #[graphql(default = 100)] first: usize,
    ) -> Result<Vec<PlaybookRun>> {
        let automation = &context.services()?.automation;
        let operation = context.operation()?;
        let playbook = playbook.map(|name| key(Kind::Playbook, &name)).transpose()?;
        let latest = runs::list(automation, &operation, playbook.as_ref(), first).await?;
        Ok(latest.into_iter().map(|run| shown(&operation, run)).collect())
    }

    /// With `wait`, it answers at the run's next change, or after ten seconds.
    async fn playbook_run(
        &self,
        context: &Context<'_>,
        id: String,
        #[graphql(default)] wait: bool,
    ) -> Result<PlaybookRun> {
        let automation = &context.services()?.automation;
        let operation = context.operation()?;
        let mut run = runs::read(automation, &operation, &id).await?;
        if wait {
            run = runs::changed(automation, &operation, &run, LONGEST_WAIT).await?;
        }
        Ok(shown(&operation, run))
    }
}

#[derive(Default)]
pub struct AutomationMutation;

#[Object]
impl AutomationMutation {
    /// Creates or replaces every item, or none: `{type, name, id, namespace, subtype, agent, tags, labels, data}`.
    #[graphql(complexity = "COSTLY")]
    async fn push_catalogue(
        &self,
        context: &Context<'_>,
        #[graphql(validator(max_items = 5000))] items: Vec<Json<Value>>,
    ) -> Result<usize> {
        let automation = &context.services()?.automation;
        let operation = context.operation()?;
        let entries = items.into_iter().map(|Json(item)| Entry::parse(item)).collect::<Result<Vec<_>>>()?;
        catalogue::push(automation, &operation, entries).await
    }

    async fn delete_catalogue_item(&self, context: &Context<'_>, r#type: String, id: String) -> Result<bool> {
        let automation = &context.services()?.automation;
        let operation = context.operation()?;
        catalogue::delete(automation, &operation, r#type.parse()?, &id).await?;
        Ok(true)
    }

    /// `playbook` is `name` or `namespace/name`, and `target` an item's ID or name. The run goes on by itself.
    #[graphql(complexity = "COSTLY + child_complexity")]
    async fn run_playbook(
        &self,
        context: &Context<'_>,
        playbook: String,
        parameters: Option<Json<BTreeMap<String, String>>>,
        target: Option<String>,
    ) -> Result<PlaybookRun> {
        let automation = &context.services()?.automation;
        let operation = context.operation()?;
        let playbook = key(Kind::Playbook, &playbook)?;
        let Json(parameters) = parameters.unwrap_or_default();
        let run = runs::start(automation, &operation, playbook, parameters, target).await?;
        Ok(shown(&operation, run))
    }

    async fn approve_run(&self, context: &Context<'_>, id: String) -> Result<PlaybookRun> {
        let automation = &context.services()?.automation;
        let operation = context.operation()?;
        let run = runs::approve(automation, &operation, &id).await?;
        Ok(shown(&operation, run))
    }

    /// Ends a run that waits for approval. It is for whoever could approve it.
    async fn reject_run(
        &self,
        context: &Context<'_>,
        id: String,
        #[graphql(default)] reason: String,
    ) -> Result<PlaybookRun> {
        let operation = context.operation()?;
        let run = runs::reject(&context.services()?.automation, &operation, &id, &reason).await?;
        Ok(shown(&operation, run))
    }

    async fn cancel_run(&self, context: &Context<'_>, id: String) -> Result<PlaybookRun> {
        let automation = &context.services()?.automation;
        let operation = context.operation()?;
        let run = runs::cancel(automation, &operation, &id).await?;
        Ok(shown(&operation, run))
    }
}
