//! Asking what a change would do. Each part of the answer is worked out only if it is asked for.

use async_graphql::{Context, Object};
use jiff::Timestamp;
use keelward_authority::Result;
use keelward_control::impact;
use keelward_policy::load::Source;

use super::{
    source::SourceInput,
    types::{ObjectDiff, RbacChange, Replay, Shift, UsedBindings},
};
use crate::graphql::context::{Begin, COSTLY, parse};

pub struct Impact(pub impact::Impact);

#[Object]
impl Impact {
    async fn objects(&self) -> Vec<ObjectDiff> {
        self.0.objects().into_iter().map(ObjectDiff::from).collect()
    }

    #[graphql(complexity = "COSTLY + child_complexity")]
    async fn shifts(&self, context: &Context<'_>) -> Result<Vec<Shift>> {
        let shifts = self.0.shifts(context.control()?).await?;
        Ok(shifts.into_iter().map(Shift::from).collect())
    }

    #[graphql(complexity = "COSTLY + child_complexity")]
    async fn rbac(&self, context: &Context<'_>) -> Result<Vec<RbacChange>> {
        let changes = self.0.rbac(context.control()?).await?;
        Ok(changes.into_iter().map(RbacChange::from).collect())
    }

    /// Runs recorded requests against the new policy, a part of the log at a time. It takes `platform/audit/read`.
    #[graphql(complexity = "10 * COSTLY + child_complexity")]
    async fn replay(&self, context: &Context<'_>, since: Timestamp, after: Option<i64>) -> Result<Replay> {
        let replay = self.0.replay(context.control()?, since, after).await?;
        Ok(Replay::from(replay))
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
        let operation = context.operation()?;
        let sources: Vec<Source> = sources.into_iter().map(Source::from).collect();
        Ok(Impact(impact::of_sources(context.control()?, &operation, sources, parse(prune_set)?)?))
    }

    /// The bindings that decided an allowed request, a part of the log at a time.
    #[graphql(complexity = "10 * COSTLY + child_complexity")]
    async fn used_bindings(&self, context: &Context<'_>, since: Timestamp, after: Option<i64>) -> Result<UsedBindings> {
        let operation = context.operation()?;
        let used = impact::used_bindings(context.control()?, &operation, since, after).await?;
        Ok(UsedBindings::from(used))
    }
}
