//! What a change to the policy would do, and what the audit log says about the policy's use.

use anyhow::Result;
use keelward_policy::review::{RbacChange, Shift};
use serde::Serialize;

use super::{
    policy::SourceInput,
    scalars::{Count, DateTime, Int},
    schema,
};
use crate::client::Client;

/// What applying some objects would change.
#[derive(Serialize)]
pub struct Impact {
    /// The policy objects that would change.
    pub objects: Vec<ObjectDiff>,
    /// Who would gain or lose which actions, and where.
    pub shifts: Vec<Shift>,
    /// The RBAC objects that would change in each cluster.
    pub rbac: Vec<RbacChange>,
    /// The recorded requests that would have gone the other way, if the audit log was replayed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replay: Option<Vec<ReplayDifference>>,
}

/// The change to one policy object.
#[derive(cynic::QueryFragment, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ObjectDiff {
    /// `create`, `update` or `delete`.
    pub verb: String,
    /// Which object, such as `RoleBinding default/web`.
    pub object: String,
    /// A unified diff of its YAML, unless the caller may not read the object.
    pub diff: Option<String>,
}

/// The result of running one part of the audit log against a new policy.
#[derive(cynic::QueryFragment)]
pub struct Replay {
    /// Where the next part begins.
    pub progress: LogProgress,
    /// The requests in this part that would have gone the other way.
    pub differences: Vec<ReplayDifference>,
}

/// Recorded requests of one sort that a new policy would have decided the other way.
#[derive(cynic::QueryFragment, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ReplayDifference {
    /// Whether the new policy allows them.
    pub allowed: bool,
    /// Who made them.
    pub principal: String,
    /// The action that they took.
    pub action: String,
    /// Where they were made. It is empty if the action has no place.
    pub place: String,
    /// How many there were.
    pub count: Count,
    /// When the last one was made.
    pub last_at: DateTime,
}

/// The bindings that one part of the audit log shows in use.
#[derive(cynic::QueryFragment)]
pub struct UsedBindings {
    /// Where the next part begins.
    pub progress: LogProgress,
    /// Each binding that decided an allowed request, as `namespace/name`.
    pub bindings: Vec<String>,
}

/// How far a pass over the audit log has come.
#[derive(cynic::QueryFragment)]
pub struct LogProgress {
    /// What to pass as `after` for the next part. The last part has none.
    pub next: Option<Int>,
    /// How many records this part had.
    pub read: Int,
    /// How many records come after it.
    pub remaining: Int,
    /// The time of this part's first record.
    pub from: Option<DateTime>,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Impact")]
struct ImpactFragment {
    objects: Vec<ObjectDiff>,
    shifts: Vec<ShiftFragment>,
    rbac: Vec<RbacChangeFragment>,
}

impl From<ImpactFragment> for Impact {
    fn from(fragment: ImpactFragment) -> Self {
        Self {
            objects: fragment.objects,
            shifts: fragment.shifts.into_iter().map(Shift::from).collect(),
            rbac: fragment.rbac.into_iter().map(RbacChange::from).collect(),
            replay: None,
        }
    }
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Shift")]
struct ShiftFragment {
    gained: bool,
    principals: Vec<String>,
    actions: Vec<String>,
    places: Vec<String>,
}

impl From<ShiftFragment> for Shift {
    fn from(fragment: ShiftFragment) -> Self {
        let ShiftFragment { gained, principals, actions, places } = fragment;
        Self { gained, principals, actions, places }
    }
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "RbacChange")]
struct RbacChangeFragment {
    cluster: String,
    verb: String,
    object: String,
}

impl From<RbacChangeFragment> for RbacChange {
    fn from(fragment: RbacChangeFragment) -> Self {
        let RbacChangeFragment { cluster, verb, object } = fragment;
        Self { cluster, verb, object }
    }
}

#[derive(cynic::QueryVariables)]
struct DiffVariables<'a> {
    sources: &'a [SourceInput],
    prune_set: Option<&'a str>,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Query", variables = "DiffVariables")]
struct DiffQuery {
    #[arguments(sources: $sources, pruneSet: $prune_set)]
    diff: ImpactFragment,
}

#[derive(cynic::QueryVariables)]
struct ReplayVariables<'a> {
    sources: &'a [SourceInput],
    prune_set: Option<&'a str>,
    since: DateTime,
    after: Option<Int>,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Query", variables = "ReplayVariables")]
struct ReplayQuery {
    #[arguments(sources: $sources, pruneSet: $prune_set)]
    diff: ReplayFragment,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Impact", variables = "ReplayVariables")]
struct ReplayFragment {
    #[arguments(since: $since, after: $after)]
    replay: Replay,
}

#[derive(cynic::QueryVariables)]
struct UsedBindingsVariables {
    since: DateTime,
    after: Option<Int>,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Query", variables = "UsedBindingsVariables")]
struct UsedBindingsQuery {
    #[arguments(since: $since, after: $after)]
    used_bindings: UsedBindings,
}

#[derive(cynic::QueryVariables)]
struct RevisionVariables {
    revision: Int,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Query", variables = "RevisionVariables")]
struct RevisionChangesQuery {
    #[arguments(revision: $revision)]
    revision_changes: Vec<ObjectDiff>,
}

impl Client {
    /// What one revision did to the written policy.
    pub async fn revision_changes(&self, revision: Int) -> Result<Vec<ObjectDiff>> {
        let answer: RevisionChangesQuery = self.query(RevisionVariables { revision }).await?;
        Ok(answer.revision_changes)
    }

    /// What applying the sources would do, if the other objects of `prune_set` were removed with it.
    pub async fn diff(&self, sources: &[SourceInput], prune_set: Option<&str>) -> Result<Impact> {
        let answer: DiffQuery = self.query(DiffVariables { sources, prune_set }).await?;
        Ok(answer.diff.into())
    }

    /// Runs one part of the audit log against the policy that [`Self::diff`] describes.
    pub async fn replay(
        &self,
        sources: &[SourceInput],
        prune_set: Option<&str>,
        since: DateTime,
        after: Option<Int>,
    ) -> Result<Replay> {
        let answer: ReplayQuery = self.query(ReplayVariables { sources, prune_set, since, after }).await?;
        Ok(answer.diff.replay)
    }

    /// Reads one part of the audit log for the bindings that allowed a request.
    pub async fn used_bindings(&self, since: DateTime, after: Option<Int>) -> Result<UsedBindings> {
        let answer: UsedBindingsQuery = self.query(UsedBindingsVariables { since, after }).await?;
        Ok(answer.used_bindings)
    }
}
