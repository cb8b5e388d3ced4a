//! The `Ready` and `AllRulesApply` conditions. Both are judged by types, never by what patterns select today.

use std::{collections::BTreeMap, sync::Arc};

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::applicable::{Gap, find_gap};
use crate::{
    Policy,
    catalogue::{ActionId, ActionSet},
    engine::{Unresolved, role::Rule, terms::Terms},
    object::{Key, Kind, Object, Spec},
    syntax::ScopePath,
};

/// All that the object refers to exists and, if it is an allow, it can give something.
pub(super) const READY: &str = "Ready";
/// A binding loses no part of its Role that its author is likely to have wanted.
const ALL_RULES_APPLY: &str = "AllRulesApply";

/// One entry of an object's `status.conditions`, in the form that Kubernetes uses.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Condition {
    /// `Ready` or `AllRulesApply`.
    #[serde(rename = "type")]
    pub name: String,
    /// `True` or `False`, as in Kubernetes.
    pub status: String,
    /// One word for programs, such as `RoleNotFound`. If the condition holds, this is its name again.
    pub reason: String,
    /// What is wrong, for people. It is empty if the condition holds.
    pub message: String,
}

impl Condition {
    fn met(name: &str) -> Self {
        Self { name: name.into(), status: "True".into(), reason: name.into(), message: String::new() }
    }

    fn failed(name: &str, reason: &str, message: String) -> Self {
        Self { name: name.into(), status: "False".into(), reason: reason.into(), message }
    }

    /// Whether the status is `True`.
    pub fn holds(&self) -> bool {
        self.status == "True"
    }
}

impl Policy {
    /// An object as `get` shows it: its JSON, with its conditions under `status`.
    pub fn with_status(&self, object: &Object) -> serde_json::Value {
        let mut json = object.to_json();
        json["status"] = serde_json::json!({"conditions": self.conditions(&object.key)});
        json
    }

    /// The conditions of an object. Every object has `Ready`, and a binding whose references resolve has
    /// `AllRulesApply` too.
    pub fn conditions(&self, key: &Key) -> Vec<Condition> {
        if let Some(binding) = self.binding_of(key) {
            return self.conditions_of(&binding.terms).into();
        }

        if key.kind == Kind::Template {
            return vec![self.readiness_of_template(key)];
        }
        let Some(unresolved) = self.unresolved_reference_of(key) else { return vec![Condition::met(READY)] };
        let reason = match unresolved {
            Unresolved::Role(_) => "RoleNotFound",
            Unresolved::Scope(_) => "ScopeNotFound",
            Unresolved::Path(_) => "PathNotFound",
        };
        vec![Condition::failed(READY, reason, unresolved.to_string())]
    }

    /// A Template is Ready when all that it makes is. In a cluster, only the Template has a status to say so.
    fn readiness_of_template(&self, template: &Key) -> Condition {
        let is_own = |object: &&Arc<Object>| object.stamp().is_some_and(|stamp| stamp.template == *template);
        for object in self.objects().values().filter(is_own).filter(|object| object.key.kind != Kind::Template) {
            if let Some(failing) = self.conditions(&object.key).iter().find(|it| it.name == READY && !it.holds()) {
                return Condition::failed(READY, &failing.reason, format!("{}: {}", object.key, failing.message));
            }
        }
        Condition::met(READY)
    }

    /// Something that an object refers to and that does not exist.
    fn unresolved_reference_of(&self, key: &Key) -> Option<Unresolved> {
        if key.kind == Kind::Role {
            let scope = self.roles.get(key)?.missing_scope.clone()?;
            return Some(Unresolved::Scope(scope));
        }

        if let Some(Spec::ResourceGroup(group)) = self.objects().get(key).map(|object| &object.spec) {
            let boundary = ScopePath::Boundary(group.boundary.clone());
            if self.hierarchy.find(&boundary).is_some() {
                return None;
            }
            return Some(Unresolved::Path(boundary));
        }

        self.unresolved.get(key).cloned()
    }

    /// `Ready` and `AllRulesApply`, for a binding whose references resolve.
    pub(crate) fn conditions_of(&self, terms: &Terms) -> [Condition; 2] {
        let left_out = terms.role.rules.iter().filter_map(|rule| self.describe_left_out(terms, rule)).join("; ");

        let is_empty_allow = !terms.deny && self.all_applicable(terms).is_empty();
        let ready = if is_empty_allow {
            Condition::failed(READY, "NoRulesApply", left_out.clone())
        } else {
            Condition::met(READY)
        };

        let all_rules_apply = if left_out.is_empty() {
            Condition::met(ALL_RULES_APPLY)
        } else {
            Condition::failed(ALL_RULES_APPLY, "RulesLeftOut", left_out)
        };

        [ready, all_rules_apply]
    }

    /// What is left out of a rule, in words, or `None` if nothing worth reporting is.
    fn describe_left_out(&self, terms: &Terms, rule: &Rule) -> Option<String> {
        let mut gaps: BTreeMap<Gap, Vec<ActionId>> = BTreeMap::new();
        let mut keeps_an_action = false;
        for action in rule.actions(terms.deny).iter() {
            match find_gap(terms, rule, self.catalogue()[action].class) {
                Some(gap) => gaps.entry(gap).or_default().push(action),
                None => keeps_an_action = true,
            }
        }
        if !terms.deny && !rule.withheld.is_empty() {
            gaps.insert(Gap::NoReveal, rule.withheld.iter().collect());
        }

        // Intended gaps are shown only when nothing else explains why the whole rule is gone.
        if keeps_an_action || gaps.keys().any(|gap| !gap.is_intended()) {
            gaps.retain(|gap, _| !gap.is_intended());
        }

        let name = &rule.name;
        if gaps.is_empty() {
            if keeps_an_action {
                return None;
            }
            let named_only = &rule.denies & &self.catalogue().named_only();
            if !named_only.is_empty() {
                let actions = self.catalogue().sample(&named_only);
                return Some(format!("rule {name:?} has no action left; no wildcard allows {actions}"));
            }
            return Some(format!("rule {name:?} has no action left; a wildcard in `actions` allows no data action"));
        }

        let mut losses = Vec::new();
        for (gap, actions) in gaps {
            let actions: ActionSet = actions.into_iter().collect();
            losses.push(format!("{} ({gap})", self.catalogue().sample(&actions)));
        }
        let losses = losses.join(", ");

        if keeps_an_action {
            Some(format!("rule {name:?} loses {losses}"))
        } else {
            Some(format!("rule {name:?} is left out: {losses}"))
        }
    }

    /// Whether all that is left out is the cluster-scoped part of wildcards such as `k8s/*/read`, as authors expect.
    pub(crate) fn loses_only_by_wildcards(&self, terms: &Terms) -> bool {
        let Spec::Role(written_role) = &self.objects()[&terms.role.key].spec else { return false };

        // An entry such as `k8s/nodes/read` is lost whole, which its author cannot have meant.
        let is_partly_kept = |entry: &String| match self.catalogue().matching(entry) {
            Ok(actions) => !(&(&actions - &self.classes.cluster_scoped) - &self.catalogue().named_only()).is_empty(),
            Err(_) => false,
        };

        terms.role.rules.iter().zip(&written_role.rules).all(|(rule, written)| {
            let actions = rule.actions(terms.deny).iter();
            let mut gaps = actions.filter_map(|action| find_gap(terms, rule, self.catalogue()[action].class));

            gaps.all(|gap| gap == Gap::ClusterScoped || gap.is_intended())
                && rule.withheld.is_empty()
                && self.any_applicable(terms, rule)
                && written.actions.iter().all(is_partly_kept)
                && written.action.as_ref().is_none_or(is_partly_kept)
        })
    }
}
