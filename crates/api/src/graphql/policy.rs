//! The written policy.

use std::sync::Arc;

use async_graphql::{Context, InputObject, Json, Object};
use jiff::Timestamp;
use keelward_authority::{Ask, Result, State};
use keelward_policy::{
    load::Source,
    object::{self, Key, Kind},
};
use serde_json::{Value, json};

use super::{Begin, COSTLY, impact::Impact, parse, view, views};
use crate::service::{
    policy::{self, Options},
    review::REVIEW,
};

views! {
    pub struct Condition {
        r#type: String,
        status: String,
        reason: String,
        message: String,
    }

    /// An error or a warning about a policy.
    pub struct Problem {
        severity: String,
        message: String,
        hint: Option<String>,
        /// Such as `RoleBinding default/web`.
        object: Option<String>,
        field: String,
        position: Option<Position>,
    }

    pub struct Position {
        file: String,
        line: usize,
        column: usize,
        excerpt: String,
        caret: usize,
    }

    pub struct PolicyChange {
        /// `create`, `update` or `delete`.
        verb: String,
        object: String,
    }

    /// An object that is stored, and does nothing.
    pub struct NotInForce {
        object: String,
        deny: bool,
        reason: String,
    }

    pub struct PolicyRevision {
        revision: i64,
        time: Timestamp,
        author: String,
        summary: String,
    }
}

#[derive(async_graphql::SimpleObject)]
pub struct Applied {
    revision: i64,
    changes: Vec<PolicyChange>,
    unchanged: usize,
    warnings: Vec<Problem>,
    /// Those of the applied objects that have no effect, changed or not.
    not_in_force: Vec<NotInForce>,
    /// Null without `platform/access/review`.
    impact: Option<Impact>,
}

fn applied(applied: policy::Applied) -> Result<Applied> {
    let changes = applied
        .changes
        .iter()
        .map(|change| PolicyChange { verb: change.verb().into(), object: change.key.to_string() });
    Ok(Applied {
        revision: applied.revision,
        changes: changes.collect(),
        unchanged: applied.unchanged,
        warnings: view(applied.warnings)?,
        not_in_force: view(applied.not_in_force)?,
        impact: applied.impact.map(Impact),
    })
}

pub struct PolicyObject(Arc<State>, Arc<object::Object>);

#[Object]
impl PolicyObject {
    async fn kind(&self) -> String {
        self.1.key.kind.to_string()
    }

    async fn namespace(&self) -> Option<&str> {
        self.1.key.namespace.as_deref()
    }

    async fn name(&self) -> &str {
        &self.1.key.name
    }

    async fn built_in(&self) -> bool {
        self.1.key.is_builtin()
    }

    /// The set that it was applied as part of.
    async fn set(&self) -> Option<&str> {
        self.0.records.sets.get(&self.1.key).map(|set| set.as_str())
    }

    async fn conditions(&self) -> Result<Vec<Condition>> {
        view(self.0.policy.conditions(&self.1.key))
    }

    /// The whole object, with `status`. Credentials show only a mark.
    async fn json(&self) -> Json<Value> {
        Json(self.0.policy.with_status(&self.1))
    }

    /// The object as it would be written.
    async fn yaml(&self) -> String {
        keelward_projector::manifest::to_yaml(&self.1.to_json())
    }
}

/// A file of YAML or JSON.
#[derive(InputObject)]
pub struct SourceInput {
    pub name: String,
    pub text: String,
}

pub fn sources(inputs: Vec<SourceInput>) -> Vec<Source> {
    inputs.into_iter().map(|input| Source::new(input.name, input.text)).collect()
}

#[derive(Default)]
pub struct PolicyQuery;

#[Object]
impl PolicyQuery {
    /// The objects of a kind that the caller may read, or just the named one.
    #[graphql(complexity = "COSTLY + child_complexity")]
    async fn objects(
        &self,
        context: &Context<'_>,
        kind: String,
        namespace: Option<String>,
        name: Option<String>,
    ) -> Result<Vec<PolicyObject>> {
        let (operation, state) = context.begin()?;
        let objects = policy::readable(&operation, &state, kind.parse()?, parse(namespace)?.as_ref(), parse(name)?)?;
        Ok(objects.into_iter().map(|object| PolicyObject(state.clone(), object.clone())).collect())
    }

    /// Every warning about the policy in force.
    #[graphql(complexity = "COSTLY + child_complexity")]
    async fn lint(&self, context: &Context<'_>) -> Result<Vec<Problem>> {
        let (operation, state) = context.begin()?;
        let _permit = operation.read(&state, Ask::to(REVIEW))?;
        view(tokio::task::block_in_place(|| state.policy.warnings(Timestamp::now(), |_| true)))
    }

    /// The latest changes to the written policy, newest first.
    async fn policy_history(
        &self,
        context: &Context<'_>,
        #[graphql(default = 50, validator(maximum = 1000))] first: u32,
    ) -> Result<Vec<PolicyRevision>> {
        let (operation, state) = context.begin()?;
        let _permit = operation.read(&state, Ask::to(REVIEW))?;
        let history = operation.authority().store().history(first.into()).await?;
        history
            .into_iter()
            .map(|r| view(json!({"revision": r.number, "time": r.time, "author": r.author, "summary": r.summary})))
            .collect()
    }
}

#[derive(Default)]
pub struct PolicyMutation;

#[Object]
impl PolicyMutation {
    /// Creates or updates every object, or none. With `prune`, also removes the rest of `set`.
    #[graphql(complexity = "COSTLY + child_complexity")]
    async fn apply(
        &self,
        context: &Context<'_>,
        sources: Vec<SourceInput>,
        #[graphql(default)] dry_run: bool,
        set: Option<String>,
        #[graphql(default)] prune: bool,
    ) -> Result<Applied> {
        applied(
            policy::apply(
                &context.operation()?,
                self::sources(sources),
                Options { dry_run, set: parse(set)?, prune, ..Options::default() },
            )
            .await?,
        )
    }

    #[graphql(complexity = "COSTLY + child_complexity")]
    async fn delete_object(
        &self,
        context: &Context<'_>,
        kind: String,
        namespace: Option<String>,
        name: String,
        #[graphql(default)] dry_run: bool,
    ) -> Result<Applied> {
        applied(
            policy::delete(
                &context.operation()?,
                Key::new(kind.parse::<Kind>()?, parse(namespace)?, name.parse()?),
                dry_run,
            )
            .await?,
        )
    }

    /// Makes the written policy what it was at a revision. Locks, grants and tokens stay as they are.
    #[graphql(complexity = "COSTLY + child_complexity")]
    async fn rollback_policy(
        &self,
        context: &Context<'_>,
        revision: i64,
        #[graphql(default)] dry_run: bool,
    ) -> Result<Applied> {
        applied(policy::roll_back(&context.operation()?, revision, dry_run).await?)
    }
}
