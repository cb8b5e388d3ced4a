//! Chains through ServiceAccounts. Whoever can act as an account that is as good as cluster-admin is so too, and may
//! in turn be an account that someone else can act as.

use std::collections::BTreeSet;

use itertools::Itertools;
use keelward_policy::rbac::Subject;

use super::finding::{Finding, Power, SubjectFinding};

/// The end of a chain that reaches `kube-system`, where the input shows no admin account.
const STOCK_ADMIN: &str =
    "such as ServiceAccount kube-system/clusterrole-aggregation-controller, which can add any rule to a ClusterRole";

/// A cluster-admin finding for each subject who is an admin only by acting as a ServiceAccount.
pub(super) fn admins_through_accounts(findings: &[SubjectFinding]) -> Vec<Finding> {
    let mut admins = Admins::default();

    // A chain ends at the first account that fits, so the direct admins, whose chains are the plainest, go first.
    let known = findings.iter().filter(|found| found.finding.power == Power::ClusterAdmin);
    for found in known.sorted_by_key(|found| !found.finding.direct) {
        admins.add(found);
    }

    let mut further_admins = Vec::new();
    loop {
        let next = admins.one_step_away(findings);
        if next.is_empty() {
            return further_admins;
        }
        for found in next {
            admins.add(&found);
            further_admins.push(found.finding);
        }
    }
}

/// The subjects known so far to be as good as cluster-admin.
#[derive(Default)]
struct Admins<'a> {
    subjects: BTreeSet<&'a Subject>,
    /// Those of them that are ServiceAccounts, in the order in which they were found.
    accounts: Vec<AdminAccount<'a>>,
}

/// A ServiceAccount that is as good as cluster-admin.
struct AdminAccount<'a> {
    namespace: &'a str,
    /// `None` stands for every account of the namespace, which a binding to their group makes admins.
    name: Option<&'a str>,
    /// Why it is an admin.
    finding: Finding,
}

impl<'a> Admins<'a> {
    fn add(&mut self, admin: &SubjectFinding<'a>) {
        self.subjects.insert(admin.subject);

        let (namespace, name) = match admin.subject {
            Subject::ServiceAccount(namespace, name) => (namespace.as_str(), Some(name.as_str())),
            Subject::Group(group) => match group.strip_prefix("system:serviceaccounts:") {
                Some(namespace) => (namespace, None),
                None => return,
            },
            Subject::User(_) => return,
        };
        self.accounts.push(AdminAccount { namespace, name, finding: admin.finding.clone() });
    }

    /// One finding for each subject who is not yet known to be an admin, and can act as an account that is.
    fn one_step_away(&self, findings: &[SubjectFinding<'a>]) -> Vec<SubjectFinding<'a>> {
        let mut next: Vec<SubjectFinding<'a>> = Vec::new();
        for found in findings {
            let subject = found.subject;
            let step = &found.finding;
            if step.power != Power::BecomeAccount || self.subjects.contains(subject) {
                continue;
            }
            // A subject's findings stand together, and the first that leads to an admin is enough.
            if next.last().is_some_and(|last| last.subject == subject) {
                continue;
            }
            let Some(rest) = self.rest_of_chain(step) else { continue };

            let mut finding =
                Finding { power: Power::ClusterAdmin, namespace: None, names: Vec::new(), ..step.clone() };
            finding.chain.extend(rest);
            next.push(SubjectFinding { subject, finding });
        }
        next
    }

    /// How the power to act as some ServiceAccounts leads on to cluster-admin, if it does.
    fn rest_of_chain(&self, step: &Finding) -> Option<Vec<String>> {
        if let Some(account) = self.accounts.iter().find(|account| account.is_reached_by(step)) {
            let mut rest = vec![format!("such as {}", account.finding.subject)];
            rest.extend_from_slice(&account.finding.chain);
            return Some(rest);
        }

        // A manifest does not show the controllers' accounts, which every cluster has.
        if step.names.is_empty() && holds_in(step, "kube-system") {
            return Some(vec![STOCK_ADMIN.to_owned()]);
        }
        None
    }
}

impl AdminAccount<'_> {
    fn is_reached_by(&self, step: &Finding) -> bool {
        let covers_name = match self.name {
            Some(name) => step.names.is_empty() || step.names.iter().any(|allowed| allowed == name),
            None => true,
        };
        covers_name && holds_in(step, self.namespace)
    }
}

fn holds_in(finding: &Finding, namespace: &str) -> bool {
    finding.namespace.as_deref().is_none_or(|only| only == namespace)
}
