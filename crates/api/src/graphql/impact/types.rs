//! What the questions about a change are answered with. A doc comment here is a description in the schema.

use async_graphql::SimpleObject;
use jiff::Timestamp;
use keelward_control::impact;
use keelward_policy::review;

#[derive(SimpleObject)]
pub struct ObjectDiff {
    /// `create`, `update` or `delete`.
    verb: String,
    object: String,
    /// A unified diff of its YAML. Null if the caller may not read the object.
    diff: Option<String>,
}

impl From<impact::ObjectDiff> for ObjectDiff {
    fn from(change: impact::ObjectDiff) -> Self {
        Self { verb: change.verb.into(), object: change.object.to_string(), diff: change.diff }
    }
}

/// These principals gain, or lose, these actions in these places.
#[derive(SimpleObject)]
pub struct Shift {
    gained: bool,
    principals: Vec<String>,
    actions: Vec<String>,
    /// `cluster/namespace`; `cluster/*` for all namespaces at once; `cluster`; or a platform resource.
    places: Vec<String>,
}

impl From<review::Shift> for Shift {
    fn from(shift: review::Shift) -> Self {
        let review::Shift { gained, principals, actions, places } = shift;
        Self { gained, principals, actions, places }
    }
}

#[derive(SimpleObject)]
pub struct RbacChange {
    cluster: String,
    verb: String,
    object: String,
}

impl From<review::RbacChange> for RbacChange {
    fn from(change: review::RbacChange) -> Self {
        let review::RbacChange { cluster, verb, object } = change;
        Self { cluster, verb, object }
    }
}

/// How far a pass over the audit log has come.
#[derive(SimpleObject)]
pub struct LogProgress {
    /// Pass it as `after` to go on. Null at the end.
    next: Option<i64>,
    read: i64,
    remaining: i64,
    /// The time of the first record read.
    #[graphql(name = "from")]
    first_record_at: Option<Timestamp>,
}

impl From<impact::Progress> for LogProgress {
    fn from(progress: impact::Progress) -> Self {
        let impact::Progress { next, read, remaining, from } = progress;
        Self { next, read, remaining, first_record_at: from }
    }
}

/// Recorded requests that would have gone the other way.
#[derive(SimpleObject)]
pub struct ReplayDifference {
    allowed: bool,
    principal: String,
    action: String,
    place: String,
    count: u64,
    last_at: Timestamp,
}

impl From<impact::Difference> for ReplayDifference {
    fn from(difference: impact::Difference) -> Self {
        let impact::Difference { allowed, principal, action, place, count, last_at } = difference;
        Self { allowed, principal, action, place, count, last_at }
    }
}

#[derive(SimpleObject)]
pub struct Replay {
    progress: LogProgress,
    differences: Vec<ReplayDifference>,
}

impl From<impact::Replay> for Replay {
    fn from(replay: impact::Replay) -> Self {
        Self {
            progress: replay.progress.into(),
            differences: replay.differences.into_iter().map(ReplayDifference::from).collect(),
        }
    }
}

#[derive(SimpleObject)]
pub struct UsedBindings {
    progress: LogProgress,
    bindings: Vec<String>,
}

impl From<impact::UsedBindings> for UsedBindings {
    fn from(used: impact::UsedBindings) -> Self {
        Self { progress: used.progress.into(), bindings: used.bindings.into_iter().collect() }
    }
}
