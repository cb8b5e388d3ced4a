//! What a change would do.

use async_graphql::{Context, Object};
use jiff::Timestamp;
use keelward_authority::{Ask, Result};

use super::{
    Begin, COSTLY, parse,
    policy::{SourceInput, sources},
    view, views,
};
use crate::service::impact;

views! {
    pub struct ObjectDiff {
        /// `create`, `update` or `delete`.
        verb: String,
        object: String,
        /// A unified diff of its YAML. Null if the caller may not read the object.
        diff: Option<String>,
    }

    /// These principals gain, or lose, these actions in these places.
    pub struct Shift {
        gained: bool,
        principals: Vec<String>,
        actions: Vec<String>,
        /// `cluster/namespace`; `cluster/*` for all namespaces at once; `cluster`; or a platform resource.
        places: Vec<String>,
    }

    pub struct RbacChange {
        cluster: String,
        verb: String,
        object: String,
    }

    /// How far a pass over the audit log has come.
    pub struct LogProgress {
        /// Pass it as `after` to go on. Null at the end.
        next: Option<i64>,
        read: i64,
        remaining: i64,
        /// The time of the first record read.
        from: Option<Timestamp>,
    }

    /// Recorded requests that would have gone the other way.
    pub struct ReplayDifference {
        allowed: bool,
        principal: String,
        action: String,
        place: String,
        count: u64,
        last_at: Timestamp,
    }

    pub struct Replay {
        progress: LogProgress,
        differences: Vec<ReplayDifference>,
    }

    pub struct UsedBindings {
        progress: LogProgress,
        bindings: Vec<String>,
    }
}

pub struct Impact(pub impact::Impact);

#[Object]
impl Impact {
    async fn objects(&self) -> Vec<ObjectDiff> {
        let impact::Impact { operation, before, after, .. } = &self.0;
        let diffs = before.policy.changes_to(&after.policy).into_iter().map(|change| {
            let may_read =
                change.before.is_none() || operation.allows(before, Ask::item("read", &before.item(&change.key)));
            ObjectDiff {
                verb: change.verb().into(),
                object: change.key.to_string(),
                diff: may_read.then(|| change.diff()),
            }
        });
        diffs.collect()
    }

    #[graphql(complexity = "COSTLY + child_complexity")]
    async fn shifts(&self) -> Result<Vec<Shift>> {
        view(self.0.shifts().await?)
    }

    #[graphql(complexity = "COSTLY + child_complexity")]
    async fn rbac(&self) -> Result<Vec<RbacChange>> {
        view(self.0.rbac().await?)
    }

    /// Runs recorded requests against the new policy, a part of the log at a time. It takes `platform/audit/read`.
    #[graphql(complexity = "10 * COSTLY + child_complexity")]
    async fn replay(&self, since: Timestamp, after: Option<i64>) -> Result<Replay> {
        let (progress, differences) = self.0.replay(since, after).await?;
        Ok(Replay { progress: view(progress)?, differences: view(differences)? })
    }
}

#[derive(Default)]
pub struct ImpactQuery;

#[Object]
impl ImpactQuery {
    /// What applying these sources would do, and with `pruneSet` pruning that set. It takes `platform/access/review`.
    #[graphql(complexity = "COSTLY + child_complexity")]
    async fn diff(
        &self,
        context: &Context<'_>,
        sources: Vec<SourceInput>,
        prune_set: Option<String>,
    ) -> Result<Impact> {
        tokio::task::block_in_place(|| {
            impact::of_sources(context.operation()?, self::sources(sources), parse(prune_set)?)
        })
        .map(Impact)
    }

    /// The bindings that decided an allowed request, a part of the log at a time.
    #[graphql(complexity = "10 * COSTLY + child_complexity")]
    async fn used_bindings(&self, context: &Context<'_>, since: Timestamp, after: Option<i64>) -> Result<UsedBindings> {
        let (progress, bindings) = impact::used_bindings(&context.operation()?, since, after).await?;
        Ok(UsedBindings { progress: view(progress)?, bindings: Vec::from_iter(bindings) })
    }
}
