//! What the policy's queries and mutations answer with. A doc comment here is a description in the schema.

use async_graphql::{Context, Json, Object, SimpleObject};
use jiff::Timestamp;
use keelward_authority::Result;
use keelward_automation::{Pass, last_pass};
use keelward_control::policy;
use keelward_kubernetes::to_yaml;
use keelward_policy::review;
use serde_json::{Value, json};

use crate::graphql::{context::Begin, impact::Impact};

pub struct PolicyObject(pub policy::ReadableObject);

#[Object]
impl PolicyObject {
    async fn kind(&self) -> String {
        self.0.object().key.kind.to_string()
    }

    async fn namespace(&self) -> Option<&str> {
        self.0.object().key.namespace.as_deref()
    }

    async fn name(&self) -> &str {
        self.0.object().key.name.as_str()
    }

    async fn built_in(&self) -> bool {
        self.0.object().key.is_builtin()
    }

    /// The revision that this is as of, for `ifUnchangedSince`.
    async fn revision(&self) -> i64 {
        self.0.revision()
    }

    /// The set that it was applied as part of.
    async fn set(&self) -> Option<&str> {
        self.0.set().map(|set| set.as_str())
    }

    /// The Template that made it, and with which alone it can be changed.
    async fn made_by(&self) -> Option<MadeBy> {
        let stamp = self.0.object().stamp()?;
        Some(MadeBy { template: stamp.template.reference().to_string(), entry: stamp.entry.to_string() })
    }

    async fn conditions(&self, context: &Context<'_>) -> Result<Vec<Condition>> {
        Ok(self.all_conditions(context).await?.into_iter().map(Condition::from).collect())
    }

    /// How the latest pass of a Scraper, a Canary or a Topology went. Null before its first, and for other kinds.
    async fn last_pass(&self, context: &Context<'_>) -> Result<Option<CollectorPass>> {
        let pass = last_pass(&context.services()?.automation, &self.0).await?;
        Ok(pass.map(|Pass { at, error }| CollectorPass { at, error }))
    }

    /// The whole object, with `status`. Credentials show only a mark.
    async fn json(&self, context: &Context<'_>) -> Result<Json<Value>> {
        let mut whole = self.0.object().to_json();
        whole["status"] = json!({"conditions": self.all_conditions(context).await?});
        Ok(Json(whole))
    }

    /// The object as it would be written.
    async fn yaml(&self) -> String {
        to_yaml(&self.0.object().to_json())
    }
}

impl PolicyObject {
    /// What the policy says of it, and then what its last pass does.
    async fn all_conditions(&self, context: &Context<'_>) -> Result<Vec<review::Condition>> {
        let mut conditions = self.0.conditions();
        let pass = last_pass(&context.services()?.automation, &self.0).await?;
        conditions.extend(pass.map(Pass::into_condition));
        Ok(conditions)
    }
}

#[derive(SimpleObject)]
pub struct CollectorPass {
    at: Timestamp,
    /// Why it failed, or for a Canary why its check did.
    error: Option<String>,
}

#[derive(SimpleObject)]
pub struct GrantablePlace {
    scope: String,
    /// Each as `namespace/name`.
    roles: Vec<String>,
}

impl From<policy::GrantablePlace> for GrantablePlace {
    fn from(place: policy::GrantablePlace) -> Self {
        Self {
            scope: place.scope.to_string(),
            roles: place.roles.iter().map(|role| role.reference().to_string()).collect(),
        }
    }
}

#[derive(SimpleObject)]
pub struct MadeBy {
    /// As `namespace/name`.
    template: String,
    entry: String,
}

#[derive(SimpleObject)]
pub struct Condition {
    r#type: String,
    status: String,
    reason: String,
    message: String,
}

impl From<review::Condition> for Condition {
    fn from(condition: review::Condition) -> Self {
        let review::Condition { name, status, reason, message } = condition;
        Self { r#type: name, status, reason, message }
    }
}

/// An error or a warning about a policy.
#[derive(SimpleObject)]
pub struct Problem {
    severity: String,
    message: String,
    hint: Option<String>,
    /// Such as `RoleBinding default/web`.
    object: Option<String>,
    field: String,
    position: Option<Position>,
}

impl From<keelward_policy::Problem> for Problem {
    fn from(problem: keelward_policy::Problem) -> Self {
        Self {
            severity: problem.severity.to_string(),
            message: problem.message,
            hint: problem.hint,
            object: problem.object.map(|key| key.to_string()),
            field: problem.field,
            position: problem.position.map(Position::from),
        }
    }
}

#[derive(SimpleObject)]
pub struct Position {
    file: String,
    line: usize,
    column: usize,
    excerpt: String,
    caret: usize,
}

impl From<keelward_policy::Position> for Position {
    fn from(position: keelward_policy::Position) -> Self {
        let keelward_policy::Position { file, line, column, excerpt, caret } = position;
        Self { file, line, column, excerpt, caret }
    }
}

#[derive(SimpleObject)]
pub struct PolicyRevision {
    revision: i64,
    time: Timestamp,
    author: String,
    summary: String,
}

impl From<policy::Revision> for PolicyRevision {
    fn from(revision: policy::Revision) -> Self {
        Self { revision: revision.number, time: revision.time, author: revision.author, summary: revision.summary }
    }
}

#[derive(SimpleObject)]
pub struct Applied {
    revision: i64,
    changes: Vec<PolicyChange>,
    unchanged: usize,
    warnings: Vec<Problem>,
    /// Those of the applied objects that have no effect, changed or not.
    not_in_force: Vec<NotInForce>,
    /// The objects that a rollback or an undo could not wholly restore. A warning says why of each.
    left_as_is: Vec<String>,
    /// Null without `platform/access/review`.
    impact: Result<Option<Impact>>,
}

impl From<policy::Applied> for Applied {
    fn from(applied: policy::Applied) -> Self {
        Self {
            revision: applied.revision,
            changes: applied.changes.into_iter().map(PolicyChange::from).collect(),
            unchanged: applied.unchanged,
            warnings: applied.warnings.into_iter().map(Problem::from).collect(),
            not_in_force: applied.not_in_force.into_iter().map(NotInForce::from).collect(),
            left_as_is: applied.left_as_is.iter().map(ToString::to_string).collect(),
            impact: applied.impact.map(|impact| impact.map(Impact)),
        }
    }
}

#[derive(SimpleObject)]
pub struct PolicyChange {
    /// `create`, `update` or `delete`.
    verb: String,
    object: String,
}

impl From<review::Change> for PolicyChange {
    fn from(change: review::Change) -> Self {
        Self { verb: change.verb().into(), object: change.key.to_string() }
    }
}

/// An object that is stored, and does nothing.
#[derive(SimpleObject)]
pub struct NotInForce {
    object: String,
    deny: bool,
    reason: String,
}

impl From<policy::NotInForce> for NotInForce {
    fn from(found: policy::NotInForce) -> Self {
        Self { object: found.object.to_string(), deny: found.deny, reason: found.reason }
    }
}
