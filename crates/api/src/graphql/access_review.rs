//! The access review.

use async_graphql::{Context, Object};
use jiff::Timestamp;
use keelward_authority::Result;
use keelward_control::review::{self, Review, Row};

use super::context::{Begin, COSTLY};

pub struct AccessReview(Review);

/// Who held what at one moment.
#[Object]
impl AccessReview {
    async fn at(&self) -> Timestamp {
        self.0.at
    }

    async fn revision(&self) -> i64 {
        self.0.revision
    }

    /// A right may have been used before this, and show no use.
    async fn uses_known_since(&self) -> Option<Timestamp> {
        self.0.uses_known_since
    }

    /// In order of principal.
    async fn rows(&self) -> Vec<ReviewRow<'_>> {
        self.0.rows.iter().map(ReviewRow).collect()
    }

    /// The same rows, safe to open in a spreadsheet.
    #[graphql(complexity = "COSTLY")]
    async fn csv(&self) -> Result<String> {
        tokio::task::block_in_place(|| self.0.to_csv())
    }
}

pub struct ReviewRow<'a>(&'a Row);

/// One principal and one rule of one binding.
#[Object]
impl ReviewRow<'_> {
    /// An ID. A wildcard such as `*`, or a team that a provider maps, stands for members who are not known yet.
    async fn principal(&self) -> &str {
        &self.0.principal
    }

    /// `active`, `pending`, `locked` or `departed`, or `anyone` for a stand-in. Only who is active can use any right.
    async fn status(&self) -> &str {
        &self.0.status
    }

    /// `allow`, `deny`, `request`, `self-approve` if asking needs nobody's approval, or `approve`.
    async fn effect(&self) -> String {
        self.0.effect.to_string()
    }

    async fn role(&self) -> &str {
        &self.0.role
    }

    async fn rule(&self) -> &str {
        &self.0.rule
    }

    /// Their names or, if there are more than 20, their number.
    async fn actions(&self) -> &str {
        &self.0.actions
    }

    /// The binding's path, with whatever narrows it.
    async fn scope(&self) -> &str {
        &self.0.scope
    }

    /// The registered clusters in which it can hold. `*` is all of more than 20.
    async fn clusters(&self) -> &[String] {
        &self.0.clusters
    }

    /// In words. Empty if it has no action in clusters.
    async fn namespaces(&self) -> &str {
        &self.0.namespaces
    }

    /// The subjects of the binding that select them, or the request of a grant.
    async fn through(&self) -> &str {
        &self.0.through
    }

    /// What puts them in those teams.
    async fn team_source(&self) -> &str {
        &self.0.team_source
    }

    async fn binding(&self) -> &str {
        &self.0.binding
    }

    /// The denies on them that could take some of it away.
    async fn limited_by(&self) -> &[String] {
        &self.0.limited_by
    }

    async fn expires_at(&self) -> Option<Timestamp> {
        self.0.expires_at
    }

    /// Null if not since `usesKnownSince`, and for a deny, an approver or a stand-in.
    async fn last_used_at(&self) -> Option<Timestamp> {
        self.0.last_used_at
    }
}

#[derive(Default)]
pub struct AccessReviewQuery;

#[Object]
impl AccessReviewQuery {
    /// A row for each principal and right, now or at an earlier time.
    #[graphql(complexity = "10 * COSTLY + child_complexity")]
    async fn access_review(&self, context: &Context<'_>, at: Option<Timestamp>) -> Result<AccessReview> {
        Ok(AccessReview(review::review(context.control()?, &context.operation()?, at).await?))
    }
}
