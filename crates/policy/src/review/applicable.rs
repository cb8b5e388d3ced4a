//! Which actions of a rule can ever match under a binding, and why the others cannot.
//!
//! This is judged by types, never by what patterns select today. For example, `k8s/nodes/read` can never match under a
//! binding at `/acme`, because a path below `/` holds nothing cluster-scoped.

use crate::{
    Policy,
    catalogue::{ActionSet, Class},
    engine::{role::Rule, site::Scope, terms::Terms},
};

/// Why an action of a rule can never match under a binding. Messages list the reasons in this order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub(super) enum Gap {
    #[strum(to_string = "its Scopes have no target of that type")]
    OtherType,
    #[strum(to_string = "a path below / holds only namespaced resources, RoleBindings and AccessPolicies")]
    OutsidePath,
    #[strum(to_string = "changing a Secret can return its value, so it takes k8s/secrets/reveal in the same rule")]
    NoReveal,
    #[strum(to_string = "a constraint with only `target` applies to playbook actions alone")]
    TargetOnly,
    #[strum(to_string = "`constraint.target` is set, and the rule has no `target`")]
    NoTarget,
    #[strum(to_string = "create, update and delete need Scopes that select the whole type")]
    PartOfType,
    #[strum(to_string = "a custom Role gives nothing cluster-scoped, unless its rule has `clusterWide: true`")]
    ClusterScoped,
    #[strum(to_string = "a custom Role bound at / gives nothing in Kubernetes: set `scope` to a Boundary or \
                         ResourceGroup, or add a `constraint.resource`")]
    Unplaced,
}

impl Gap {
    /// Whether the author most likely wanted it. A Scope or a path is meant to narrow a rule, so that is worth
    /// reporting only when nothing is left.
    pub fn is_intended(self) -> bool {
        matches!(self, Self::OtherType | Self::OutsidePath)
    }
}

/// The first reason why a rule's actions of this class can never match, or `None` if they can.
///
/// It never gives [`Gap::NoReveal`]: those actions are taken out of the rule when its Role is compiled.
pub(super) fn find_gap(terms: &Terms, rule: &Rule, class: Class) -> Option<Gap> {
    let is_allow = !terms.deny;

    if !terms.scopes(rule).all(|scope| has_target_for(scope, class, terms.deny)) {
        return Some(Gap::OtherType);
    }
    if class.is_cluster_scoped() && terms.is_confined(rule) {
        return Some(Gap::ClusterScoped);
    }
    if terms.below_root && !can_be_below_root(class, terms.deny) {
        return Some(Gap::OutsidePath);
    }

    if class == Class::Playbook {
        let rule_takes_targets = rule.target.is_some() || terms.role.is_admin;
        if is_allow && terms.target.is_some() && !rule_takes_targets {
            return Some(Gap::NoTarget);
        }
        return None;
    }

    if terms.is_for_targets_only() {
        return Some(Gap::TargetOnly);
    }
    if let Class::PlatformChange(of) = class
        && is_allow
        && !terms.scopes(rule).all(|scope| scope.holds_whole(of))
    {
        return Some(Gap::PartOfType);
    }
    if class.is_namespaced() && terms.is_confined(rule) && !terms.is_placed(rule) {
        return Some(Gap::Unplaced);
    }
    None
}

/// Whether a Scope has a target of the sort that actions of this class act on.
fn has_target_for(scope: &Scope, class: Class, deny: bool) -> bool {
    if let Some(of) = class.platform_type() {
        return scope.platform(of).next().is_some();
    }
    if class == Class::NoResource {
        return false;
    }
    if acts_in_a_namespace(class, deny) {
        return scope.kubernetes().next().is_some();
    }
    scope.kubernetes().any(|target| !target.is_namespaced())
}

/// Whether a path below `/` can hold what actions of this class act on.
fn can_be_below_root(class: Class, deny: bool) -> bool {
    acts_in_a_namespace(class, deny) || class.platform_type().is_some_and(|of| of.has_path())
}

/// A Namespace is cluster-scoped, but a deny also sees a change to one as lying in that namespace.
fn acts_in_a_namespace(class: Class, deny: bool) -> bool {
    class.is_namespaced() || (class == Class::NamespaceChange && deny)
}

impl Policy {
    /// The actions of a rule that can match something under these terms.
    pub(crate) fn applicable(&self, terms: &Terms, rule: &Rule) -> ActionSet {
        rule.actions(terms.deny).filter(|action| find_gap(terms, rule, self.catalogue()[action].class).is_none())
    }

    /// Whether [`Self::applicable`] would find any. It stops at the first.
    pub(crate) fn any_applicable(&self, terms: &Terms, rule: &Rule) -> bool {
        rule.actions(terms.deny).iter().any(|action| find_gap(terms, rule, self.catalogue()[action].class).is_none())
    }

    /// The actions, of all the Role's rules, that can match something under these terms.
    pub(crate) fn all_applicable(&self, terms: &Terms) -> ActionSet {
        terms.role.rules.iter().map(|rule| self.applicable(terms, rule)).sum()
    }
}
