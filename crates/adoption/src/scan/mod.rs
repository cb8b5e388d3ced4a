//! Who is as good as cluster-admin, who can read Secrets, and who can open a shell.
//!
//! `routes` lists the ways to come by each power, and each route has one or more needs: permissions that it takes.
//! `scanner` finds the routes that each subject's bindings complete. `chains` then follows the subjects who can act as
//! a ServiceAccount, since that account may be an admin.

mod chains;
mod finding;
mod need;
mod routes;
mod scanner;

pub use finding::{Finding, Power};

use self::{chains::admins_through_accounts, finding::SubjectFinding, scanner::Scanner};
use crate::{
    subjects::implicit_groups,
    survey::{HeldBinding, Survey},
};

/// Finds every power that each subject holds, sorted by power and then by subject.
pub fn scan(survey: &Survey) -> Vec<Finding> {
    let bindings = survey.bindings_by_subject();
    let scanner = Scanner::new(survey, bindings.values().flatten());

    let mut by_subject = Vec::new();
    for (subject, own) in &bindings {
        let groups = implicit_groups(subject);
        let shared: Vec<&HeldBinding> = groups.iter().filter_map(|group| bindings.get(group)).flatten().collect();
        for finding in scanner.findings(subject, own, &shared) {
            by_subject.push(SubjectFinding { subject, finding });
        }
    }
    let further_admins = admins_through_accounts(&by_subject);

    let mut findings: Vec<Finding> = by_subject.into_iter().map(|found| found.finding).collect();
    findings.extend(further_admins);
    findings.retain(|finding| finding.power != Power::BecomeAccount);
    findings.sort_by(|a, b| (a.power, &a.subject).cmp(&(b.power, &b.subject)));
    findings
}
