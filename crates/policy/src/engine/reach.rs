//! Where in a cluster someone has any right at all: for discovery, and for the list of their namespaces.

use itertools::Itertools;
use jiff::Timestamp;

use super::{
    Policy,
    directory::Actor,
    hierarchy::ROOT,
    site::{Cover, Extent, Naming, Scope, Site},
};
use crate::{
    ClusterRef, Request, Resource,
    catalogue::ActionSet,
    syntax::{Labels, Pattern, Principal},
};

impl Policy {
    /// The actions that denies take from every object of a site.
    fn wholly_denied(&self, actor: &Actor, site: &Site, places: &[u32], now: Timestamp) -> ActionSet {
        let mut denied = ActionSet::default();
        let site = Site { name: Naming::Every, ..*site };
        self.each_binding(places, true, actor, now, |terms| {
            denied |= &terms.actions_at(&site, Cover::All, &self.classes)
        });
        denied
    }

    /// Whether a deny refuses a cluster-scoped action on every object, and not just on some names.
    pub fn denies_every_name(&self, request: &Request, now: Timestamp) -> bool {
        let Resource::Kubernetes(resource) = request.resource else { return false };
        let site = Site { cluster: resource.cluster, extent: Extent::ClusterScoped, name: Naming::Every };
        self.wholly_denied(&self.directory.actor(request.principal), &site, &[ROOT], now).contains(request.action)
    }

    /// The patterns of Kubernetes object names in the principal's allows and denies. Two names that match the same
    /// ones get the same decisions.
    pub fn name_patterns(&self, principal: &Principal, now: Timestamp) -> Vec<&Pattern> {
        let actor = self.directory.actor(principal);
        let terms = self.bindings_naming(&actor).map(|binding| &binding.terms).filter(|terms| terms.binds(&actor, now));
        let scopes = terms.flat_map(|terms| terms.role.rules.iter().flat_map(|rule| terms.scopes(rule)));
        scopes.flat_map(Scope::kubernetes).filter_map(|target| target.name.as_ref()).unique().collect()
    }

    pub fn has_right_in_namespace(
        &self,
        principal: &Principal,
        cluster: ClusterRef,
        (namespace, labels): (&str, &Labels),
        now: Timestamp,
    ) -> bool {
        let actor = self.directory.actor(principal);
        let site = Site { cluster, extent: Extent::Namespace(namespace, Some(labels)), name: Naming::Whichever };
        let places = self.hierarchy.covering(&site, Cover::All);
        let mut allowed = ActionSet::default();
        self.each_binding(&places, false, &actor, now, |terms| {
            allowed |= &terms.actions_at(&site, Cover::All, &self.classes)
        });
        !actor.locked
            && !allowed.is_empty()
            && !(&allowed - &self.wholly_denied(&actor, &site, &places, now)).is_empty()
    }

    /// Judged by the policy alone, so it holds before the principal's first namespace exists. Being eligible to
    /// request access counts: without discovery, kubectl could not even ask and be told how.
    pub fn has_right_in_cluster(&self, principal: &Principal, cluster: ClusterRef, now: Timestamp) -> bool {
        let actor = self.directory.actor(principal);
        let has_right = |extent| {
            let site = Site { cluster, extent, name: Naming::Whichever };
            let denied = self.wholly_denied(&actor, &site, &[ROOT], now);
            let allows =
                self.bindings_naming(&actor).filter(|binding| !binding.is_deny() && binding.terms.binds(&actor, now));
            let mut in_cluster = allows.filter(|binding| self.hierarchy.reaches(binding.place, cluster));
            in_cluster.any(|binding| !(&binding.terms.possible_actions(&site, &self.classes) - &denied).is_empty())
        };
        !actor.locked && (has_right(Extent::AllNamespaces) || has_right(Extent::ClusterScoped))
    }
}
