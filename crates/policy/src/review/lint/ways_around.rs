//! Ways around a deny: through a workload that reads a Secret, or by relabelling a namespace.
//!
//! A deny of `k8s/secrets/reveal` stops a direct read. It does not stop someone who may create a Pod from mounting the
//! Secret in it. And a deny that selects namespaces by label does not stop someone who may remove the label.

use std::sync::Arc;

use foldhash::HashMap;

use super::{linter::Linter, suspects::Suspect};
use crate::{
    Binding, Invalid, Problem,
    catalogue::ActionSet,
    engine::{
        hierarchy::{PlaceId, ROOT},
        role::Rule,
    },
    object::{Key, Spec},
    syntax::Selector,
};

/// How someone comes to hold an action.
#[derive(Clone, Copy)]
enum Held {
    /// A RoleBinding or an active grant gives it to them.
    Already,
    /// An AccessPolicy lets them ask for it.
    OnRequest,
}

impl Held {
    fn matches(self, allow: &Binding) -> bool {
        match self {
            Self::Already => !allow.is_offer(),
            Self::OnRequest => allow.is_offer(),
        }
    }

    fn verb(self) -> &'static str {
        match self {
            Self::Already => "has",
            Self::OnRequest => "can ask for",
        }
    }
}

impl<'a> Linter<'a> {
    pub(super) fn check_ways_around_deny(&self, deny: &'a Binding, found: &mut Vec<Problem>) {
        if deny.terms.closes_routes {
            self.check_operators(deny, found);
        } else {
            self.check_routes_to_secrets(deny, found);
        }
        self.check_relabelling(deny, found);
    }

    /// Warns if a deny hides Secrets from someone who can have a workload read them.
    fn check_routes_to_secrets(&self, deny: &'a Binding, found: &mut Vec<Problem>) {
        let mut open_routes = ActionSet::default();
        for rule in &deny.terms.role.rules {
            let hides_secrets = self.policy.applicable(&deny.terms, rule).intersects(&self.policy.classes.reveal);
            if hides_secrets {
                open_routes |= &(&self.policy.classes.routes_to_secrets - &self.denied_throughout(deny, rule));
            }
        }

        // A standing way and one that can be asked for are both shown, since closing one leaves the other.
        for held in [Held::Already, Held::OnRequest] {
            if let Some(how) = self.find_holder_under(deny, &open_routes, held) {
                let invalid = Invalid::new(format!(
                    "this deny can be got around: {how}, and so can have a workload read the Secret"
                ))
                .hint("set `closeIndirectRoutes: true`, deny those actions too, or accept that it stops only direct reads");
                found.push(invalid.into());
            }
        }
    }

    /// Warns if someone under a deny that closes routes can have an operator make pods for them.
    fn check_operators(&self, deny: &'a Binding, found: &mut Vec<Problem>) {
        let open_routes = &self.custom_writes - &self.summary(deny).unscoped_actions;
        for held in [Held::Already, Held::OnRequest] {
            if let Some(how) = self.find_holder_under(deny, &open_routes, held) {
                let invalid = Invalid::new(format!(
                    "an operator may still get around this deny: {how}, and the pods that an operator makes for a \
                     custom resource are not checked"
                ))
                .hint("deny those actions too, unless those resources can neither run a pod nor copy a Secret");
                found.push(invalid.at("spec.closeIndirectRoutes"));
            }
        }
    }

    /// What a deny refuses wherever one of its rules holds. Another rule with a Scope of its own may hold elsewhere.
    fn denied_throughout(&self, deny: &Binding, rule: &Rule) -> ActionSet {
        let mut denied = ActionSet::default();
        for other in &deny.terms.role.rules {
            let is_as_wide = match (&other.resource, &rule.resource) {
                (None, _) => true,
                (Some(theirs), Some(ours)) => Arc::ptr_eq(theirs, ours),
                (Some(_), None) => false,
            };
            if is_as_wide {
                denied |= &self.policy.applicable(&deny.terms, other);
            }
        }
        denied
    }

    /// Warns if a deny selects namespaces by labels that it does not also stop its subjects from changing.
    fn check_relabelling(&self, deny: &'a Binding, found: &mut Vec<Problem>) {
        if !self.follows_mutable_labels(deny) || self.summary(deny).actions.intersects(&self.relabel) {
            return;
        }

        let holder = self
            .find_holder_under(deny, &self.relabel, Held::Already)
            .or_else(|| self.find_holder_under(deny, &self.relabel, Held::OnRequest));
        let how = holder
            .as_deref()
            .unwrap_or("it follows namespace labels, which anyone with k8s/namespaces/write can change");

        let invalid = Invalid::new(format!("this deny can be got around by relabelling a namespace: {how}"));
        found.push(invalid.hint("select namespaces by name, or add k8s/namespaces/write to the denied Role").into());
    }

    /// Whether one of the deny's Scopes or resource groups selects namespaces by a label that can be changed.
    fn follows_mutable_labels(&self, deny: &Binding) -> bool {
        let terms = &deny.terms;
        let scopes = terms.role.rules.iter().flat_map(|rule| terms.scopes(rule));
        let mut targets = scopes.flat_map(|scope| scope.kubernetes());
        if targets.any(|target| target.namespace_selector.as_ref().is_some_and(Selector::is_mutable)) {
            return true;
        }

        if deny.place == ROOT {
            return false;
        }
        let mut groups = self.policy.hierarchy.groups_in(deny.place);
        groups.any(|group| group.spec.namespace_selector.as_ref().is_some_and(Selector::is_mutable))
    }

    /// Finds someone under the deny who holds one of `routes` in a place that may overlap the deny's.
    ///
    /// It says who and how, as in `cy@acme.example has k8s/pods/write through RoleBinding default/developers`.
    fn find_holder_under(&self, deny: &'a Binding, routes: &ActionSet, held: Held) -> Option<String> {
        if routes.is_empty() {
            return None;
        }

        let policy = self.policy;
        let mut overlap_by_place: HashMap<PlaceId, bool> = HashMap::default();
        let mut overlaps_deny = |place: PlaceId| {
            *overlap_by_place.entry(place).or_insert_with(|| policy.hierarchy.may_overlap(place, deny.place))
        };

        for Suspect { who, actor } in self.suspects().under(deny, self.now) {
            let mut allows = Vec::new();
            let mut closed_routes = ActionSet::default();
            for other in policy.bindings_naming(&actor) {
                if !other.terms.binds(&actor, self.now) || !overlaps_deny(other.place) {
                    continue;
                }
                if other.is_deny() {
                    closed_routes |= &self.also_denied(other, deny);
                } else if held.matches(other) {
                    allows.push(other);
                }
            }

            let open_routes = routes - &closed_routes;
            for allow in allows {
                let usable = &self.summary(allow).actions & &open_routes;
                if !usable.is_empty() {
                    let actions = policy.catalogue().sample(&usable);
                    return Some(format!("{who} {} {actions} through {}", held.verb(), allow.key()));
                }
            }
        }
        None
    }

    /// What the deny `other` refuses everywhere that `deny` holds, and for as long.
    fn also_denied(&self, other: &Binding, deny: &Binding) -> ActionSet {
        let lasts_as_long = match other.expires() {
            None => true,
            Some(other_end) => deny.expires().is_some_and(|end| end <= other_end),
        };

        if !lasts_as_long || !other.path().contains(deny.path()) || other.terms.is_constrained() {
            return ActionSet::default();
        }
        let mut denied = self.summary(other).unscoped_actions.clone();
        if other.terms.closes_routes && denied.intersects(&self.policy.classes.reveal) {
            denied |= &self.policy.classes.routes_to_secrets;
        }
        denied
    }

    /// A Role that takes Secrets out by `notActions` is meant to hide them, just as a deny is. This warns if the same
    /// Role lets its holders have a workload read them.
    pub(super) fn check_ways_around_not_actions(&self, key: &Key, found: &mut Vec<Problem>) {
        let Some(Spec::Role(written)) = self.policy.objects().get(key).map(|object| &object.spec) else { return };
        let Some(role) = self.policy.roles.get(key) else { return };

        let allowed: ActionSet = role.rules.iter().map(|rule| rule.actions(false)).sum();
        let routes = &allowed & &self.policy.classes.routes_to_secrets;
        if routes.is_empty() || allowed.intersects(&self.policy.classes.reveal) {
            return;
        }

        let takes_out_secrets = |entry: &String| {
            self.policy.catalogue().matching(entry).is_ok_and(|actions| actions.intersects(&self.policy.classes.reveal))
        };
        let Some(index) = written.rules.iter().position(|rule| rule.not_actions.iter().any(takes_out_secrets)) else {
            return;
        };
        if self.is_bound_only_to_deny(key) {
            return;
        }

        let invalid = Invalid::new(format!(
            "leaving out Secrets can be got around: it has {}, and so its holders can have a workload read them",
            self.policy.catalogue().sample(&routes)
        ));
        let hint = "leave those actions out too, or accept that this stops only direct reads";
        found.push(invalid.hint(hint).at(format!("spec.rules[{index}].notActions")));
    }
}
