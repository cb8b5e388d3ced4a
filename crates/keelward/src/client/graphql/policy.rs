//! Changing the written policy, and reading it back.

use anyhow::{Context, Result, bail};
use keelward_policy::{Position, Problem, Severity, object::Key};
use serde::Serialize;
use serde_json::Value;

use super::{
    operation::UNREADABLE_ANSWER,
    scalars::{Count, DateTime, Int, Json},
    schema,
};
use crate::client::Client;

/// A file of policy objects, for the server to load.
#[derive(cynic::InputObject)]
pub struct SourceInput {
    /// What to call the file in a message.
    pub name: String,
    /// Its contents, in YAML or JSON.
    pub text: String,
}

/// The outcome of a change to the policy, or of a dry run of one.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Applied {
    /// What to pass to [`Client::enforcement`].
    pub revision: Int,
    /// How many of the objects were already as given.
    pub unchanged: Count,
    /// The objects that changed.
    pub changes: Vec<PolicyChange>,
    /// Those of the objects that have no effect, whether or not they changed.
    pub not_in_force: Vec<NotInForce>,
    /// What is valid, and probably not what its author meant.
    pub warnings: Vec<Problem>,
}

/// What happened to one object.
#[derive(cynic::QueryFragment, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PolicyChange {
    /// `create`, `update` or `delete`.
    pub verb: String,
    /// Which object, such as `RoleBinding default/web`.
    pub object: String,
}

/// An object that is stored, and does nothing.
#[derive(cynic::QueryFragment, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NotInForce {
    /// Which object, such as `RoleBinding default/web`.
    pub object: String,
    /// Whether it was meant to deny something.
    pub deny: bool,
    /// Why it does nothing.
    pub reason: String,
}

/// One entry of the policy's history.
#[derive(cynic::QueryFragment, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PolicyRevision {
    /// What to roll back to, for the policy as it was after this change.
    pub revision: Int,
    /// When the change was made.
    pub time: DateTime,
    /// Who made it.
    pub author: String,
    /// What changed.
    pub summary: String,
}

/// Objects to create or update, all of them or none.
#[derive(cynic::QueryVariables)]
pub struct ApplyRequest<'a> {
    /// The files that hold the objects.
    pub sources: &'a [SourceInput],
    /// The set that the objects belong to.
    pub set: Option<&'a str>,
    /// Whether to remove the set's other objects.
    pub prune: bool,
    /// Whether only to check and report.
    pub dry_run: bool,
    /// Refuses to change an object that has changed after this revision.
    pub if_unchanged_since: Option<Int>,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Applied")]
struct AppliedFragment {
    revision: Int,
    unchanged: Count,
    changes: Vec<PolicyChange>,
    not_in_force: Vec<NotInForce>,
    warnings: Vec<ProblemFragment>,
}

impl AppliedFragment {
    fn parse(self) -> Result<Applied> {
        let Self { revision, unchanged, changes, not_in_force, warnings } = self;
        Ok(Applied { revision, unchanged, changes, not_in_force, warnings: parse_problems(warnings)? })
    }
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Problem")]
struct ProblemFragment {
    severity: String,
    message: String,
    hint: Option<String>,
    object: Option<String>,
    field: String,
    position: Option<PositionFragment>,
}

impl ProblemFragment {
    fn parse(self) -> Result<Problem> {
        let Self { severity, message, hint, object, field, position } = self;
        let severity = match severity.as_str() {
            "error" => Severity::Error,
            "warning" => Severity::Warning,
            other => bail!("{other:?} is not a severity"),
        };
        let object = object.map(|key| key.parse::<Key>()).transpose()?;
        Ok(Problem { severity, message, hint, object, field, position: position.map(Position::from) })
    }
}

fn parse_problems(fragments: Vec<ProblemFragment>) -> Result<Vec<Problem>> {
    fragments.into_iter().map(|fragment| fragment.parse().context(UNREADABLE_ANSWER)).collect()
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Position")]
struct PositionFragment {
    file: String,
    line: Count,
    column: Count,
    excerpt: String,
    caret: Count,
}

impl From<PositionFragment> for Position {
    fn from(fragment: PositionFragment) -> Self {
        let PositionFragment { file, line, column, excerpt, caret } = fragment;
        Self { file, line: line.0, column: column.0, excerpt, caret: caret.0 }
    }
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "PolicyObject")]
struct ObjectFragment {
    json: Json,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Mutation", variables = "ApplyRequest")]
struct ApplyMutation {
    #[arguments(sources: $sources, set: $set, prune: $prune, dryRun: $dry_run, ifUnchangedSince: $if_unchanged_since)]
    apply: AppliedFragment,
}

/// One object to remove.
#[derive(cynic::QueryVariables)]
pub struct DeleteRequest<'a> {
    /// Its kind.
    pub kind: &'a str,
    /// Its namespace, if that is not the default.
    pub namespace: Option<&'a str>,
    /// Its name.
    pub name: &'a str,
    /// Whether only to check and report.
    pub dry_run: bool,
    /// Refuses if it has changed after this revision.
    pub if_unchanged_since: Option<Int>,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Mutation", variables = "DeleteRequest")]
struct DeleteMutation {
    #[arguments(kind: $kind, namespace: $namespace, name: $name, dryRun: $dry_run, ifUnchangedSince: $if_unchanged_since)]
    delete_object: AppliedFragment,
}

#[derive(cynic::QueryVariables)]
struct RollbackVariables {
    revision: Int,
    dry_run: bool,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Mutation", variables = "RollbackVariables")]
struct RollbackMutation {
    #[arguments(revision: $revision, dryRun: $dry_run)]
    rollback_policy: AppliedFragment,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Mutation", variables = "RollbackVariables")]
struct UndoMutation {
    #[arguments(revision: $revision, dryRun: $dry_run)]
    undo_revision: AppliedFragment,
}

#[derive(cynic::QueryVariables)]
struct ObjectsVariables<'a> {
    kind: &'a str,
    namespace: Option<&'a str>,
    name: Option<&'a str>,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Query", variables = "ObjectsVariables")]
struct ObjectsQuery {
    #[arguments(kind: $kind, namespace: $namespace, name: $name)]
    objects: Vec<ObjectFragment>,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Query")]
struct LintQuery {
    lint: Vec<ProblemFragment>,
}

#[derive(cynic::QueryVariables)]
struct HistoryVariables {
    first: Count,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Query", variables = "HistoryVariables")]
struct HistoryQuery {
    #[arguments(first: $first)]
    policy_history: Vec<PolicyRevision>,
}

impl Client {
    /// Creates or updates policy objects.
    pub async fn apply(&self, request: ApplyRequest<'_>) -> Result<Applied> {
        let answer: ApplyMutation = self.mutate(request).await?;
        answer.apply.parse()
    }

    /// Removes one policy object.
    pub async fn delete_object(&self, request: DeleteRequest<'_>) -> Result<Applied> {
        let answer: DeleteMutation = self.mutate(request).await?;
        answer.delete_object.parse()
    }

    /// Makes the written policy what it was at a revision.
    pub async fn rollback_policy(&self, revision: Int, dry_run: bool) -> Result<Applied> {
        let answer: RollbackMutation = self.mutate(RollbackVariables { revision, dry_run }).await?;
        answer.rollback_policy.parse()
    }

    /// Makes the objects that one revision changed what they were before it.
    pub async fn undo_revision(&self, revision: Int, dry_run: bool) -> Result<Applied> {
        let answer: UndoMutation = self.mutate(RollbackVariables { revision, dry_run }).await?;
        answer.undo_revision.parse()
    }

    /// The objects of a kind that the caller may read, or just the named one. Each is whole, with its `status`.
    pub async fn objects(&self, kind: &str, namespace: Option<&str>, name: Option<&str>) -> Result<Vec<Value>> {
        let answer: ObjectsQuery = self.query(ObjectsVariables { kind, namespace, name }).await?;
        Ok(answer.objects.into_iter().map(|object| object.json.0).collect())
    }

    /// Every warning about the policy in force.
    pub async fn lint(&self) -> Result<Vec<Problem>> {
        let answer: LintQuery = self.query(()).await?;
        parse_problems(answer.lint)
    }

    /// The latest changes to the written policy, newest first.
    pub async fn policy_history(&self, first: Count) -> Result<Vec<PolicyRevision>> {
        let answer: HistoryQuery = self.query(HistoryVariables { first }).await?;
        Ok(answer.policy_history)
    }
}
