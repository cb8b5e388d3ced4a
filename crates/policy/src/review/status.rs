//! The `Ready` and `AllRulesApply` conditions. Both are judged by types, never by what patterns select today.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::{
    Binding, Origin, Policy,
    catalogue::{ActionId, ActionSet, Class},
    engine::{Unresolved, role::Rule, terms::Terms},
    object::{Key, Kind, Object, Spec},
    syntax::ScopePath,
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Condition {
    #[serde(rename = "type")]
    pub name: String,
    /// `True` or `False`, as in Kubernetes.
    pub status: String,
    pub reason: String,
    pub message: String,
}

impl Condition {
    fn new(name: &str, fault: Option<(&str, String)>) -> Self {
        let status = if fault.is_some() { "False" } else { "True" };
        let (reason, message) = fault.unwrap_or((name, String::new()));
        Self { name: name.into(), status: status.into(), reason: reason.into(), message }
    }

    pub fn holds(&self) -> bool {
        self.status == "True"
    }
}

/// Why an action of a rule can never match under a binding.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
enum Gap {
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
    #[strum(to_string = "a custom Role gives nothing cluster-scoped")]
    ClusterScoped,
    #[strum(to_string = "a custom Role bound at / gives nothing in Kubernetes: set `scope` to a Boundary or \
                         ResourceGroup, or add a `constraint.resource`")]
    Unplaced,
}

impl Gap {
    /// A Scope or a path is meant to narrow a rule. That is news only when nothing is left.
    fn is_intended(self) -> bool {
        matches!(self, Self::OtherType | Self::OutsidePath)
    }
}

fn gap(terms: &Terms, rule: &Rule, class: Class) -> Option<Gap> {
    let typed = terms.scopes(rule).all(|scope| match class.platform_type() {
        Some(of) => scope.platform(of).next().is_some(),
        None if class == Class::NoResource => false,
        None if class.is_namespaced() || (class == Class::NamespaceChange && terms.deny) => {
            scope.kubernetes().next().is_some()
        }
        None => scope.kubernetes().any(|target| !target.is_namespaced()),
    });
    let in_path = class.is_namespaced()
        || class.platform_type().is_some_and(|of| of.has_path())
        || (class == Class::NamespaceChange && terms.deny);
    let allow = !terms.deny;
    Some(match class {
        _ if !typed => Gap::OtherType,
        _ if class.is_cluster_scoped() && terms.is_confined() => Gap::ClusterScoped,
        _ if terms.below_root && !in_path => Gap::OutsidePath,
        Class::Playbook if allow && terms.target.is_some() && rule.target.is_none() && !terms.role.is_admin => {
            Gap::NoTarget
        }
        Class::Playbook => return None,
        _ if terms.is_for_targets_only() => Gap::TargetOnly,
        Class::PlatformChange(of) if allow && !terms.scopes(rule).all(|scope| scope.holds_whole(of)) => Gap::PartOfType,
        _ if class.is_namespaced() && terms.is_confined() && !terms.is_placed(rule) => Gap::Unplaced,
        _ => return None,
    })
}

impl Policy {
    /// The actions of a rule that can match something under these terms.
    pub(crate) fn applicable(&self, terms: &Terms, rule: &Rule) -> ActionSet {
        rule.actions(terms.deny).filter(|action| gap(terms, rule, self.catalogue()[action].class).is_none())
    }

    /// Whether there are any. It stops at the first.
    pub(crate) fn any_applicable(&self, terms: &Terms, rule: &Rule) -> bool {
        rule.actions(terms.deny).iter().any(|action| gap(terms, rule, self.catalogue()[action].class).is_none())
    }

    pub(crate) fn all_applicable(&self, terms: &Terms) -> ActionSet {
        terms.role.rules.iter().map(|rule| self.applicable(terms, rule)).sum()
    }

    /// The binding that a RoleBinding or AccessPolicy compiled to, if its references resolve.
    pub(crate) fn binding_of(&self, key: &Key) -> Option<&Binding> {
        let written = self.bindings.partition_point(|binding| !matches!(binding.origin, Origin::Grant(_)));
        let written = &self.bindings[..written];
        written.binary_search_by(|binding| binding.key().cmp(key)).ok().map(|index| &written[index])
    }

    /// What is left out of a rule, in words.
    fn left_out(&self, terms: &Terms, rule: &Rule) -> Option<String> {
        let mut gaps: BTreeMap<Gap, Vec<ActionId>> = BTreeMap::new();
        for action in rule.actions(terms.deny).iter() {
            gap(terms, rule, self.catalogue()[action].class).inspect(|gap| gaps.entry(*gap).or_default().push(action));
        }
        let all_gone = gaps.values().map(Vec::len).sum::<usize>() == rule.actions(terms.deny).len();
        if !terms.deny && !rule.withheld.is_empty() {
            gaps.insert(Gap::NoReveal, rule.withheld.iter().collect());
        }
        if !all_gone || gaps.keys().any(|gap| !gap.is_intended()) {
            gaps.retain(|gap, _| !gap.is_intended());
        }
        let name = &rule.name;
        let lost = |(gap, actions): (Gap, Vec<_>)| {
            format!("{} ({gap})", self.catalogue().sample(&actions.into_iter().collect()))
        };
        match (all_gone, gaps.is_empty()) {
            (false, true) => None,
            (true, true) => {
                Some(format!("rule {name:?} has no action left; a wildcard in `actions` allows no data action"))
            }
            (true, false) => Some(format!("rule {name:?} is left out: {}", gaps.into_iter().map(lost).join(", "))),
            (false, false) => Some(format!("rule {name:?} loses {}", gaps.into_iter().map(lost).join(", "))),
        }
    }

    /// Whether all that is left out is the cluster-scoped part of wildcards such as `k8s/*/read`, as authors expect.
    pub(crate) fn loses_only_by_wildcards(&self, terms: &Terms) -> bool {
        let Spec::Role(role) = &self.objects()[&terms.role.key].spec else { return false };
        let keeps_some = |entry: &String| {
            self.catalogue().matching(entry).is_ok_and(|actions| !(&actions - &self.classes.cluster_scoped).is_empty())
        };
        terms.role.rules.iter().zip(&role.rules).all(|(rule, written)| {
            let mut gaps =
                rule.actions(terms.deny).iter().filter_map(|action| gap(terms, rule, self.catalogue()[action].class));
            gaps.all(|gap| gap == Gap::ClusterScoped || gap.is_intended())
                && rule.withheld.is_empty()
                && !self.applicable(terms, rule).is_empty()
                && written.actions.iter().chain(&written.action).all(keeps_some)
        })
    }

    /// An object as `get` shows it.
    pub fn with_status(&self, object: &Object) -> serde_json::Value {
        let mut json = object.to_json();
        json["status"] = serde_json::json!({"conditions": self.conditions(&object.key)});
        json
    }

    /// The conditions of an object. Every object has `Ready`.
    pub fn conditions(&self, key: &Key) -> Vec<Condition> {
        if let Some(binding) = self.binding_of(key) {
            return self.conditions_of(&binding.terms).into();
        }
        let missing = match (key.kind, self.objects().get(key).map(|object| &object.spec)) {
            (Kind::Role, _) => self.roles.get(key).and_then(|role| role.missing_scope.clone()).map(Unresolved::Scope),
            (_, Some(Spec::ResourceGroup(group))) => {
                let boundary = ScopePath::Boundary(group.boundary.clone());
                self.hierarchy.find(&boundary).is_none().then_some(Unresolved::Path(boundary))
            }
            _ => self.unresolved.get(key).cloned(),
        };
        let fault = missing.map(|missing| {
            let reason = match missing {
                Unresolved::Role(_) => "RoleNotFound",
                Unresolved::Scope(_) => "ScopeNotFound",
                Unresolved::Path(_) => "PathNotFound",
            };
            (reason, missing.to_string())
        });
        vec![Condition::new("Ready", fault)]
    }

    pub(crate) fn conditions_of(&self, terms: &Terms) -> [Condition; 2] {
        let left_out = terms.role.rules.iter().filter_map(|rule| self.left_out(terms, rule)).join("; ");
        let is_void = !terms.deny && self.all_applicable(terms).is_empty();
        [
            Condition::new("Ready", is_void.then(|| ("NoRulesApply", left_out.clone()))),
            Condition::new("AllRulesApply", (!left_out.is_empty()).then_some(("RulesLeftOut", left_out))),
        ]
    }
}
