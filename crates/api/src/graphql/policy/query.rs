//! Reading the written policy.

use async_graphql::{Context, Object};
use keelward_authority::Result;
use keelward_control::policy;

use super::types::{GrantablePlace, PolicyObject, PolicyRevision, Problem};
use crate::graphql::{
    context::{Begin, COSTLY, parse},
    impact::ObjectDiff,
};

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
        let operation = context.operation()?;
        let objects = policy::readable(context.control()?, &operation, kind.parse()?, parse(namespace)?, parse(name)?)?;
        Ok(objects.into_iter().map(PolicyObject).collect())
    }

    /// The paths at which the caller may write RoleBindings, each with the Roles that they may hand on there.
    #[graphql(complexity = "COSTLY + child_complexity")]
    async fn grantable_places(&self, context: &Context<'_>) -> Result<Vec<GrantablePlace>> {
        let places = policy::grantable_places(context.control()?, &context.operation()?)?;
        Ok(places.into_iter().map(GrantablePlace::from).collect())
    }

    /// What one revision did to the written policy.
    #[graphql(complexity = "COSTLY + child_complexity")]
    async fn revision_changes(&self, context: &Context<'_>, revision: i64) -> Result<Vec<ObjectDiff>> {
        let changes = policy::changes_of(context.control()?, &context.operation()?, revision).await?;
        Ok(changes.into_iter().map(ObjectDiff::from).collect())
    }

    /// Every warning about the policy in force.
    #[graphql(complexity = "COSTLY + child_complexity")]
    async fn lint(&self, context: &Context<'_>) -> Result<Vec<Problem>> {
        let operation = context.operation()?;
        let warnings = policy::lint(context.control()?, &operation)?;
        Ok(warnings.into_iter().map(Problem::from).collect())
    }

    /// The latest changes to the written policy, newest first.
    async fn policy_history(
        &self,
        context: &Context<'_>,
        #[graphql(default = 50, validator(maximum = 1000))] first: u32,
    ) -> Result<Vec<PolicyRevision>> {
        let operation = context.operation()?;
        let revisions = policy::history(context.control()?, &operation, first).await?;
        Ok(revisions.into_iter().map(PolicyRevision::from).collect())
    }
}
