//! The access review.

use anyhow::Result;
use serde::Serialize;

use super::{
    scalars::{DateTime, Int},
    schema,
};
use crate::client::Client;

/// Who held what at one moment.
#[derive(cynic::QueryFragment, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AccessReview {
    /// That moment.
    pub at: DateTime,
    /// The revision that was in force.
    pub revision: Int,
    /// A right may have been used before this, and show no use.
    pub uses_known_since: Option<DateTime>,
    /// In order of principal.
    pub rows: Vec<ReviewRow>,
}

/// One principal and one rule of one binding.
#[derive(cynic::QueryFragment, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ReviewRow {
    /// An ID, or a stand-in such as `*` or `team:payments`.
    pub principal: String,
    /// `active`, `pending`, `locked`, `departed` or `anyone`.
    pub status: String,
    /// `allow`, `deny`, `request`, `self-approve` or `approve`.
    pub effect: String,
    /// The Role.
    pub role: String,
    /// The name of its rule.
    pub rule: String,
    /// The rule's actions, or their number.
    pub actions: String,
    /// The binding's path, with whatever narrows it.
    pub scope: String,
    /// The clusters in which it can hold.
    pub clusters: Vec<String>,
    /// The namespaces in which it can hold, in words.
    pub namespaces: String,
    /// The subjects of the binding that select them, or the request of a grant.
    pub through: String,
    /// What puts them in those teams.
    pub team_source: String,
    /// The RoleBinding or AccessPolicy.
    pub binding: String,
    /// The denies that could take some of it away.
    pub limited_by: Vec<String>,
    /// When it ends.
    pub expires_at: Option<DateTime>,
    /// When it last allowed them something.
    pub last_used_at: Option<DateTime>,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "AccessReview")]
struct Spreadsheet {
    csv: String,
}

#[derive(cynic::QueryVariables)]
struct ReviewVariables {
    at: Option<DateTime>,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Query", variables = "ReviewVariables")]
struct ReviewQuery {
    #[arguments(at: $at)]
    access_review: AccessReview,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Query", variables = "ReviewVariables")]
struct SpreadsheetQuery {
    #[arguments(at: $at)]
    access_review: Spreadsheet,
}

impl Client {
    /// The review of this moment, or of an earlier one.
    pub async fn access_review(&self, at: Option<DateTime>) -> Result<AccessReview> {
        let answer: ReviewQuery = self.query(ReviewVariables { at }).await?;
        Ok(answer.access_review)
    }

    /// The same, as the CSV that the console exports too.
    pub async fn access_review_csv(&self, at: Option<DateTime>) -> Result<String> {
        let answer: SpreadsheetQuery = self.query(ReviewVariables { at }).await?;
        Ok(answer.access_review.csv)
    }
}
