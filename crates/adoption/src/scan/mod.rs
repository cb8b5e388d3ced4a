//! Who is as good as cluster-admin, who can read Secrets, and who can open a shell.
//!
//! The policy crate lists the ways to come by each power, and each route has one or more needs: permissions that it takes.
//! `holdings` indexes a subject's bindings by the needs that they meet, `evidence` checks one route in one place, and
//! `scanner` does so for every route and place of a subject. `chains` then follows the subjects who can act as a user,
//! a group or a ServiceAccount, since that one may be an admin.

mod chains;
mod evidence;
mod finding;
mod holdings;
mod scanner;

use std::collections::BTreeMap;

pub use finding::{Finding, Power};
use keelward_policy::rbac::Subject;

use self::{chains::admins_through_others, finding::SubjectFinding, holdings::RoleMatches, scanner::Scanner};
use crate::survey::{HeldBinding, Survey};

/// Finds every power that each subject holds, sorted by power and then by subject.
pub fn scan(survey: &Survey) -> Vec<Finding> {
    let bindings = survey.bindings_by_subject();
    let stock_bindings = survey.assumed_bindings_by_subject();
    let matches = RoleMatches::new(bindings.values().chain(stock_bindings.values()).flatten());
    let scanner = Scanner::new(survey, &matches, bindings.iter().chain(&stock_bindings));

    let by_subject = findings_by_subject(&scanner, &bindings);
    let further_admins = admins_through_others(&by_subject, &findings_by_subject(&scanner, &stock_bindings));

    let mut findings: Vec<Finding> = by_subject.into_iter().map(|found| found.finding).collect();
    findings.extend(further_admins);
    findings.retain(|finding| !finding.power.is_step());
    findings.sort_by(|a, b| (a.power, &a.subject).cmp(&(b.power, &b.subject)));
    findings
}

fn findings_by_subject<'a>(
    scanner: &Scanner,
    bindings: &'a BTreeMap<Subject, Vec<HeldBinding>>,
) -> Vec<SubjectFinding<'a>> {
    let mut by_subject = Vec::new();
    for (subject, own) in bindings {
        for finding in scanner.findings(subject, own) {
            by_subject.push(SubjectFinding { subject, finding });
        }
    }
    by_subject
}
