//! Where in a cluster someone has any right at all: for discovery, and for the list of their namespaces.

use itertools::Itertools;
use jiff::Timestamp;

use super::{
    directory::Actor,
    hierarchy::{PlaceId, ROOT},
    index::Effect,
    policy::Policy,
    site::{Cover, Extent, Naming, Scope, Site},
};
use crate::{
    ClusterRef, Request, Resource,
    catalogue::ActionSet,
    syntax::{Labels, Pattern, Principal},
};

impl Policy {
    /// Whether a deny refuses a cluster-scoped action on every object, and not just on some names.
    pub fn denies_every_name(&self, request: &Request, now: Timestamp) -> bool {
        let Resource::Kubernetes(resource) = request.resource else { return false };

        let actor = self.directory.actor(request.principal);
        let site = Site { cluster: resource.cluster, extent: Extent::ClusterScoped, name: Naming::Every };
        self.wholly_denied(&actor, &site, &[ROOT], now).contains(request.action)
    }

    /// The patterns of Kubernetes object names in the principal's allows, denies and limit. Two names that match the
    /// same ones get the same decisions.
    pub fn name_patterns(&self, principal: &Principal, now: Timestamp) -> Vec<&Pattern> {
        let actor = self.directory.actor(principal);
        let in_force = self.bindings_naming(&actor).filter(|binding| binding.terms.binds(&actor, now));
        let targets = in_force.flat_map(|binding| binding.terms.kubernetes_targets());
        let limiting_role = principal.limit().and_then(|limit| self.roles.get(&limit.role));
        let limiting_scopes =
            limiting_role.into_iter().flat_map(|role| &role.rules).filter_map(|rule| rule.resource.as_deref());
        let targets = targets.chain(limiting_scopes.flat_map(Scope::kubernetes));
        targets.filter_map(|target| target.name.as_ref()).unique().collect()
    }

    /// Whether the principal is allowed some action on some object of a namespace, which is given with its labels. An
    /// action does not count if a deny takes it from every object there.
    pub fn has_right_in_namespace(
        &self,
        principal: &Principal,
        cluster: ClusterRef,
        (namespace, labels): (&str, &Labels),
        now: Timestamp,
    ) -> bool {
        let actor = self.directory.actor(principal);
        if actor.locked {
            return false;
        }

        let site = Site { cluster, extent: Extent::Namespace(namespace, Some(labels)), name: Naming::Whichever };
        let places = self.hierarchy.covering(&site, Cover::All);

        let mut allowed = ActionSet::default();
        self.each_binding(&places, Effect::Allow, &actor, now, |terms| {
            allowed |= &terms.actions_at(&site, Cover::All, &self.classes);
        });
        if allowed.is_empty() {
            return false;
        }

        allowed -= &self.wholly_denied(&actor, &site, &places, now);
        !self.within_limit_at(principal, &site, allowed).is_empty()
    }

    /// Whether the principal could be allowed anything in a cluster.
    ///
    /// This is judged by the policy alone, so it holds before the principal's first namespace exists. Being eligible to
    /// request access counts: without discovery, kubectl could not even ask and be told how.
    pub fn has_right_in_cluster(&self, principal: &Principal, cluster: ClusterRef, now: Timestamp) -> bool {
        if self.is_locked(principal) {
            return false;
        }
        self.has_right_in_extent(principal, cluster, Extent::AllNamespaces, now)
            || self.has_right_in_extent(principal, cluster, Extent::ClusterScoped, now)
    }

    /// Whether an allow or an offer could give an action on some object of the extent, and no deny takes that action
    /// from all of them.
    fn has_right_in_extent(&self, principal: &Principal, cluster: ClusterRef, extent: Extent, now: Timestamp) -> bool {
        let actor = &*self.directory.actor(principal);
        let site = Site { cluster, extent, name: Naming::Whichever };
        let denied = self.wholly_denied(actor, &site, &[ROOT], now);

        for binding in self.bindings_naming(actor) {
            if binding.is_deny() || !binding.terms.binds(actor, now) || !self.hierarchy.reaches(binding.place, cluster)
            {
                continue;
            }
            let mut possible = binding.terms.possible_actions(&site, &self.classes);
            possible -= &denied;
            if !self.within_limit_at(principal, &site, possible).is_empty() {
                return true;
            }
        }
        false
    }

    /// The actions that denies at these places take from every object of a site. Unlike in a decision, a deny that only
    /// touches the site does not count.
    fn wholly_denied(&self, actor: &Actor, site: &Site, places: &[PlaceId], now: Timestamp) -> ActionSet {
        let site = Site { name: Naming::Every, ..*site };

        let mut denied = ActionSet::default();
        self.each_binding(places, Effect::Deny, actor, now, |terms| {
            denied |= &terms.actions_at(&site, Cover::All, &self.classes);
        });
        denied
    }
}
