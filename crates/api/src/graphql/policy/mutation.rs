//! Changing the written policy.

use async_graphql::{Context, Object};
use keelward_authority::Result;
use keelward_control::policy::{self, Options};
use keelward_policy::{load::Source, object::Key};

use super::types::Applied;
use crate::graphql::{
    context::{Begin, COSTLY, parse},
    impact::SourceInput,
};

#[derive(Default)]
pub struct PolicyMutation;

#[Object]
impl PolicyMutation {
    /// Creates or updates every object, or none. With `prune`, also removes the rest of `set`. `remove` takes objects such as
    /// `RoleBinding default/old` away in the same revision. With `ifUnchangedSince`, it fails with `CONFLICT` rather than
    /// change an object that has been created, changed or deleted after that revision.
    #[graphql(complexity = "COSTLY + child_complexity")]
    #[expect(clippy::too_many_arguments, reason = "each is an argument of the GraphQL field")]
    async fn apply(
        &self,
        context: &Context<'_>,
        sources: Vec<SourceInput>,
        #[graphql(default)] dry_run: bool,
        set: Option<String>,
        #[graphql(default)] prune: bool,
        #[graphql(default)] remove: Vec<String>,
        if_unchanged_since: Option<i64>,
    ) -> Result<Applied> {
        let operation = context.operation()?;
        let sources: Vec<Source> = sources.into_iter().map(Source::from).collect();
        let remove = remove.iter().map(|key| key.parse()).collect::<Result<_, _>>()?;
        let options = Options { dry_run, set: parse(set)?, prune, remove, if_unchanged_since };
        let applied = policy::apply(context.control()?, &operation, sources, options).await?;
        Ok(Applied::from(applied))
    }

    #[graphql(complexity = "COSTLY + child_complexity")]
    async fn delete_object(
        &self,
        context: &Context<'_>,
        kind: String,
        namespace: Option<String>,
        name: String,
        #[graphql(default)] dry_run: bool,
        if_unchanged_since: Option<i64>,
    ) -> Result<Applied> {
        let operation = context.operation()?;
        let key = Key::new(kind.parse()?, parse(namespace)?, name.parse()?);
        let applied = policy::delete(context.control()?, &operation, key, dry_run, if_unchanged_since).await?;
        Ok(Applied::from(applied))
    }

    /// Makes the objects that one revision changed what they were before it. It fails with `CONFLICT` if any has changed
    /// again.
    #[graphql(complexity = "COSTLY + child_complexity")]
    async fn undo_revision(
        &self,
        context: &Context<'_>,
        revision: i64,
        #[graphql(default)] dry_run: bool,
    ) -> Result<Applied> {
        let operation = context.operation()?;
        Ok(Applied::from(policy::undo(context.control()?, &operation, revision, dry_run).await?))
    }

    /// Makes the written policy what it was at a revision. Locks, grants and tokens stay as they are.
    /// `ifUnchangedSince` is as for `apply`.
    #[graphql(complexity = "COSTLY + child_complexity")]
    async fn rollback_policy(
        &self,
        context: &Context<'_>,
        revision: i64,
        #[graphql(default)] dry_run: bool,
        if_unchanged_since: Option<i64>,
    ) -> Result<Applied> {
        let operation = context.operation()?;
        let applied = policy::roll_back(context.control()?, &operation, revision, dry_run, if_unchanged_since).await?;
        Ok(Applied::from(applied))
    }
}
