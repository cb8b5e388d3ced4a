//! `keelward audit`.

use std::time::Duration;

use anyhow::Result;
use itertools::Itertools;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::Context;
use crate::{
    client::Client,
    input::moment,
    output::{Format, cell, each, finding_if, table},
};

const PAGE: usize = 5000;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List records, oldest first
    List(Box<List>),
    /// Check that no record was changed, removed or reordered, and print a chain head to keep elsewhere
    Verify {
        /// A head from an earlier run, which the chain must still pass through
        #[arg(long)]
        head: Option<String>,
    },
}

#[derive(clap::Args)]
pub struct List {
    /// A time, a date, or how long ago. With it, every record from then on is listed
    #[arg(long, value_name = "TIME", value_parser = moment)]
    since: Option<Timestamp>,
    #[arg(long, value_name = "TIME", value_parser = moment)]
    until: Option<Timestamp>,
    #[arg(long, value_name = "ID")]
    principal: Option<String>,
    #[arg(long)]
    cluster: Option<String>,
    /// `*` matches any run of characters
    #[arg(long)]
    action: Option<String>,
    #[arg(long, value_parser = ["allowed", "refused", "ended"], ignore_case = true)]
    outcome: Option<String>,
    /// Every record after the one with this ID, to resume an export
    #[arg(long, value_name = "ID")]
    after: Option<i64>,
    /// Just the newest this many [default: 1000, without --since or --after]
    #[arg(long, conflicts_with = "after", value_parser = clap::value_parser!(u16).range(1..=PAGE as i64))]
    limit: Option<u16>,
    /// Go on printing new records. JSON then comes one record a line
    #[arg(short, long, conflicts_with = "until")]
    follow: bool,
}

fn lines(records: &[Value]) -> String {
    let row = |record: &Value| {
        let joined = |keys: &[&str], between| {
            keys.iter().map(|key| cell(&record[key])).filter(|text| !text.is_empty()).join(between)
        };
        let command = each(&record["command"]).map(cell).join(" ");
        let detail = [joined(&["reason"], ""), joined(&["binding"], "")]
            .into_iter()
            .find(|text| !text.is_empty())
            .unwrap_or_default();
        let detail = if command.is_empty() { detail } else { format!("{detail} `{command}`") };
        [
            cell(&record["time"]),
            joined(&["principal", "actingFor"], " for "),
            cell(&record["outcome"]),
            cell(&record["action"]),
            joined(&["cluster", "namespace", "name"], "/"),
            detail,
        ]
    };
    table(&["TIME", "PRINCIPAL", "OUTCOME", "ACTION", "WHERE", "DETAIL"], records.iter().map(row))
}

impl List {
    async fn page(&self, client: &Client, after: Option<i64>, first: usize, wait: bool) -> Result<Vec<Value>> {
        let query = "query($filter: AuditFilter!, $after: Int, $first: Int!, $wait: Boolean!) { audit(filter: $filter, after: $after, first: $first, wait: $wait) {
            id time principal actingFor operation action cluster resource namespace name command outcome binding reason policyVersion requestId credential client } }";
        let filter = json!({"since": self.since, "until": self.until, "principal": self.principal, "cluster": self.cluster, "action": self.action, "outcome": self.outcome});
        client.call_as(query, json!({"filter": filter, "after": after, "first": first, "wait": wait})).await
    }

    async fn run(self, context: &Context) -> Result<()> {
        let output = if self.follow && context.output == Format::Json { Format::Jsonl } else { context.output };
        // A whole document cannot be printed a page at a time.
        let (is_streamed, mut held, mut is_first) =
            (!matches!(output, Format::Json | Format::Yaml) || self.follow, Vec::new(), true);
        let mut after = self.after.or(self.since.filter(|_| self.limit.is_none()).map(|_| 0));
        let mut caught_up = false;
        loop {
            // A login is refreshed as the hours pass.
            let client = context.client().await?;
            let first = if after.is_some() { PAGE } else { self.limit.unwrap_or(1000).into() };
            let records = self.page(&client, after, first, caught_up).await?;
            caught_up = after.is_none() || records.len() < PAGE;
            after = records.last().and_then(|record| record["id"].as_i64()).or(after).or(Some(0));
            if is_streamed && !records.is_empty() {
                output.show_part(&records, |records| lines(records).lines().skip(usize::from(!is_first)).join("\n"))?;
                is_first = false;
            } else {
                held.extend(records);
            }
            match (caught_up, self.follow) {
                (true, false) if is_streamed => return Ok(()),
                (true, false) => return output.show(&held, |_| String::new()),
                (true, true) => tokio::time::sleep(Duration::from_millis(500)).await,
                (false, _) => {}
            }
        }
    }
}

impl Command {
    pub async fn run(self, context: &Context) -> Result<()> {
        let head = match self {
            Self::List(list) => return list.run(context).await,
            Self::Verify { head } => head,
        };
        let report = context
            .call("query($head: String) { verifyAudit(head: $head) { records head faults } }", json!({"head": head}))
            .await?;
        let faults = each(&report["faults"]).map(cell).collect_vec();
        context.output.show(&report, |report| match faults.is_empty() {
            true => format!("the chain of {} records is whole\nhead: {}", report["records"], cell(&report["head"])),
            false => format!("THE AUDIT LOG WAS ALTERED\n{}", faults.join("\n")),
        })?;
        finding_if(!faults.is_empty())
    }
}
