//! Finding the routes that one subject's bindings complete.

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;
use keelward_policy::rbac::{Id, Rules, Subject};

use super::{
    finding::{Finding, Power},
    need::MatchedRule,
    routes::{ROUTES, Route},
};
use crate::{
    subjects::{has_system_prefix, is_system},
    survey::{HeldBinding, Survey},
    titles::{binding_title, role_title},
};

/// How one role meets each need of one route, in the order of the route's needs.
type RouteMatches = Vec<Option<MatchedRule>>;

/// Judges the subjects of one survey.
pub(super) struct Scanner<'a> {
    survey: &'a Survey,
    /// For each bound role, its matches in the order of `ROUTES`. Thousands of bindings share a few roles, so each
    /// role is matched once.
    matches: HashMap<&'a Id, Vec<RouteMatches>>,
}

/// The bindings that count for a subject in one namespace, or cluster-wide.
struct Place<'a> {
    namespace: Option<&'a str>,
    /// The bindings of this very place that name the subject.
    own: Vec<&'a HeldBinding<'a>>,
    /// What else holds here: the subject's ClusterRoleBindings, and the bindings of the groups that it is always in.
    supporting: Vec<&'a HeldBinding<'a>>,
}

/// A binding, and the rule by which its role meets a need.
struct Link<'a> {
    held: &'a HeldBinding<'a>,
    rule: &'a MatchedRule,
}

/// What shows that a subject has a route.
struct Evidence {
    /// The only objects on which the route holds. If this is empty, it holds on all.
    names: Vec<String>,
    chain: Vec<String>,
}

/// A subject has at most one finding for each of these, and their findings come in this order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct FindingKey<'a> {
    power: Power,
    namespace: Option<&'a str>,
    is_limited_to_names: bool,
}

impl<'a> Scanner<'a> {
    /// Matches the role of each of these bindings against every route.
    pub fn new(survey: &'a Survey, bindings: impl Iterator<Item = &'a HeldBinding<'a>>) -> Self {
        let mut matches = HashMap::new();
        for held in bindings {
            matches.entry(held.role).or_insert_with(|| match_routes(held.rules));
        }
        Self { survey, matches }
    }

    /// The powers that the subject holds without acting as a ServiceAccount.
    ///
    /// `own` are the bindings that name the subject, and `shared` those of the groups that it is always in. A shared
    /// binding can complete a route, but what a group has by itself is reported for the group alone.
    pub fn findings(&self, subject: &Subject, own: &[HeldBinding], shared: &[&HeldBinding]) -> Vec<Finding> {
        let places = places(own, shared);
        let system = is_component(subject, own);

        let mut found: BTreeMap<FindingKey, Finding> = BTreeMap::new();
        for (route_index, route) in ROUTES.iter().enumerate() {
            for place in &places {
                let Some(evidence) = self.evidence(route_index, place) else { continue };
                let is_limited_to_names = !evidence.names.is_empty();

                for &power in route.powers {
                    if is_already_reported_everywhere(&found, power, route) {
                        continue;
                    }
                    let key = FindingKey { power, namespace: place.namespace, is_limited_to_names };
                    found.entry(key).or_insert_with(|| Finding {
                        power,
                        subject: subject.to_string(),
                        system,
                        namespace: place.namespace.map(str::to_owned),
                        names: evidence.names.clone(),
                        direct: route.is_direct(),
                        chain: evidence.chain.clone(),
                    });
                }
            }
        }
        found.into_values().collect()
    }

    /// How the bindings of a place meet every need of a route, if they do.
    fn evidence(&self, route_index: usize, place: &Place) -> Option<Evidence> {
        let route = &ROUTES[route_index];
        if place.namespace.is_some() && !route.namespaced {
            return None;
        }
        // A route that the supporting bindings give by themselves is reported cluster-wide, or for the group.
        let own_binding_contributes =
            place.own.iter().any(|held| self.route_matches(held, route_index).iter().any(Option::is_some));
        if !own_binding_contributes {
            return None;
        }

        let mut names = Vec::new();
        let mut chain = Vec::new();
        for need_index in 0..route.needs.len() {
            let links = self.links(route_index, need_index, place);
            let unlimited = links.iter().find(|link| link.rule.names.is_empty());
            let best = unlimited.or(links.first())?;
            chain.push(self.describe(best));

            if need_index == 0 && unlimited.is_none() {
                names = links.iter().flat_map(|link| link.rule.names.iter().cloned()).sorted().dedup().collect();
            }
        }
        if let Some(escalation) = route.escalation {
            chain.push(escalation.to_owned());
        }
        Some(Evidence { names, chain })
    }

    /// Every binding of a place that meets one need, the subject's own first.
    fn links<'s>(&'s self, route_index: usize, need_index: usize, place: &Place<'s>) -> Vec<Link<'s>> {
        let mut links = Vec::new();
        for &held in place.own.iter().chain(&place.supporting) {
            if let Some(rule) = &self.route_matches(held, route_index)[need_index] {
                links.push(Link { held, rule });
            }
        }
        links
    }

    fn route_matches(&self, held: &HeldBinding, route_index: usize) -> &[Option<MatchedRule>] {
        &self.matches[held.role][route_index]
    }

    /// For example `RoleBinding pay/auditors > ClusterRole read-all (aggregated from get-anything) > get *`.
    fn describe(&self, link: &Link) -> String {
        let binding = binding_title(link.held.binding);
        let role = role_title(link.held.role);
        let permission = &link.rule.permission;
        match self.aggregated_from(link) {
            Some(part) => format!("{binding} > {role} (aggregated from {part}) > {permission}"),
            None => format!("{binding} > {role} > {permission}"),
        }
    }

    /// If the link's role is aggregated, the first of its parts that has the link's permission.
    fn aggregated_from(&self, link: &Link) -> Option<&Id> {
        let parts = self.survey.aggregated.get(link.held.role)?;
        parts.iter().find(|&part| {
            let rules = &self.survey.rbac.roles[part];
            rules.iter().any(|(permission, _)| *permission == link.rule.permission)
        })
    }
}

fn match_routes(rules: &Rules) -> Vec<RouteMatches> {
    ROUTES.iter().map(|route| route.needs.iter().map(|need| need.met_by(rules)).collect()).collect()
}

/// The places where the subject has a binding of its own: cluster-wide first, and then each namespace in order.
fn places<'a>(own: &'a [HeldBinding<'a>], shared: &[&'a HeldBinding<'a>]) -> Vec<Place<'a>> {
    let mut by_namespace: BTreeMap<Option<&str>, Vec<&HeldBinding>> = BTreeMap::new();
    for held in own {
        by_namespace.entry(held.namespace()).or_default().push(held);
    }
    let cluster_wide = by_namespace.get(&None).cloned().unwrap_or_default();

    let mut places = Vec::new();
    for (namespace, own) in by_namespace {
        let mut supporting = cluster_wide.clone();
        for &held in shared {
            if held.namespace().is_none() || held.namespace() == namespace {
                supporting.push(held);
            }
        }
        places.push(Place { namespace, own, supporting });
    }
    places
}

/// A power that holds cluster-wide and on every name is not reported again, unless that finding is an escalation and
/// this route is direct.
fn is_already_reported_everywhere(found: &BTreeMap<FindingKey, Finding>, power: Power, route: &Route) -> bool {
    let everywhere = FindingKey { power, namespace: None, is_limited_to_names: false };
    found.get(&everywhere).is_some_and(|finding| finding.direct || !route.is_direct())
}

/// Anyone's add-on can live in `kube-system`, so an account there counts as Kubernetes' own only if its bindings do.
fn is_component(subject: &Subject, own: &[HeldBinding]) -> bool {
    match subject {
        Subject::ServiceAccount(namespace, _) if namespace == "kube-system" => {
            own.iter().all(|held| has_system_prefix(&held.binding.name))
        }
        _ => is_system(subject),
    }
}
