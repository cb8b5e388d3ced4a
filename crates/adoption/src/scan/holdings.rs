//! One subject's bindings, indexed by the needs that they meet and by the roles that they give.
//!
//! A place is a namespace, or `None` for the whole cluster.

use std::collections::{BTreeMap, HashMap};

use keelward_policy::{
    rbac::{Id, Rules},
    routes::{MatchedRule, Need, ROUTES, Scope},
};

use crate::survey::{HeldBinding, Survey};

/// One need of one route, by their positions in `ROUTES`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct NeedId {
    route_index: usize,
    need_index: usize,
}

impl NeedId {
    /// The needs of one route, in order.
    pub fn of_route(route_index: usize) -> impl Iterator<Item = Self> {
        (0..ROUTES[route_index].needs.len()).map(move |need_index| Self { route_index, need_index })
    }

    /// The need itself.
    pub fn need(self) -> &'static Need {
        &ROUTES[self.route_index].needs[self.need_index]
    }
}

/// The needs that each bound role meets. Thousands of bindings share a few roles, so each role is matched once.
pub(super) struct RoleMatches<'a> {
    by_role: HashMap<&'a Id, Vec<(NeedId, MatchedRule)>>,
}

impl<'a> RoleMatches<'a> {
    /// Matches the role of each of these bindings against every route.
    pub fn new(bindings: impl Iterator<Item = &'a HeldBinding<'a>>) -> Self {
        let mut by_role = HashMap::new();
        for held in bindings {
            by_role.entry(held.role).or_insert_with(|| needs_met_by(held.rules));
        }
        Self { by_role }
    }
}

fn needs_met_by(rules: &Rules) -> Vec<(NeedId, MatchedRule)> {
    let mut met = Vec::new();
    for id in (0..ROUTES.len()).flat_map(NeedId::of_route) {
        if let Some(rule) = id.need().met_by(rules) {
            met.push((id, rule));
        }
    }
    met
}

/// A binding, and the rule by which its role meets a need.
#[derive(Clone, Copy)]
pub(super) struct Link<'a> {
    pub held: &'a HeldBinding<'a>,
    pub rule: &'a MatchedRule,
}

/// What the bindings that name one subject give it.
#[derive(Default)]
pub(super) struct Holdings<'a> {
    /// For each need, the bindings of each place that meet it.
    links: HashMap<NeedId, BTreeMap<Option<&'a str>, Vec<Link<'a>>>>,
    /// The roles that are bound in each place.
    roles: BTreeMap<Option<&'a str>, BoundRoles<'a>>,
}

/// The roles that one subject is bound to in one place.
#[derive(Default)]
struct BoundRoles<'a> {
    /// The first binding to each role.
    by_role: HashMap<&'a Id, &'a HeldBinding<'a>>,
    /// The first binding to an aggregated role.
    aggregated: Option<&'a HeldBinding<'a>>,
}

impl<'a> Holdings<'a> {
    /// Adds bindings, each of which must have been given to `matches`.
    pub fn add(&mut self, survey: &Survey, matches: &'a RoleMatches<'a>, bindings: &'a [HeldBinding<'a>]) {
        for held in bindings {
            let place = held.namespace();
            for (id, rule) in &matches.by_role[held.role] {
                if place.is_none() || id.need().scope != Scope::ClusterWide {
                    self.links.entry(*id).or_default().entry(place).or_default().push(Link { held, rule });
                }
            }

            let roles = self.roles.entry(place).or_default();
            roles.by_role.entry(held.role).or_insert(held);
            if roles.aggregated.is_none() && survey.aggregated.contains_key(held.role) {
                roles.aggregated = Some(held);
            }
        }
    }

    /// The places that have a binding.
    pub fn places(&self) -> impl Iterator<Item = Option<&'a str>> {
        self.roles.keys().copied()
    }

    /// The bindings of this very place that meet a need.
    pub fn links(&self, need: NeedId, place: Option<&'a str>) -> &[Link<'a>] {
        match self.links.get(&need).and_then(|by_place| by_place.get(&place)) {
            Some(links) => links.as_slice(),
            None => &[],
        }
    }

    /// The first binding of any place that meets a need.
    pub fn link_anywhere(&self, need: NeedId) -> Option<Link<'a>> {
        self.links.get(&need)?.values().flatten().next().copied()
    }

    /// Whether a binding of this very place meets any need of a route.
    pub fn contributes_to(&self, route_index: usize, place: Option<&'a str>) -> bool {
        NeedId::of_route(route_index).any(|need| !self.links(need, place).is_empty())
    }

    /// A binding of this very place to the role.
    pub fn binding_to(&self, role: &Id, place: Option<&'a str>) -> Option<&'a HeldBinding<'a>> {
        self.roles.get(&place)?.by_role.get(role).copied()
    }

    /// A binding of this very place to an aggregated role.
    pub fn binding_to_aggregated_role(&self, place: Option<&'a str>) -> Option<&'a HeldBinding<'a>> {
        self.roles.get(&place)?.aggregated
    }
}
