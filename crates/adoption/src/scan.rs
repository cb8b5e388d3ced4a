//! Who is as good as cluster-admin, who can read Secrets, and who can open a shell.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use itertools::{Itertools, iproduct};
use keelward_policy::rbac::{Id, Subject};
use serde::Serialize;

use crate::{
    routes::{
        Met,
        Power::{self, BecomeAccount, ClusterAdmin},
        ROUTES,
    },
    survey::{Held, Survey, has_system_prefix, is_system, title},
};

#[derive(Debug, Clone, Serialize)]
pub struct Finding {
    pub power: Power,
    /// Such as `User ana` or `ServiceAccount ci/deployer`.
    pub subject: String,
    pub system: bool,
    /// `None` is everywhere.
    pub namespace: Option<String>,
    /// If there are any, it holds for these objects only.
    pub names: Vec<String>,
    /// Whether RBAC allows the very request.
    pub direct: bool,
    pub chain: Vec<String>,
}

const STOCK_ADMIN: &str =
    "such as ServiceAccount kube-system/clusterrole-aggregation-controller, which can add any rule to a ClusterRole";

struct Scanner<'a> {
    survey: &'a Survey,
    /// Thousands of bindings share a few roles. For each, what meets each need of each route.
    met: HashMap<&'a Id, Vec<Vec<Option<Met>>>>,
}

impl Scanner<'_> {
    fn link(&self, held: &Held, met: &Met) -> String {
        let parts = self.survey.aggregated.get(held.role).into_iter().flatten();
        let source = parts
            .into_iter()
            .find(|part| self.survey.rbac.roles[part].iter().any(|(permission, _)| *permission == met.permission));
        let source = source.map(|part| format!(" (aggregated from {part})")).unwrap_or_default();
        format!("{} > {}{source} > {}", title("RoleBinding", held.binding), title("Role", held.role), met.permission)
    }

    /// `own` is what names the subject. What it has through the groups that it is always in can complete a route.
    fn findings(&self, subject: &Subject, own: &[Held], shared: &[&Held]) -> Vec<Finding> {
        let by_namespace = own.iter().into_group_map_by(|held| held.binding.namespace.as_deref());
        let mut found: BTreeMap<_, Finding> = BTreeMap::new();
        for ((index, route), namespace) in
            iproduct!(ROUTES.iter().enumerate(), by_namespace.keys().copied().sorted().collect_vec())
        {
            let here = &by_namespace[&namespace];
            let helping = by_namespace
                .get(&None)
                .into_iter()
                .flatten()
                .chain(shared)
                .filter(|held| held.binding.namespace.is_none() || held.binding.namespace.as_deref() == namespace);
            let meet = |need: usize, held: &Held| self.met[held.role][index][need].clone();
            if (namespace.is_some() && !route.namespaced)
                || !iproduct!(0..route.needs.len(), here).any(|(need, held)| meet(need, held).is_some())
            {
                continue;
            }
            let each = (0..route.needs.len()).map(|need| {
                here.iter().chain(helping.clone()).filter_map(|held| Some((*held, meet(need, held)?))).collect_vec()
            });
            let each = each.collect_vec();
            let Some(best) = each
                .iter()
                .map(|ways| ways.iter().min_by_key(|(_, met)| !met.names.is_empty()))
                .collect::<Option<Vec<_>>>()
            else {
                continue;
            };
            let is_limited = !best[0].1.names.is_empty();
            let names = each[0]
                .iter()
                .flat_map(|(_, met)| met.names.clone())
                .filter(|_| is_limited)
                .sorted()
                .dedup()
                .collect_vec();
            let chain = best
                .iter()
                .map(|(held, met)| self.link(held, met))
                .chain((!route.how.is_empty()).then(|| route.how.into()))
                .collect_vec();
            for power in route.powers {
                // What holds cluster-wide, as plainly and for every name, says it all.
                if !found.get(&(*power, None, false)).is_some_and(|wide| wide.direct || !route.how.is_empty()) {
                    let (subject, system, direct) =
                        (subject.to_string(), is_component(subject, own), route.how.is_empty());
                    let finding = Finding {
                        power: *power,
                        subject,
                        system,
                        namespace: namespace.map(Into::into),
                        names: names.clone(),
                        direct,
                        chain: chain.clone(),
                    };
                    found.entry((*power, namespace, is_limited)).or_insert(finding);
                }
            }
        }
        found.into_values().collect()
    }
}

/// Anyone's add-on can live in `kube-system`, so an account there counts as Kubernetes' own only if its bindings do.
fn is_component(subject: &Subject, own: &[Held]) -> bool {
    match subject {
        Subject::ServiceAccount(namespace, _) if namespace == "kube-system" => {
            own.iter().all(|held| has_system_prefix(&held.binding.name))
        }
        _ => is_system(subject),
    }
}

pub fn scan(survey: &Survey) -> Vec<Finding> {
    let holdings = survey.holdings();
    let roles = holdings.values().flatten().unique_by(|held| held.role);
    let met = roles
        .map(|held| {
            (
                held.role,
                ROUTES.iter().map(|route| route.needs.iter().map(|need| need.met_by(held.rules)).collect()).collect(),
            )
        })
        .collect();
    let scanner = Scanner { survey, met };
    let mut findings = Vec::new();
    // The ServiceAccounts that are as good as cluster-admin, each after its namespace.
    let mut prizes = Vec::new();
    for (subject, own) in &holdings {
        let account = if let Subject::ServiceAccount(namespace, _) = subject { Some(namespace) } else { None };
        let groups = account
            .into_iter()
            .flat_map(|namespace| [format!("system:serviceaccounts:{namespace}"), "system:serviceaccounts".into()])
            .chain(["system:authenticated".into()]);
        let found = scanner.findings(
            subject,
            own,
            &groups.filter_map(|group| holdings.get(&Subject::Group(group))).flatten().collect_vec(),
        );
        findings.extend(found.into_iter().map(|finding| (subject, finding)));
    }
    let mut admins = BTreeSet::new();
    let mut fresh = findings
        .iter()
        .filter(|(_, finding)| finding.power == ClusterAdmin)
        .sorted_by_key(|(_, finding)| !finding.direct)
        .cloned()
        .collect_vec();
    loop {
        for (subject, finding) in fresh.drain(..) {
            admins.insert(subject);
            let home = match subject {
                Subject::ServiceAccount(namespace, _) => Some(namespace.as_str()),
                Subject::Group(group) => group.strip_prefix("system:serviceaccounts:"),
                Subject::User(_) => None,
            };
            prizes.extend(home.map(|home| (home, subject, finding)));
        }
        for (subject, step) in findings
            .iter()
            .filter(|(subject, finding)| finding.power == BecomeAccount && !admins.contains(subject))
            .unique_by(|(subject, step)| (subject, &step.namespace, &step.names))
        {
            let prize = prizes.iter().find(|(home, account, _)| {
                let is_named = match account {
                    Subject::ServiceAccount(_, name) => step.names.is_empty() || step.names.contains(name),
                    _ => true,
                };
                is_named && step.namespace.as_deref().is_none_or(|namespace| namespace == *home)
            });
            // A manifest does not show the controllers' accounts, which every cluster has.
            let reaches_controllers =
                step.names.is_empty() && step.namespace.as_deref().is_none_or(|namespace| namespace == "kube-system");
            let rest = match prize {
                Some((.., prize)) => [&[format!("such as {}", prize.subject)], &prize.chain[..]].concat(),
                None if reaches_controllers => vec![STOCK_ADMIN.into()],
                None => continue,
            };
            if fresh.last().is_none_or(|(last, _)| last != subject) {
                let chain = [&step.chain[..], &rest].concat();
                fresh.push((
                    subject,
                    Finding { power: ClusterAdmin, namespace: None, names: Vec::new(), chain, ..step.clone() },
                ));
            }
        }
        if fresh.is_empty() {
            break;
        }
        findings.extend(fresh.clone());
    }
    findings
        .into_iter()
        .map(|(_, finding)| finding)
        .filter(|finding| finding.power != BecomeAccount)
        .sorted_by(|a, b| (a.power, &a.subject).cmp(&(b.power, &b.subject)))
        .collect()
}
