//! Chains through other subjects. Whoever can act as a user, a group or a ServiceAccount that is as good as
//! cluster-admin is so too, and may in turn be a subject that someone else can act as.
//!
//! A step is a finding that its subject can act as someone. The search goes backwards from the admins, and takes each
//! step out of an index when it reaches it, so no admin is compared with every subject.

use std::{
    collections::{BTreeMap, HashMap, HashSet, VecDeque},
    mem,
};

use itertools::Itertools;
use keelward_policy::rbac::Subject;

use super::finding::{Finding, Power, SubjectFinding};
use crate::subjects::{ALL_ACCOUNTS, namespace_of_accounts};

/// The end of a chain that reaches `kube-system`, where the input shows no admin account.
const STOCK_ADMIN: &str =
    "such as ServiceAccount kube-system/clusterrole-aggregation-controller, which can add any rule to a ClusterRole";

type Steps<'a> = Vec<&'a SubjectFinding<'a>>;

/// A cluster-admin finding for each subject who is an admin only by acting as another.
///
/// `stock` are the findings of the components that every cluster has and the input does not show. A chain may end at
/// one of them, but they are not reported.
pub(super) fn admins_through_others(findings: &[SubjectFinding], stock: &[SubjectFinding]) -> Vec<Finding> {
    let known = findings.iter().filter(|found| found.finding.power == Power::ClusterAdmin).collect_vec();
    let mut search = Search {
        steps: StepIndex::new(findings),
        admins: known.iter().map(|found| found.subject).collect(),
        unfollowed: VecDeque::new(),
    };

    // A chain ends at the first admin that fits, so the direct admins, whose chains are the plainest, go first.
    for admin in known.iter().sorted_by_key(|found| !found.finding.direct) {
        search.follow(admin.subject, &admin.finding.chain);
    }

    // A manifest does not show the controllers' accounts, which every cluster has.
    let to_any_controller = search.steps.take_for_account("kube-system", None);
    search.add_admins(to_any_controller, &[STOCK_ADMIN.to_owned()]);
    for SubjectFinding { subject, finding } in stock {
        if finding.power == Power::ClusterAdmin {
            search.follow(subject, &finding.chain);
        } else if finding.power == Power::BecomeAccount && finding.namespace.is_none() && finding.names.is_empty() {
            let mut chain = finding.chain.clone();
            chain.push(STOCK_ADMIN.to_owned());
            search.follow(subject, &chain);
        }
    }

    let mut further_admins = Vec::new();
    while let Some(admin) = search.unfollowed.pop_front() {
        search.follow(admin.subject, &admin.finding.chain);
        further_admins.push(admin.finding);
    }
    further_admins
}

/// A breadth-first search for admins.
struct Search<'a> {
    steps: StepIndex<'a>,
    /// The subjects known so far to be as good as cluster-admin.
    admins: HashSet<&'a Subject>,
    /// The admins that the search has found, and has yet to follow.
    unfollowed: VecDeque<SubjectFinding<'a>>,
}

impl<'a> Search<'a> {
    /// Finds those who can act as this subject, which is an admin by this chain.
    fn follow(&mut self, admin: &Subject, chain: &[String]) {
        let steps = self.steps.take_for(admin);
        let mut rest = vec![format!("such as {admin}")];
        rest.extend_from_slice(chain);
        self.add_admins(steps, &rest);
    }

    /// Records the subject of each step as an admin, by the step's chain and then `rest`, unless it is known to be one.
    fn add_admins(&mut self, steps: Steps<'a>, rest: &[String]) {
        for step in steps {
            if !self.admins.insert(step.subject) {
                continue;
            }
            let mut finding =
                Finding { power: Power::ClusterAdmin, namespace: None, names: Vec::new(), ..step.finding.clone() };
            finding.chain.extend_from_slice(rest);
            self.unfollowed.push_back(SubjectFinding { subject: step.subject, finding });
        }
    }
}

/// The steps that the search has not yet reached, by whom they lead to.
#[derive(Default)]
struct StepIndex<'a> {
    to_users_and_groups: HashMap<Subject, Steps<'a>>,
    /// By the accounts' namespace, and then by their name. In both, `None` stands for all.
    to_accounts: BTreeMap<Option<String>, BTreeMap<Option<String>, Steps<'a>>>,
}

impl<'a> StepIndex<'a> {
    fn new(findings: &'a [SubjectFinding<'a>]) -> Self {
        let mut index = Self::default();
        for step in findings {
            let names = &step.finding.names;
            match step.finding.power {
                Power::BecomeAccount => {
                    let by_name = index.to_accounts.entry(step.finding.namespace.clone()).or_default();
                    if names.is_empty() {
                        by_name.entry(None).or_default().push(step);
                    }
                    for name in names {
                        by_name.entry(Some(name.clone())).or_default().push(step);
                    }
                }
                // The name is taken as it is. Kubernetes checks a user called `system:serviceaccount:ci:runner` against
                // `serviceaccounts`, so a rule on `users` does not reach that account.
                Power::BecomeUser => {
                    for name in names {
                        index.to_users_and_groups.entry(Subject::User(name.clone())).or_default().push(step);
                    }
                }
                Power::BecomeGroup => {
                    for name in names {
                        index.to_users_and_groups.entry(Subject::Group(name.clone())).or_default().push(step);
                    }
                }
                Power::ClusterAdmin | Power::ReadSecrets | Power::Shell => {}
            }
        }
        index
    }

    /// Takes out the steps that lead to a subject. A step to a ServiceAccount also leads to the groups that it is in.
    fn take_for(&mut self, subject: &Subject) -> Steps<'a> {
        let mut steps = self.to_users_and_groups.remove(subject).unwrap_or_default();
        match subject {
            Subject::ServiceAccount(namespace, name) => {
                steps.extend(self.take_for_account(namespace, None));
                steps.extend(self.take_for_account(namespace, Some(name.as_str())));
            }
            Subject::Group(group) if group == ALL_ACCOUNTS => {
                for by_name in mem::take(&mut self.to_accounts).into_values() {
                    steps.extend(by_name.into_values().flatten());
                }
            }
            Subject::Group(group) => {
                if let Some(namespace) = namespace_of_accounts(group) {
                    for place in [None, Some(namespace.to_owned())] {
                        let by_name = self.to_accounts.remove(&place).unwrap_or_default();
                        steps.extend(by_name.into_values().flatten());
                    }
                }
            }
            Subject::User(_) => {}
        }
        steps
    }

    /// Takes out the steps that hold in a namespace and name this account, or with `None` those that name no account.
    fn take_for_account(&mut self, namespace: &str, name: Option<&str>) -> Steps<'a> {
        let name = name.map(str::to_owned);
        let mut steps = Vec::new();
        for place in [None, Some(namespace.to_owned())] {
            if let Some(by_name) = self.to_accounts.get_mut(&place) {
                steps.extend(by_name.remove(&name).unwrap_or_default());
            }
        }
        steps
    }
}
