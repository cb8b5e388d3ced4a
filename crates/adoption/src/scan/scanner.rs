//! Finding the routes that one subject's bindings complete.

use std::collections::{BTreeMap, BTreeSet, HashMap, btree_map::Entry};

use keelward_policy::{
    rbac::Subject,
    routes::{ROUTES, Route},
};

use super::{
    evidence::{Evidence, Place},
    finding::{Finding, Power},
    holdings::{Holdings, RoleMatches},
};
use crate::{
    subjects::{has_system_prefix, implicit_groups, is_implicit_group, is_system},
    survey::{HeldBinding, Survey},
};

/// Judges the subjects of one survey.
pub(super) struct Scanner<'a> {
    survey: &'a Survey,
    matches: &'a RoleMatches<'a>,
    /// What the groups hold that Kubernetes puts subjects in. They count for many subjects, so each is indexed once.
    implicit_groups: HashMap<&'a Subject, Holdings<'a>>,
}

/// A subject has at most one finding for each of these, and their findings come in this order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct FindingKey {
    power: Power,
    namespace: Option<String>,
    is_limited_to_names: bool,
}

/// The findings of one subject so far.
#[derive(Default)]
struct Findings {
    by_key: BTreeMap<FindingKey, Finding>,
    /// The powers to act as named subjects. They are not merged, so a chain shows the binding that names its admin.
    named_steps: Vec<Finding>,
}

impl<'a> Scanner<'a> {
    /// A scanner for these subjects, whose bindings must all have been given to `matches`.
    pub fn new(
        survey: &'a Survey,
        matches: &'a RoleMatches<'a>,
        subjects: impl Iterator<Item = (&'a Subject, &'a Vec<HeldBinding<'a>>)>,
    ) -> Self {
        let mut implicit_groups: HashMap<&Subject, Holdings> = HashMap::new();
        for (subject, bindings) in subjects {
            if is_implicit_group(subject) {
                implicit_groups.entry(subject).or_default().add(survey, matches, bindings);
            }
        }
        Self { survey, matches, implicit_groups }
    }

    /// The powers that the subject holds without acting as anyone else. `bindings` are those that name it.
    pub fn findings(&self, subject: &Subject, bindings: &[HeldBinding]) -> Vec<Finding> {
        let mut indexed = Holdings::default();
        let own = match self.implicit_groups.get(subject) {
            Some(holdings) => holdings,
            None => {
                indexed.add(self.survey, self.matches, bindings);
                &indexed
            }
        };
        let mut holders = vec![own];
        for group in implicit_groups(subject) {
            if let Some(holdings) = self.implicit_groups.get(&group) {
                holders.push(holdings);
            }
        }
        let system = is_component(subject, bindings);

        let mut found = Findings::default();
        for (route_index, route) in ROUTES.iter().enumerate() {
            for namespace in places(route_index, own, &holders[1..]) {
                if route.powers.iter().all(|&power| found.has_everywhere(power, route)) {
                    break;
                }
                let place = Place { survey: self.survey, namespace, holders: &holders };
                for evidence in own_evidence(route_index, &place) {
                    for &power in route.powers {
                        let holds_here = power != Power::ClusterAdmin || namespace.is_none();
                        if holds_here && !found.has_everywhere(power, route) {
                            found.add(Finding {
                                power,
                                subject: subject.to_string(),
                                system,
                                namespace: namespace.map(str::to_owned),
                                names: evidence.names.clone(),
                                direct: route.is_direct(),
                                chain: evidence.chain.clone(),
                            });
                        }
                    }
                }
            }
        }
        found.into_vec()
    }
}

impl Findings {
    /// A power that holds cluster-wide and on every name is not reported again, unless that finding is an escalation
    /// and this route is direct.
    fn has_everywhere(&self, power: Power, route: &Route) -> bool {
        let everywhere = FindingKey { power, namespace: None, is_limited_to_names: false };
        self.by_key.get(&everywhere).is_some_and(|finding| finding.direct || !route.is_direct())
    }

    /// Adds a finding. If there is one for that power and place, it keeps its chain and gains the names.
    fn add(&mut self, finding: Finding) {
        let is_limited_to_names = !finding.names.is_empty();
        if is_limited_to_names && finding.power.is_step() {
            self.named_steps.push(finding);
            return;
        }

        let key = FindingKey { power: finding.power, namespace: finding.namespace.clone(), is_limited_to_names };
        match self.by_key.entry(key) {
            Entry::Occupied(mut first) => first.get_mut().names.extend(finding.names),
            Entry::Vacant(vacant) => {
                vacant.insert(finding);
            }
        }
    }

    fn into_vec(self) -> Vec<Finding> {
        let mut findings: Vec<Finding> = self.by_key.into_values().chain(self.named_steps).collect();
        for finding in &mut findings {
            finding.names.sort();
            finding.names.dedup();
        }
        findings
    }
}

/// The places where a subject may have a route: cluster-wide first, and then each namespace in order.
fn places<'a>(route_index: usize, own: &Holdings<'a>, groups: &[&Holdings<'a>]) -> BTreeSet<Option<&'a str>> {
    let route = &ROUTES[route_index];
    let mut places = BTreeSet::from([None]);
    if !route.namespaced {
        return places;
    }
    places.extend(own.places());

    // A group's RoleBinding can complete what the subject's ClusterRoleBinding begins.
    if route.needs.len() > 1 && own.contributes_to(route_index, None) {
        for group in groups {
            places.extend(group.places());
        }
    }
    places
}

/// The evidence of a route that is to be reported for the first holder of a place. The other holders are the groups
/// that it is always in. Their bindings can complete a route, but what they have by themselves is reported for them
/// alone.
fn own_evidence(route_index: usize, place: &Place) -> Vec<Evidence> {
    if place.holders[0].contributes_to(route_index, place.namespace) {
        return place.evidence(route_index);
    }
    if ROUTES[route_index].needs.len() == 1 {
        return Vec::new();
    }

    // The subject's part may be a binding of another place, or its binding to the role that the route changes.
    let evidence = place.evidence(route_index);
    let groups_alone = Place { survey: place.survey, namespace: place.namespace, holders: &place.holders[1..] };
    if evidence.is_empty() || !groups_alone.evidence(route_index).is_empty() {
        return Vec::new();
    }
    evidence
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
