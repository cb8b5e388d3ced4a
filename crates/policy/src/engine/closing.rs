//! Denies with `closeIndirectRoutes`. A node, a ServiceAccount or a webhook can lead to a Secret from any namespace, so
//! such a deny has its say in the whole of each cluster in which it hides one.

use jiff::Timestamp;

use super::{
    binding::Binding,
    directory::Actor,
    policy::Policy,
    site::{Cover, Extent, Naming, Site},
    verdict::Match,
};
use crate::{ClusterRef, Request, Resource};

impl Policy {
    /// The position of the first rule by which a deny could hide a Secret in a cluster, if it closes routes.
    pub(crate) fn closing_rule(&self, deny: &Binding, cluster: ClusterRef) -> Option<usize> {
        if !deny.terms.closes_routes || !self.hierarchy.reaches(deny.place, cluster) {
            return None;
        }
        let site = Site { cluster, extent: Extent::AllNamespaces, name: Naming::Every };
        let mut rules = deny.terms.role.rules.iter();
        rules
            .position(|rule| rule.denies.intersects(&self.classes.reveal) && deny.terms.covers(rule, &site, Cover::Any))
    }

    /// Each deny that closes routes to the actor in a cluster, once, in the order of their keys.
    pub(crate) fn closing_denies(&self, actor: &Actor, cluster: ClusterRef, now: Timestamp) -> Vec<Match> {
        let mut denies = Vec::new();
        for &subject in &actor.subjects {
            for binding in self.index.naming(subject) {
                let deny = &self.bindings[binding as usize];
                if let Some(rule) = self.closing_rule(deny, cluster)
                    && deny.terms.binds(actor, now)
                {
                    denies.push(Match { binding, rule: rule as u32, subject });
                }
            }
        }
        denies.sort_unstable();
        denies.dedup_by_key(|found| found.binding);
        denies
    }

    /// Those of them that refuse a request outright, because its action is a route that no admission policy can judge.
    pub(super) fn denies_of_route(&self, actor: &Actor, request: &Request, now: Timestamp) -> Vec<Match> {
        match request.resource {
            Resource::Kubernetes(resource) if self.classes.closed_outright.contains(request.action) => {
                self.closing_denies(actor, resource.cluster, now)
            }
            _ => Vec::new(),
        }
    }
}
