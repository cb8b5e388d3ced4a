//! `keelward review`: a row for each principal and right.

use anyhow::Result;
use jiff::Timestamp;

use super::Context;
use crate::{
    client::graphql::{
        access_review::{AccessReview, ReviewRow},
        scalars::DateTime,
    },
    input::moment,
    output::{Cell, Format, table},
};

#[derive(clap::Args)]
pub struct Options {
    /// Answer for the past: a time, a date, or how long ago
    #[arg(long, value_name = "TIME", value_parser = moment)]
    at: Option<Timestamp>,
}

impl Options {
    /// Prints the review.
    pub async fn run(self, context: &Context) -> Result<()> {
        let client = context.client().await?;
        let at = self.at.map(DateTime);
        match context.output {
            Format::Csv => context.output.show(&client.access_review_csv(at).await?, String::clone),
            Format::Jsonl => context.output.show(&client.access_review(at).await?.rows, |_| String::new()),
            _ => context.output.show(&client.access_review(at).await?, describe),
        }
    }
}

fn describe(review: &AccessReview) -> String {
    let headings =
        ["PRINCIPAL", "STATUS", "EFFECT", "ROLE", "WHERE", "CLUSTERS", "THROUGH", "BINDING", "LIMITED BY", "LAST USED"];
    format!(
        "{}\n\nThis is revision {}, at {}. Uses are those that the audit log has had since {}.\nThey are not counted for an approver, a deny or a stand-in. -o csv adds each rule's actions, namespaces and end.",
        table(headings, review.rows.iter().map(row)),
        review.revision,
        review.at.cell(),
        review.uses_known_since.unwrap_or(review.at).cell(),
    )
}

fn row(row: &ReviewRow) -> [String; 10] {
    let mut role = row.role.cell();
    if row.role.rsplit('/').next() != Some(&row.rule) {
        role += &format!(" ({})", row.rule.cell());
    }
    [
        row.principal.cell(),
        row.status.cell(),
        row.effect.cell(),
        role,
        row.scope.cell(),
        row.clusters.cell(),
        row.through.cell(),
        row.binding.cell(),
        row.limited_by.cell(),
        row.last_used_at.cell(),
    ]
}
