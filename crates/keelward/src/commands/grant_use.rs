//! A request and what was changed under it, as `keelward request show` prints them.

use crate::{
    client::graphql::requests::{ChangeResult, GrantChange, GrantUse},
    output::{Cell, facts, shell_line, table},
};

/// A line for each fact of the request, and then a table of the changes.
pub fn describe(found: &GrantUse) -> String {
    let request = &found.request;
    let mut lines = facts([
        ("Request:", request.id.cell()),
        ("State:", request.state.to_string()),
        ("Requester:", request.requester.cell()),
        ("Policy:", request.policy.cell()),
        ("Role:", request.role.cell()),
        ("Scope:", request.scope.cell()),
        ("Cluster:", request.cluster.cell()),
        ("Namespace:", request.namespace.cell()),
        ("Reason:", request.reason.cell()),
        ("Asked for:", request.duration.cell()),
        ("Approvals:", format!("{} of {}", request.approved_by.len(), request.approvals_needed)),
        ("Approved by:", request.approved_by.join(", ").cell()),
        ("Can approve:", request.approvers.join(", ").cell()),
        ("Extends:", request.extends.cell()),
        ("Started:", request.started_at.cell()),
        if request.closed_at.is_some() {
            ("Closed:", request.closed_at.cell())
        } else {
            ("Until:", request.ends_at.cell())
        },
        ("Closed by:", request.closed_by.cell()),
        ("Closed for:", request.closed_reason.cell()),
    ]);
    lines.extend(request.warnings.iter().map(|warning| format!("Warning: {}", warning.cell())));
    if request.ends_at.is_none() {
        return lines.join("\n");
    }

    lines.push(String::new());
    if !found.changes.is_empty() {
        let headings = ["TIME", "CLUSTER", "NAMESPACE", "CHANGE", "RESULT", "COULD OUTLIVE IT"];
        lines.push(table(headings, found.changes.iter().map(row)));
    } else if found.incomplete.is_none() {
        lines.push("Nothing was changed under it through Keelward.".into());
    }
    if let Some(why) = &found.incomplete {
        lines.push(format!("THIS LIST IS INCOMPLETE: {}.", why.cell()));
    }
    lines.push("What was done by direct sign-in, or inside a shell, is not known here.".into());
    lines.join("\n")
}

fn row(change: &GrantChange) -> [String; 6] {
    let mut what = format!("{} {} {}", change.verb.cell(), change.resource.cell(), change.name.cell());
    if !change.command.is_empty() {
        what += &format!(": {}", shell_line(&change.command).cell());
    }
    let result = match (&change.result, &change.token_expires) {
        (ChangeResult::Done, Some(end)) => format!("done, until {}", end.cell()),
        (ChangeResult::Done, None) => "done".into(),
        (ChangeResult::DryRun, _) => "dry run".into(),
        (ChangeResult::Unknown | ChangeResult::Other(_), _) => "unknown".into(),
    };
    let outlives = change.outlives.as_ref().map(|remnant| remnant.to_string().to_lowercase()).cell();
    [change.time.cell(), change.cluster.cell(), change.namespace.cell(), what, result, outlives]
}
