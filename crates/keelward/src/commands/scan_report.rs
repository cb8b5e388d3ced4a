//! The findings of `keelward scan`, written for people.
//!
//! Every name in them comes from the cluster that was scanned, so each is kept to one line.

use std::collections::HashSet;

use itertools::Itertools;
use keelward_adoption::{Finding, Power};

use crate::output::one_line;

/// How many places are listed for one subject, without `--all`.
const PLACES_SHOWN: usize = 3;

/// The whole report. `dangling` names the bindings whose role was not found, and `all` is the `--all` flag.
pub fn render(findings: &[Finding], dangling: &[String], all: bool) -> String {
    let mut sections = vec![
        section("As good as cluster-admin", Power::ClusterAdmin, findings, all),
        section("Can read Secrets", Power::ReadSecrets, findings, all),
        section("Can open a shell", Power::Shell, findings, all),
    ];
    // In a manifest, a binding's role may be in another file, and may give anything.
    if !dangling.is_empty() {
        let bindings = dangling.iter().map(|binding| one_line(binding)).join("\n  ");
        sections.push(format!("Not judged, because the role is missing: {}\n  {bindings}", dangling.len()));
    }
    sections.join("\n\n")
}

/// Lists the subjects that have one power.
fn section(title: &str, power: Power, findings: &[Finding], all: bool) -> String {
    let mut shown = findings.iter().filter(|finding| finding.power == power).collect_vec();
    let mut title = title.to_owned();

    // An admin has every lesser power too, and is listed only once.
    if !all && power != Power::ClusterAdmin {
        let admin_findings = findings.iter().filter(|finding| finding.power == Power::ClusterAdmin);
        let admins: HashSet<&String> = admin_findings.map(|finding| &finding.subject).collect();
        shown.retain(|finding| !admins.contains(&finding.subject));
        title.push_str(", besides those");
    }

    let by_subject = shown.as_slice().chunk_by(|one, next| one.subject == next.subject);
    let entries = by_subject.map(|of_subject| subject_entry(of_subject, all)).collect_vec();
    format!("{title}: {}{}", entries.len(), entries.concat())
}

/// One subject, and the places in which it has a power. There must be at least one finding.
fn subject_entry(findings: &[&Finding], all: bool) -> String {
    let mut entry = format!("\n  {}", one_line(&findings[0].subject));

    let limit = if all { findings.len() } else { PLACES_SHOWN };
    for finding in findings.iter().take(limit) {
        let chain = finding.chain.iter().map(|link| one_line(link)).join("\n      ");
        entry += &format!("\n    {}: {chain}", one_line(&place(finding)));
    }
    if findings.len() > limit {
        entry += &format!("\n    and in {} more namespaces", findings.len() - limit);
    }
    entry
}

fn place(finding: &Finding) -> String {
    let mut place = match &finding.namespace {
        Some(namespace) => format!("in {namespace}"),
        None => "everywhere".to_owned(),
    };
    if !finding.names.is_empty() {
        place += &format!(", only {}", finding.names.join(", "));
    }
    place
}
