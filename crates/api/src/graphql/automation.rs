//! The catalogue, connections and playbook runs.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use async_graphql::{Context, InputObject, Json, Object, SimpleObject};
use jiff::Timestamp;
use keelward_authority::{Operation, Result};
use keelward_policy::{
    object::{Key, Kind, PlatformTarget},
    syntax::{Labels, Reference},
};
use serde_json::{Value, json};

use super::{Begin, COSTLY, parse};
use crate::automation::{
    catalogue::{self, Entry},
    connection,
    runs::{self, Order, Run, RunState, Step},
};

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
    fn from(Entry { of, id, name, namespace, subtype, agent, tags, labels, data }: Entry) -> Self {
        Self {
            r#type: of.to_string(),
            id,
            name,
            namespace,
            subtype,
            agent,
            tags: Json(tags),
            labels: Json(labels),
            data: (!data.is_null()).then_some(Json(data)),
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
    state: RunState,
    steps: Vec<Step>,
    error: Option<String>,
    finished_at: Option<Timestamp>,
    can_approve: bool,
    can_cancel: bool,
}

pub(super) fn shown(operation: &Operation, run: Run) -> PlaybookRun {
    let state: Arc<_> = operation.authority().last_known();
    PlaybookRun {
        can_approve: run.state == RunState::Waiting && run.may_approve(operation, &state),
        can_cancel: !run.is_over() && run.may_cancel(operation, &state),
        playbook: run.playbook.reference().to_string(),
        target: run.target.as_ref().map(Entry::key),
        started_by: run.chain.last().map(ToString::to_string).unwrap_or_default(),
        acting_for: run.chain.first().filter(|_| run.chain.len() > 1).map(ToString::to_string),
        approved_by: run.approved_by.map(|who| who.to_string()),
        id: run.id,
        parameters: Json(run.parameters),
        started_at: run.started_at,
        state: run.state,
        steps: run.steps,
        error: run.error,
        finished_at: run.finished_at,
    }
}

/// From `name` or `namespace/name`.
pub(super) fn key(kind: Kind, reference: &str) -> Result<Key> {
    let Reference { namespace, name } = reference.parse()?;
    Ok(Key::new(kind, namespace, name))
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
        let CatalogueSearch { name, namespace, id, agent, types, tag_selector, label_selector } = search;
        let search = PlatformTarget {
            name: parse(name)?,
            namespace: parse(namespace)?,
            id,
            agent,
            types,
            tag_selector: parse(tag_selector)?,
            label_selector: parse(label_selector)?,
        };
        catalogue::search(&context.operation()?, r#type.parse()?, &search, first, &after.unwrap_or_default())
            .await
            .map(Into::into)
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
        catalogue::view(&context.operation()?, &key(Kind::View, &name)?, first, &after.unwrap_or_default())
            .await
            .map(Into::into)
    }

    /// A connection's spec. With `reveal`, a plugin that has `connection:use` gets its credentials.
    async fn connection(
        &self,
        context: &Context<'_>,
        name: String,
        #[graphql(default)] reveal: bool,
    ) -> Result<Json<Value>> {
        Ok(Json(json!(connection::look_up(&context.operation()?, &key(Kind::Connection, &name)?, reveal).await?)))
    }

    /// The latest runs that the caller may see, newest first.
    #[graphql(complexity = "COSTLY + child_complexity")]
    async fn playbook_runs(
        &self,
        context: &Context<'_>,
        playbook: Option<String>,
        #[graphql(default = 100)] first: usize,
    ) -> Result<Vec<PlaybookRun>> {
        let (operation, playbook) =
            (context.operation()?, playbook.map(|name| key(Kind::Playbook, &name)).transpose()?);
        Ok(runs::list(context.api()?, &operation, playbook.as_ref(), first)
            .await?
            .into_iter()
            .map(|run| shown(&operation, run))
            .collect())
    }

    /// With `wait`, it answers at the run's next change, or after ten seconds.
    async fn playbook_run(
        &self,
        context: &Context<'_>,
        id: String,
        #[graphql(default)] wait: bool,
    ) -> Result<PlaybookRun> {
        let (api, operation) = (context.api()?, context.operation()?);
        let run = runs::read(api, &operation, &id).await?;
        Ok(shown(
            &operation,
            if wait { runs::changed(api, &operation, &run, Duration::from_secs(10)).await? } else { run },
        ))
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
        catalogue::push(
            &context.operation()?,
            items.into_iter().map(|item| Entry::parse(item.0)).collect::<Result<_>>()?,
        )
        .await
    }

    async fn delete_catalogue_item(&self, context: &Context<'_>, r#type: String, id: String) -> Result<bool> {
        catalogue::delete(&context.operation()?, r#type.parse()?, &id).await.map(|()| true)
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
        let operation = context.operation()?;
        let order = Order {
            parent: None,
            playbook: key(Kind::Playbook, &playbook)?,
            parameters: parameters.unwrap_or_default().0,
            target,
            chain: Vec::new(),
            id: None,
        };
        runs::start(context.api()?, &operation, order).await.map(|run| shown(&operation, run))
    }

    async fn approve_run(&self, context: &Context<'_>, id: String) -> Result<PlaybookRun> {
        let operation = context.operation()?;
        runs::approve(context.api()?, &operation, &id).await.map(|run| shown(&operation, run))
    }

    async fn cancel_run(&self, context: &Context<'_>, id: String) -> Result<PlaybookRun> {
        let operation = context.operation()?;
        runs::cancel(context.api()?, &operation, &id).await.map(|run| shown(&operation, run))
    }
}
