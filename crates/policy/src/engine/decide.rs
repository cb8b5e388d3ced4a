//! The decision: a request is allowed if some allowing binding matches it and no denying binding does.

use jiff::Timestamp;

use super::{
    directory::Actor,
    hierarchy::ROOT,
    index::Effect,
    policy::Policy,
    verdict::{Match, Verdict},
    view::View,
};
use crate::{Request, Resource, catalogue::ActionId, syntax::Principal};

impl Policy {
    /// Decides a request. It is allowed when all of these hold:
    ///
    /// 1. The principal is not locked.
    /// 2. An allowing binding or an active grant matches it.
    /// 3. No denying binding matches it. An admin is spared this test for actions on RoleBindings. For
    ///    `k8s/cluster/administer`, any deny that could apply in the cluster counts. So does one with
    ///    `closeIndirectRoutes`, for the actions that it closes outright.
    /// 4. If it has a target, the principal may also `read` that target.
    /// 5. If the principal is [limited](Principal::limited_to), the limit allows it too.
    ///
    /// This takes no lock, and allocates nothing for a principal whom the policy knows and a request with no target.
    pub fn decide(&self, request: &Request, now: Timestamp) -> Verdict {
        self.decide_for(&self.directory.actor(request.principal), request, now)
    }

    /// Decides a request as if `actor` had made it. Of the request's own principal, only the limit is read.
    pub(crate) fn decide_for(&self, actor: &Actor, request: &Request, now: Timestamp) -> Verdict {
        if actor.locked {
            return Verdict::Locked;
        }
        let Some(allow_view) = self.allow_view(request) else {
            return Verdict::NotGranted;
        };

        let deny = if request.action == self.catalogue.administer() {
            self.denies_in_cluster(actor, request, now).into_iter().min()
        } else if self.denies_share_allow_view(request) {
            self.first_match(&allow_view, Effect::Deny, actor, request.action, now)
        } else {
            self.deny_views(request).find_map(|view| self.first_match(&view, Effect::Deny, actor, request.action, now))
        };
        if let Some(deny) = deny.or_else(|| self.denies_of_route(actor, request, now).first().copied())
            && !self.ignores_denies(actor, request.action, now)
        {
            return Verdict::Denied(deny);
        }

        let Some(allow) = self.first_match(&allow_view, Effect::Allow, actor, request.action, now) else {
            return Verdict::NotGranted;
        };
        if !self.is_within_limit(request) {
            return Verdict::NotGranted;
        }
        if !self.may_read_target(actor, request, now) {
            return Verdict::TargetUnreadable;
        }
        Verdict::Allowed(allow)
    }

    /// Every allow that matches the request. Denies and locks are not looked at, so this is not a decision.
    pub fn matching_allows(&self, request: &Request, now: Timestamp) -> Vec<Match> {
        self.matching_allows_for(&self.directory.actor(request.principal), request, now)
    }

    pub(super) fn matching_allows_for(&self, actor: &Actor, request: &Request, now: Timestamp) -> Vec<Match> {
        let mut allows = Vec::new();
        if let Some(view) = self.allow_view(request)
            && self.is_within_limit(request)
        {
            self.each_match(&view, Effect::Allow, actor, request.action, now, |found| allows.push(found));
        }
        allows
    }

    /// When the last of the allows that match the request expires. It is `None` if one of them never does, or if there
    /// are none.
    pub fn allowed_until(&self, request: &Request, now: Timestamp) -> Option<Timestamp> {
        let ends = self.matching_allows(request, now).into_iter().map(|allow| self.binding(allow).expires());
        ends.collect::<Option<Vec<Timestamp>>>()?.into_iter().max()
    }

    /// Whether the principal holds the built-in `admin` at `/` with no constraint, and is not locked.
    pub fn is_admin(&self, principal: &Principal, now: Timestamp) -> bool {
        self.acts_as_admin(&self.directory.actor(principal), now) && self.may_be_admin(principal)
    }

    fn acts_as_admin(&self, actor: &Actor, now: Timestamp) -> bool {
        let mut holds_admin = false;
        self.each_binding(&[ROOT], Effect::Allow, actor, now, |terms| holds_admin |= terms.makes_admin());
        holds_admin && !actor.locked
    }

    /// Denies do not stop an admin from acting on RoleBindings, so that a deny can always be removed.
    pub(super) fn ignores_denies(&self, actor: &Actor, action: ActionId, now: Timestamp) -> bool {
        self.classes.on_bindings.contains(action) && self.acts_as_admin(actor, now)
    }

    /// Of the bindings that match, the one that comes first in `Policy::bindings`. The verdict thus names the same
    /// binding in whatever order the index gives them, and prefers a standing binding to a grant.
    fn first_match(
        &self,
        view: &View,
        effect: Effect,
        actor: &Actor,
        action: ActionId,
        now: Timestamp,
    ) -> Option<Match> {
        let mut first: Option<Match> = None;
        self.each_match(view, effect, actor, action, now, |found| {
            if first.is_none_or(|so_far| found < so_far) {
                first = Some(found);
            }
        });
        first
    }

    /// Whether the actor may `read` the request's target. A request with no target passes.
    fn may_read_target(&self, actor: &Actor, request: &Request, now: Timestamp) -> bool {
        let Some(target) = request.target else { return true };
        let Ok(read) = self.catalogue.resolve("read", Some(target.of)) else { return false };

        let read_target =
            Request { principal: request.principal, action: read, resource: Resource::Platform(target), target: None };
        self.decide_for(actor, &read_target, now).is_allowed()
    }
}
