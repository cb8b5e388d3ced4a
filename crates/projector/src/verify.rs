//! Asks the real API server what it would allow, and compares that with the engine.
//!
//! Asking about everything would take hours, so there are two sorts of question. The *survey* takes one of each
//! class of principal, action and place, where a class is those that the engine treats alike. The *leads* come from
//! reading every binding in the cluster, whoever wrote it, for what it would give our principals beyond the policy.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, TryStreamExt, stream};
use http::Method;
use itertools::{Itertools, iproduct};
use jiff::Timestamp;
use keelward_authority::{Cluster, Permit, State};
use keelward_fleet::{Failure, Link, call};
use keelward_policy::{
    Kubernetes, Request, Resource,
    catalogue::{ActionId, Class, Permission},
    rbac::{self, Namespaces, Rbac, Subject, is_open_to_all},
    syntax::{Principal, PrincipalKind},
};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::objects::{is_resource, list_all, to_rbac};

const EXAMPLES_PER_FINDING: usize = 3;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    /// How many SubjectAccessReviews were made.
    pub asked: usize,
    /// What the cluster allows and the policy refuses.
    pub beyond_policy: Vec<Finding>,
    /// How many of the survey's questions the policy allows and direct sign-in does not.
    pub gateway_only: usize,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Finding {
    /// The cluster's binding, or the authorizer's own words if it was not RBAC.
    pub binding: String,
    pub principal: Principal,
    pub examples: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Probe<'a> {
    who: &'a Principal,
    permission: Permission,
    namespace: Option<&'a str>,
    name: Option<String>,
}

impl Probe<'_> {
    /// The examples that an operator most needs to see come first.
    fn dullness(&self) -> usize {
        const TELLING: [(&str, &str); 4] =
            [("get", "secrets"), ("create", "pods/exec"), ("create", "clusterrolebindings"), ("create", "pods")];
        TELLING
            .iter()
            .position(|(verb, resource)| (*verb, *resource) == (&self.permission.verb, &self.permission.resource))
            .unwrap_or(TELLING.len())
    }
}

struct Inquiry<'a> {
    state: &'a State,
    cluster: &'a Cluster,
    namespaces: &'a Namespaces,
    prefix: &'a str,
    now: Timestamp,
}

pub async fn verify(
    state: &State,
    cluster: &Cluster,
    link: &Link,
    prefix: &str,
    _: &Permit,
) -> Result<Report, Failure> {
    let client = &link.connected().await?.client;
    let actual = to_rbac(&list_all(client).await?);
    let view = link.watched().await.ok_or_else(|| Failure::Unreachable("its namespaces cannot be listed".into()))?;
    let inquiry = Inquiry { state, cluster, namespaces: &view.labels, prefix, now: Timestamp::now() };
    let principals = state.policy.direct_principals();
    let with_strangers = [principals.clone(), inquiry.strangers(&principals, &actual)].concat();
    let probes: BTreeSet<_> = tokio::task::block_in_place(|| {
        inquiry.survey(&principals).into_iter().chain(inquiry.leads(&with_strangers, &actual)).collect()
    });

    let reviews: Vec<_> = probes.iter().map(|probe| inquiry.review(probe)).collect();
    let ask = |review| async move {
        call(client, Method::POST, "/apis/authorization.k8s.io/v1/subjectaccessreviews", &review)
            .await
            .map(|mut answer| answer["status"].take())
    };
    let answers: Vec<_> = stream::iter(reviews).map(ask).buffered(16).boxed().try_collect().await?;

    let mut report = Report { asked: probes.len(), ..Report::default() };
    let mut findings: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (probe, answer) in probes.iter().zip(answers) {
        match (answer["allowed"] == true, inquiry.policy_allows(probe)) {
            (false, true) => report.gateway_only += 1,
            (true, false) => {
                let subjects = inquiry.subjects(probe.who);
                let named = actual.allowing(&subjects, probe.namespace, &probe.permission, probe.name.as_deref());
                let named = named
                    .map(|id| format!("{}RoleBinding {id}", if id.namespace.is_none() { "Cluster" } else { "" }))
                    .collect_vec();
                let unnamed = named
                    .is_empty()
                    .then(|| answer["reason"].as_str().unwrap_or("an authorizer that gave no reason").to_owned());
                named
                    .into_iter()
                    .chain(unnamed)
                    .for_each(|binding| findings.entry((binding, probe.who)).or_default().push(probe));
            }
            _ => {}
        }
    }
    let findings = findings.into_iter().map(|((binding, who), probes)| {
        let examples = probes.iter().sorted_by_key(|probe| probe.dullness()).take(EXAMPLES_PER_FINDING).map(|probe| {
            let name = probe.name.as_ref().map(|name| format!(" named {name:?}")).unwrap_or_default();
            format!(
                "{}{name} {}",
                probe.permission,
                probe.namespace.map_or("cluster-wide".into(), |namespace| format!("in namespace {namespace}"))
            )
        });
        Finding { binding, principal: who.clone(), examples: examples.collect() }
    });
    Ok(Report { beyond_policy: findings.collect(), ..report })
}

impl<'a> Inquiry<'a> {
    fn subjects(&self, who: &Principal) -> Vec<Subject> {
        let mut subjects = self.state.policy.direct_subjects(who, self.prefix);
        subjects.push(Subject::Group("system:authenticated".into()));
        subjects
    }

    /// Those whom the cluster's bindings name and Keelward has yet to meet. A team stands for its future members.
    fn strangers(&self, known: &[Principal], actual: &Rbac) -> Vec<Principal> {
        let met: BTreeSet<_> = known.iter().flat_map(|who| self.subjects(who)).collect();
        let bound: BTreeSet<_> = actual.bindings.values().flat_map(|bound| &bound.subjects).collect();
        bound.into_iter().filter(|subject| !met.contains(subject)).filter_map(|subject| self.holder(subject)).collect()
    }

    /// Who would be this subject after signing in through Keelward, if anyone could.
    fn holder(&self, subject: &Subject) -> Option<Principal> {
        let id = match subject {
            Subject::User(name) => name.strip_prefix(self.prefix)?,
            Subject::Group(name) => name,
            Subject::ServiceAccount(..) => return None,
        };
        let who: Principal = id.parse().ok()?;
        let can_sign_in = match who.kind() {
            PrincipalKind::Person | PrincipalKind::Service | PrincipalKind::FirstAdmin => true,
            PrincipalKind::External { provider } => self.state.records.providers().any(|(name, _)| **name == *provider),
            PrincipalKind::Team(_) => matches!(subject, Subject::Group(_)),
            PrincipalKind::Automation { .. } => false,
        };
        (can_sign_in && self.subjects(&who).contains(subject)).then_some(who)
    }

    fn review(&self, probe: &Probe) -> serde_json::Value {
        let Permission { group, resource, verb } = &probe.permission;
        let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
        let groups = self.subjects(probe.who).into_iter().filter_map(|subject| match subject {
            Subject::Group(group) => Some(group),
            _ => None,
        });
        json!({"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "spec": {
            "user": format!("{}{}", self.prefix, probe.who),
            "groups": groups.collect_vec(),
            "resourceAttributes": {
                "group": group, "resource": resource, "subresource": subresource, "verb": verb,
                "namespace": probe.namespace, "name": probe.name,
            },
        }})
    }

    fn decides(&self, who: &Principal, action: ActionId, namespace: Option<&str>, name: Option<&str>) -> bool {
        let none = Default::default();
        let namespace_labels = Some(namespace.and_then(|namespace| self.namespaces.get(namespace)).unwrap_or(&none));
        let resource =
            Resource::Kubernetes(Kubernetes { cluster: self.cluster.id(), namespace, namespace_labels, name });
        self.state.policy.decide(&Request { principal: who, action, resource, target: None }, self.now).is_allowed()
    }

    fn policy_allows(&self, probe: &Probe) -> bool {
        let Permission { group, resource, verb } = &probe.permission;
        let action = self.state.policy.catalogue().for_request(group, resource, verb);
        action.is_some_and(|action| self.decides(probe.who, action, probe.namespace, probe.name.as_deref()))
    }

    /// Where a permission can be asked about: cluster-wide, and wherever it takes a namespace.
    fn probes(
        &self,
        who: &'a Principal,
        permission: &Permission,
        name: Option<&str>,
        within: Option<&'a str>,
    ) -> Vec<Probe<'a>> {
        let catalogue = self.state.policy.catalogue();
        let class = catalogue
            .for_request(&permission.group, &permission.resource, &permission.verb)
            .map(|action| catalogue[action].class);
        // The API server counts a Namespace object as inside itself.
        let on_namespace = permission.group.is_empty() && permission.resource.split('/').next() == Some("namespaces");
        let places = match (within, class) {
            (Some(_), Some(Class::ClusterScoped | Class::NamespaceChange)) if !on_namespace => vec![],
            (Some(namespace), _) => vec![Some(namespace)],
            // A deny in any namespace refuses the cluster-wide question too, except for a Namespace itself.
            (None, Some(Class::NamespaceChange)) => {
                self.namespaces.keys().map(|name| Some(name.as_str())).chain([None]).collect()
            }
            (None, _) => vec![None],
        };
        let probes = places.into_iter().map(|namespace| {
            let name = if on_namespace { namespace.or(name) } else { name };
            Probe { who, permission: permission.clone(), namespace, name: name.map(Into::into) }
        });
        probes.collect()
    }

    fn survey(&self, principals: &'a [Principal]) -> Vec<Probe<'a>> {
        let (policy, catalogue) = (&self.state.policy, self.state.policy.catalogue());
        let actions = policy.distinct_actions();
        let places = || self.namespaces.keys().map(|name| Some(name.as_str())).chain([None]);
        let mut probes = Vec::new();
        for who in policy.distinct_principals(principals, self.now) {
            let answers = |place: &Option<&str>| {
                (place.is_some(), actions.iter().map(|action| self.decides(who, *action, *place, None)).collect_vec())
            };
            for (place, action) in iproduct!(places().unique_by(answers).collect_vec(), &actions) {
                if place.is_none() || catalogue[*action].class.is_namespaced() {
                    let permission = catalogue[*action].carries[0].clone();
                    probes.push(Probe { who, permission, namespace: place, name: None });
                }
            }
        }
        probes
    }

    fn leads(&self, principals: &'a [Principal], actual: &'a Rbac) -> Vec<Probe<'a>> {
        let policy = &self.state.policy;
        let wanted = policy.project(
            rbac::Cluster {
                id: self.cluster.id(),
                namespaces: self.namespaces,
                user_prefix: self.prefix,
                ceiling: None,
            },
            self.now,
        );
        let known = crate::manifest::ceiling(policy.catalogue());
        let holders = principals
            .iter()
            .flat_map(|who| self.subjects(who).into_iter().map(move |subject| (subject, who)))
            .into_group_map();
        let mut probes = Vec::new();
        for (id, bound) in &actual.bindings {
            let role = bound.role_id(id);
            let Some(rules) = actual.roles.get(&role) else { continue };
            if wanted.bindings.get(id) == Some(bound)
                && wanted.roles.get(&role).is_some_and(|wanted| rules.is_subset(wanted))
            {
                continue;
            }
            let cells =
                rules.iter().filter(|(held, _)| is_resource(held) && !is_open_to_all(held)).flat_map(|(held, name)| {
                    known
                        .iter()
                        .filter(|permission| held.implies(permission))
                        .chain((!known.contains(held)).then_some(held))
                        .map(move |permission| (permission, name))
                });
            let cells = cells.collect_vec();
            for who in bound.subjects.iter().filter_map(|subject| holders.get(subject)).flatten().unique() {
                let all = cells.iter().flat_map(|(permission, name)| {
                    self.probes(who, permission, name.as_deref(), id.namespace.as_deref())
                });
                let beyond = all.filter(|probe| !self.policy_allows(probe));
                probes.extend(beyond.k_smallest_by_key(EXAMPLES_PER_FINDING, |probe| {
                    (probe.dullness(), !known.contains(&probe.permission))
                }));
            }
        }
        probes
    }
}
