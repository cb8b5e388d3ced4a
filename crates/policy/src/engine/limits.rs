//! Narrowed tokens. A [`Limit`] is judged as one more allow would be, and a request must match both.
use super::{
    policy::Policy,
    role::Rule,
    site::{Cover, Extent, Site},
    terms::Terms,
};
use crate::{
    Request,
    catalogue::ActionSet,
    syntax::{Limit, Principal},
};

impl Policy {
    /// A limit as the terms of an allow, or `None` if its Role is missing or not Ready.
    pub(crate) fn terms_of_limit(&self, limit: &Limit) -> Option<Terms> {
        let role = self.roles.get(&limit.role).filter(|role| role.missing_scope.is_none())?;
        // The owner's bindings say where, so a custom Role needs no path or Scope of its own.
        let below_root = true;
        Some(Terms { narrowing: limit.place.clone(), ..Terms::allowing(role.clone(), below_root) })
    }

    /// Whether a limit's Role has the action of this name, wherever that may apply.
    pub fn limit_has(&self, limit: &Limit, action: &str) -> bool {
        let (Some(terms), Ok(action)) = (self.terms_of_limit(limit), self.catalogue.resolve(action, None)) else {
            return false;
        };
        terms.role.rules.iter().any(|rule| rule.allows.contains(action))
    }

    /// Whether the request's principal has no limit, or one that allows the request.
    pub(super) fn is_within_limit(&self, request: &Request) -> bool {
        let Some(limit) = request.principal.limit() else { return true };
        let (Some(terms), Some(view)) = (self.terms_of_limit(limit), self.allow_view(request)) else { return false };
        view.first_matching_rule(&terms, request.action).is_some()
    }

    /// Those of the actions that the principal's limit could allow on some object of a site.
    pub(super) fn within_limit_at(&self, principal: &Principal, site: &Site, actions: ActionSet) -> ActionSet {
        let Some(limit) = principal.limit() else { return actions };
        let Some(terms) = self.terms_of_limit(limit) else { return ActionSet::default() };
        let allowed = match site.extent {
            Extent::AllNamespaces => terms.possible_actions(site, &self.classes),
            Extent::ClusterScoped | Extent::Namespace(..) => terms.actions_at(site, Cover::All, &self.classes),
        };
        &actions & &allowed
    }

    /// Those of the actions that the principal's limit allows wherever they hold them, and so lets them hand on.
    pub(crate) fn within_limit_everywhere(&self, principal: &Principal, actions: ActionSet) -> ActionSet {
        let Some(limit) = principal.limit() else { return actions };
        let Some(terms) = self.terms_of_limit(limit).filter(|terms| !terms.is_narrowed()) else {
            return ActionSet::default();
        };
        let is_unscoped = |rule: &&Rule| rule.resource.is_none() && rule.target.is_none();
        let rules = terms.role.rules.iter().filter(is_unscoped).filter(|rule| rule.is_cluster_wide);
        &actions & &rules.map(|rule| &rule.allows).sum()
    }

    /// Whether the principal has no limit, or one that takes nothing from an admin.
    pub(super) fn may_be_admin(&self, principal: &Principal) -> bool {
        let Some(limit) = principal.limit() else { return true };
        self.terms_of_limit(limit).is_some_and(|terms| terms.role.is_admin && !terms.is_narrowed())
    }
}
