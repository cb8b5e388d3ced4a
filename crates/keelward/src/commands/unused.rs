//! `keelward unused`: the allowing bindings that no recorded request needed.

use std::collections::BTreeSet;

use anyhow::Result;
use jiff::Timestamp;
use keelward_policy::{object::Kind, syntax::BUILTIN_NAMESPACE};
use serde::Serialize;

use super::{Context, log_reader::LogReader, object_summary::ObjectSummary};
use crate::{
    client::{Client, graphql::scalars::DateTime},
    output::{Cell, say},
};

/// What the audit log shows in use.
struct Usage {
    /// Each binding that allowed a request, as `namespace/name`.
    bindings: BTreeSet<String>,
    first_record_at: Option<DateTime>,
}

#[derive(Serialize)]
struct UnusedBinding {
    kind: Kind,
    binding: String,
    role: Option<String>,
    scope: Option<String>,
}

/// Lists the RoleBindings and AccessPolicies that have allowed nothing since a time.
pub async fn run(context: &Context, since: Timestamp) -> Result<()> {
    let client = context.client().await?;
    let usage = read_usage(&client, since).await?;
    if let Some(time) = usage.first_record_at {
        say(format!(
            "the records read begin at {}; direct sign-in is among them only in clusters with the guard",
            time.cell()
        ));
    }

    let mut unused = Vec::new();
    for kind in [Kind::RoleBinding, Kind::AccessPolicy] {
        for object in client.objects(&kind.to_string(), None, None).await? {
            let summary = ObjectSummary::parse(&object)?;
            let binding = summary.full_name();
            let is_built_in = summary.metadata.namespace.as_deref() == Some(BUILTIN_NAMESPACE);
            // A deny that was never met has done its job.
            if summary.spec.deny || is_built_in || usage.bindings.contains(&binding) {
                continue;
            }
            unused.push(UnusedBinding { kind, binding, role: summary.spec.role, scope: summary.spec.scope });
        }
    }

    context.output.list(&unused, ["KIND", "NAME", "ROLE", "SCOPE"], unused_row)
}

async fn read_usage(client: &Client, since: Timestamp) -> Result<Usage> {
    let mut bindings = BTreeSet::new();
    let mut log = LogReader::start();
    while !log.is_finished() {
        let part = client.used_bindings(DateTime(since), log.position()).await?;
        log.advance(&part.progress);
        bindings.extend(part.bindings);
    }
    Ok(Usage { bindings, first_record_at: log.first_record_at() })
}

fn unused_row(unused: &UnusedBinding) -> [String; 4] {
    [unused.kind.to_string(), unused.binding.cell(), unused.role.cell(), unused.scope.cell()]
}
