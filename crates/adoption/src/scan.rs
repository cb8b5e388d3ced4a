//! Who is as good as cluster-admin, who can read Secrets, and who can open a shell.
//!
//! Each of those powers has several routes. A direct one is the very request. The others are the escalations that
//! Kubernetes lists in its good practices for RBAC.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use itertools::{Itertools, iproduct};
use keelward_policy::{
    catalogue::{Permission, RBAC_GROUP},
    rbac::{Id, Rules, Subject},
};
use serde::Serialize;

use crate::survey::{Held, Survey, is_system, title};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Power {
    ClusterAdmin,
    ReadSecrets,
    Shell,
    /// Acting as a namespace's ServiceAccounts. It is reported only where that leads to cluster-admin.
    #[serde(skip)]
    BecomeAccount,
}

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

/// Any of these verbs on any of these resources, in any of these groups.
struct Need(&'static str, &'static str, &'static str);

struct Route {
    powers: &'static [Power],
    /// Empty for a direct route.
    how: &'static str,
    /// A RoleBinding will do, and then it holds in that namespace.
    namespaced: bool,
    needs: &'static [Need],
}

const fn route(powers: &'static [Power], namespaced: bool, needs: &'static [Need], how: &'static str) -> Route {
    Route { powers, how, namespaced, needs }
}

use Power::{BecomeAccount, ClusterAdmin, ReadSecrets, Shell};
const ALL: &[Power] = &[ClusterAdmin, ReadSecrets, Shell];
const INSIDE: &[Power] = &[ReadSecrets, Shell, BecomeAccount];
const WRITE: &str = "create update patch";
const CERTIFICATES: &str = "certificates.k8s.io";
const EXEC: Need = Need("create get", "pods/exec pods/attach", "");

/// The plainest first: a subject is reported by the first that it has.
const ROUTES: &[Route] = &[
    route(&[ClusterAdmin], false, &[Need("*", "*", "*")], ""),
    route(&[ReadSecrets], true, &[Need("get list watch", "secrets", "")], ""),
    route(&[Shell], true, &[EXEC], ""),
    route(ALL, false, &[Need("impersonate", "users", "")], "can act as any user"),
    route(
        ALL,
        false,
        &[Need("escalate", "clusterroles", RBAC_GROUP), Need("update patch", "clusterroles", RBAC_GROUP)],
        "can add any rule to their own role",
    ),
    route(
        ALL,
        false,
        &[Need("bind", "clusterroles", RBAC_GROUP), Need(WRITE, "clusterrolebindings", RBAC_GROUP)],
        "can bind cluster-admin to themselves",
    ),
    route(
        ALL,
        false,
        &[
            Need("create", "certificatesigningrequests", CERTIFICATES),
            Need("update patch", "certificatesigningrequests/approval", CERTIFICATES),
            Need("approve", "signers", CERTIFICATES),
        ],
        "can issue themselves a client certificate for any user",
    ),
    route(
        ALL,
        false,
        &[Need(WRITE, "mutatingwebhookconfigurations mutatingadmissionpolicies", "admissionregistration.k8s.io")],
        "can rewrite every object that the cluster admits",
    ),
    route(ALL, false, &[Need("get create", "nodes/proxy", "")], "can run commands in every pod, through the kubelet"),
    route(
        &[ReadSecrets],
        false,
        &[Need(WRITE, "validatingwebhookconfigurations", "admissionregistration.k8s.io")],
        "can have every Secret that is written sent to them",
    ),
    route(
        &[ReadSecrets, BecomeAccount],
        true,
        &[Need("create", "pods", "")],
        "can run a pod that mounts any Secret, as any ServiceAccount",
    ),
    route(
        &[ReadSecrets, BecomeAccount],
        true,
        &[Need(
            WRITE,
            "deployments statefulsets daemonsets replicasets replicationcontrollers jobs cronjobs",
            "apps batch ",
        )],
        "can run a workload that mounts any Secret, as any ServiceAccount",
    ),
    route(
        &[ReadSecrets],
        true,
        &[Need("patch deletecollection", "secrets", "")],
        "gets a Secret's value back in the answer",
    ),
    route(&[ReadSecrets, BecomeAccount], true, &[EXEC], "can read what running pods have mounted"),
    route(
        INSIDE,
        true,
        &[Need("update patch", "pods/ephemeralcontainers", "")],
        "can add a container to a running pod",
    ),
    route(
        INSIDE,
        true,
        &[Need("escalate", "roles", RBAC_GROUP), Need(WRITE, "roles", RBAC_GROUP)],
        "can add any rule to a role",
    ),
    route(
        INSIDE,
        true,
        &[Need("bind", "clusterroles", RBAC_GROUP), Need(WRITE, "rolebindings", RBAC_GROUP)],
        "can bind any ClusterRole to themselves",
    ),
    route(
        &[BecomeAccount],
        true,
        &[Need("create", "serviceaccounts/token", "")],
        "can make a token for any ServiceAccount",
    ),
    route(&[BecomeAccount], true, &[Need("impersonate", "serviceaccounts", "")], "can act as any ServiceAccount"),
    route(
        &[BecomeAccount],
        true,
        &[Need("create", "secrets", ""), Need("get list watch", "secrets", "")],
        "can have a ServiceAccount's token put into a Secret",
    ),
    route(
        &[ReadSecrets],
        false,
        &[Need("create", "persistentvolumes", ""), Need("create", "persistentvolumeclaims", "")],
        "can hand a node's files to a pod, by a hostPath volume",
    ),
];

/// How a role meets a need: the rule, and the names that it is limited to.
#[derive(Clone)]
struct Met {
    permission: Permission,
    names: Vec<String>,
}

impl Need {
    fn met_by(&self, rules: &Rules) -> Option<Met> {
        let wanted = iproduct!(self.0.split(' '), self.1.split(' '), self.2.split(' '))
            .map(|(verb, resource, group)| Permission::new(group, resource, verb));
        // A create carries no name, unless it is of a subresource.
        let counts = |wanted: &Permission, name: &Option<String>| {
            name.is_none() || wanted.resource.contains('/') || !["create", "deletecollection"].contains(&&*wanted.verb)
        };
        let cells = wanted
            .flat_map(|wanted| rules.iter().filter(move |(held, name)| held.implies(&wanted) && counts(&wanted, name)))
            .collect_vec();
        let (permission, name) = cells.iter().min_by_key(|(_, name)| name.is_some())?;
        let names =
            cells.iter().filter_map(|(_, only)| only.clone()).filter(|_| name.is_some()).sorted().dedup().collect();
        Some(Met { permission: permission.clone(), names })
    }
}

/// Some names are as good as any.
fn is_enough(met: &Met) -> bool {
    met.names.is_empty()
        || met
            .names
            .iter()
            .any(|name| matches!(&**name, "cluster-admin" | "kubernetes.io/kube-apiserver-client" | "kubernetes.io/*"))
}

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
            let meet = |need: usize, held: &Held| {
                self.met[held.role][index][need]
                    .clone()
                    .filter(|met| route.how.is_empty() && index > 0 || is_enough(met))
            };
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
            let is_limited = route.how.is_empty() && !best[0].1.names.is_empty();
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
                    let (subject, system, direct) = (subject.to_string(), is_system(subject), route.how.is_empty());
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
    // For each namespace, a ServiceAccount there that is as good as cluster-admin, and how.
    let mut prizes = BTreeMap::new();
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
    while !fresh.is_empty() {
        for (subject, finding) in fresh.drain(..) {
            admins.insert(subject);
            let home = match subject {
                Subject::ServiceAccount(namespace, _) => Some(namespace.as_str()),
                Subject::Group(group) => group.strip_prefix("system:serviceaccounts:"),
                Subject::User(_) => None,
            };
            home.into_iter().for_each(|home| _ = prizes.entry(home).or_insert(finding.clone()));
        }
        for (subject, step) in findings
            .iter()
            .filter(|(subject, finding)| finding.power == BecomeAccount && !admins.contains(subject))
            .unique_by(|(subject, step)| (subject, &step.namespace))
        {
            let prize = step.namespace.as_deref().map_or(prizes.values().next(), |namespace| prizes.get(namespace));
            if let Some(prize) = prize.filter(|_| fresh.last().is_none_or(|(last, _)| last != subject)) {
                let chain = [&step.chain[..], &[format!("such as {}", prize.subject)], &prize.chain].concat();
                fresh.push((subject, Finding { power: ClusterAdmin, namespace: None, chain, ..step.clone() }));
            }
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
