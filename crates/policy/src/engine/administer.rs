//! Who is refused `k8s/cluster/administer`. It would beat any deny, so any deny in the cluster refuses it.

use jiff::Timestamp;

use super::{
    directory::Actor,
    index::Effect,
    policy::Policy,
    site::{Cover, Extent, Naming, Site},
    verdict::Match,
};
use crate::{Request, Resource};

impl Policy {
    /// Each deny on the actor that could refuse some action on some object of the request's cluster, even an object
    /// that does not exist yet. A binding may come more than once.
    pub(super) fn denies_in_cluster(&self, actor: &Actor, request: &Request, now: Timestamp) -> Vec<Match> {
        let Resource::Kubernetes(resource) = request.resource else { return Vec::new() };
        let mut in_namespaces = self.classes.namespaced.clone();
        in_namespaces |= &self.classes.namespace_change;
        let extents = [(Extent::ClusterScoped, &self.classes.cluster_scoped), (Extent::AllNamespaces, &in_namespaces)];

        let mut denies = Vec::new();
        for (extent, actions) in extents {
            let site = Site { cluster: resource.cluster, extent, name: Naming::Every };
            let places = self.hierarchy.covering(&site, Cover::Any);
            self.index.each_entry(&places, Effect::Deny, actor, |entry| {
                let terms = &self.terms[entry.terms as usize];
                let mut rules = terms.role.rules.iter();
                if let Some(rule) =
                    rules.position(|rule| rule.denies.intersects(actions) && terms.covers(rule, &site, Cover::Any))
                    && terms.binds(actor, now)
                {
                    denies.push(Match { binding: entry.binding, rule: rule as u32, subject: entry.subject });
                }
            });
        }
        denies
    }
}
