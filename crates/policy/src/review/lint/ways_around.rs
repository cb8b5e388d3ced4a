//! Ways around a deny: through a workload that reads a Secret, or by relabelling a namespace.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::{Lint, suspects::Suspect};
use crate::{
    Binding, Invalid, Problem,
    catalogue::ActionSet,
    engine::{hierarchy::ROOT, role::Rule},
    object::{Key, Spec},
    syntax::Selector,
};

/// Whoever holds one of these can have the cluster read a Secret for them.
pub(super) const ROUTES_TO_SECRETS: [&str; 11] = [
    "k8s/pods/write",
    "k8s/deployments/write",
    "k8s/statefulsets/write",
    "k8s/daemonsets/write",
    "k8s/replicasets/write",
    "k8s/replicationcontrollers/write",
    "k8s/jobs/write",
    "k8s/cronjobs/write",
    "k8s/pods/exec",
    "k8s/serviceaccounts/token",
    "k8s/nodes/proxy",
];

impl<'a> Lint<'a> {
    pub(super) fn ways_around(&self, deny: &'a Binding) -> Vec<Problem> {
        let mut found = self.ways_to_secrets(deny);
        found.extend(self.way_by_relabelling(deny));
        found
    }

    /// A standing way and one that can be asked for are both shown, since closing one leaves the other.
    fn ways_to_secrets(&self, deny: &'a Binding) -> Vec<Problem> {
        let rules = &deny.terms.role.rules;
        let hiding = rules.iter().filter(|rule| self.policy.applicable(&deny.terms, rule).intersects(&self.reveal));
        let open: ActionSet = hiding.map(|rule| &self.routes_to_secrets - &self.denied_throughout(deny, rule)).sum();
        let ways = [false, true].into_iter().filter_map(|by_request| self.held_despite(deny, &open, by_request));
        let warnings = ways.map(|how| {
            Invalid::new(format!("this deny can be got around: {how}, and so can have a workload read the Secret"))
                .hint("deny those actions too, or accept that this deny stops only direct reads")
                .into()
        });
        warnings.collect()
    }

    /// What a deny refuses wherever one of its rules holds. Another rule with a Scope of its own may hold elsewhere.
    fn denied_throughout(&self, deny: &Binding, rule: &Rule) -> ActionSet {
        let is_as_wide = |other: &&Rule| match (&other.resource, &rule.resource) {
            (None, _) => true,
            (Some(theirs), Some(ours)) => std::sync::Arc::ptr_eq(theirs, ours),
            (Some(_), None) => false,
        };
        deny.terms.role.rules.iter().filter(is_as_wide).map(|other| self.policy.applicable(&deny.terms, other)).sum()
    }

    fn way_by_relabelling(&self, deny: &'a Binding) -> Option<Problem> {
        let terms = &deny.terms;
        let targets = terms.role.rules.iter().flat_map(|rule| terms.scopes(rule)).flat_map(|scope| scope.kubernetes());
        let mut selectors = targets.map(|target| &target.namespace_selector).collect_vec();
        if deny.place != ROOT {
            selectors.extend(self.policy.hierarchy.groups_in(deny.place).map(|group| &group.spec.namespace_selector));
        }
        let follows_labels = selectors.into_iter().flatten().any(Selector::is_mutable);
        if !follows_labels || self.judge(deny).actions.intersects(&self.relabel) {
            return None;
        }
        let how = [false, true].into_iter().find_map(|by_request| self.held_despite(deny, &self.relabel, by_request));
        let how =
            how.unwrap_or("it follows namespace labels, which anyone with k8s/namespaces/write can change".into());
        let invalid = Invalid::new(format!("this deny can be got around by relabelling a namespace: {how}"));
        Some(invalid.hint("select namespaces by name, or add k8s/namespaces/write to the denied Role").into())
    }

    /// Finds someone under the deny who holds one of `routes` nearby, or `by_request` may ask for one, and says how.
    fn held_despite(&self, deny: &'a Binding, routes: &ActionSet, by_request: bool) -> Option<String> {
        if routes.is_empty() {
            return None;
        }
        let (policy, now) = (self.policy, self.now);
        let mut overlaps = foldhash::HashMap::default();
        self.suspects().under(deny, now).find_map(|Suspect { who, actor }| {
            let nearby = policy.bindings_naming(&actor).filter(|other| {
                other.terms.binds(&actor, now)
                    && *overlaps
                        .entry(other.place)
                        .or_insert_with(|| policy.hierarchy.may_overlap(other.place, deny.place))
            });
            let (denies, allows): (Vec<_>, Vec<_>) = nearby.partition(|binding| binding.is_deny());
            let open = routes - &denies.into_iter().map(|other| self.also_denied(other, deny)).sum();
            allows.into_iter().filter(|allow| allow.is_offer() == by_request).find_map(|allow| {
                let held = &self.judge(allow).actions & &open;
                let has = if by_request { "can ask for" } else { "has" };
                let sample = || policy.catalogue().sample(&held);
                (!held.is_empty()).then(|| format!("{who} {has} {} through {}", sample(), allow.key()))
            })
        })
    }

    /// What `other` refuses everywhere that `deny` holds, and for as long.
    fn also_denied(&self, other: &Binding, deny: &Binding) -> ActionSet {
        let lasts = other.expires().is_none_or(|end| deny.expires().is_some_and(|sooner| sooner <= end));
        if lasts && other.path().contains(deny.path()) && !other.terms.is_constrained() {
            self.judge(other).unscoped_actions.clone()
        } else {
            ActionSet::default()
        }
    }

    /// A Role that takes Secrets out by `notActions` is meant to hide them, just as a deny is.
    pub(super) fn way_around_exception(&self, key: &Key) -> Option<Problem> {
        let (Spec::Role(written), role) = (&self.policy.objects().get(key)?.spec, self.policy.roles.get(key)?) else {
            return None;
        };
        let allowed: ActionSet = role.rules.iter().map(|rule| rule.actions(false)).sum();
        let routes = &allowed & &self.routes_to_secrets;
        if routes.is_empty() || allowed.intersects(&self.reveal) {
            return None;
        }
        let takes_out_secrets = |entry: &String| {
            self.policy.catalogue().matching(entry).is_ok_and(|actions| actions.intersects(&self.reveal))
        };
        let rule = written.rules.iter().position(|rule| rule.not_actions.iter().any(takes_out_secrets))?;
        if self.is_bound_only_to_deny(key) {
            return None;
        }
        let invalid = Invalid::new(format!(
            "leaving out Secrets can be got around: it has {}, and so its holders can have a workload read them",
            self.policy.catalogue().sample(&routes)
        ));
        let hint = "leave those actions out too, or accept that this stops only direct reads";
        Some(invalid.hint(hint).at(format!("spec.rules[{rule}].notActions")))
    }

    pub(super) fn is_bound_only_to_deny(&self, role: &Key) -> bool {
        let uses = self.policy.bindings.iter().filter(|binding| binding.role() == role);
        uses.map(Binding::is_deny).collect::<BTreeSet<_>>() == BTreeSet::from([true])
    }
}
