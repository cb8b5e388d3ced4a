//! Where a rule of a binding can hold, for people to read.

use itertools::Itertools;
use serde_json::Value;

use crate::{
    Binding, ClusterRef, Policy,
    catalogue::ActionSet,
    engine::{hierarchy::ROOT, role::Rule, site::Scope},
    object::{Key, Kind},
    syntax::{Pattern, Selector},
};

const ALL: &str = "all";

impl Policy {
    /// The names of those clusters in which some actions of a rule can hold, and their namespaces in words. With no rule,
    /// it is for what a deny refuses outright because it closes indirect routes.
    pub(super) fn extent_of(
        &self,
        binding: &Binding,
        rule: Option<&Rule>,
        actions: &ActionSet,
        clusters: &[ClusterRef],
    ) -> (Vec<String>, String) {
        let is_namespaced = actions.intersects(&self.classes.namespaced);
        if !is_namespaced && !actions.intersects(&self.classes.cluster_scoped) {
            return (Vec::new(), String::new());
        }
        let Some(rule) = rule else {
            let closed = clusters.iter().filter(|cluster| self.closing_rule(binding, **cluster).is_some());
            return (closed.map(|cluster| cluster.name.into()).collect(), ALL.into());
        };

        let terms = &binding.terms;
        let can_hold_in = |cluster: &&ClusterRef| {
            self.hierarchy.reaches(binding.place, **cluster)
                && terms.scopes(rule).all(|scope| scope.kubernetes().any(|target| target.is_in(**cluster)))
                && terms.narrowing.cluster.as_ref().is_none_or(|only| only.as_str() == cluster.name)
        };
        let names = clusters.iter().filter(can_hold_in).map(|cluster| cluster.name.into()).collect();
        (
            names,
            if is_namespaced { self.describe_namespaces(binding, rule) } else { "none: it is cluster-scoped".into() },
        )
    }

    /// The constraint of a RoleBinding or an AccessPolicy in words, one text for each of its Scopes. It is for those who
    /// must know where the binding holds, and who may be unable to read the Scopes.
    pub fn describe_constraint(&self, key: &Key) -> Vec<String> {
        let Some(constraint) = self.objects().get(key).and_then(|object| object.constraint()) else {
            return Vec::new();
        };
        let mut texts = Vec::new();
        for (role, scope) in [("only", &constraint.resource), ("playbooks only against", &constraint.target)] {
            let Some(scope) = scope else { continue };
            let scope = key.resolve(Kind::Scope, &scope.scope_ref);
            let targets = match self.objects().get(&scope) {
                Some(object) => describe_targets(&object.to_json()["spec"]["targets"]),
                None => "it does not exist".to_owned(),
            };
            texts.push(format!("{role} {scope} ({targets})"));
        }
        texts
    }

    /// A namespace must be within the binding's place, each of its Scopes, and its grant.
    fn describe_namespaces(&self, binding: &Binding, rule: &Rule) -> String {
        let mut limits = Vec::new();
        if binding.place != ROOT {
            let groups = self.hierarchy.groups_in(binding.place);
            limits.push(
                groups.map(|group| describe(&group.spec.namespaces, group.spec.namespace_selector.as_ref())).join(", "),
            );
        }
        limits.extend(binding.terms.scopes(rule).filter_map(describe_scope));
        limits.extend(binding.terms.narrowing.namespace.as_ref().map(ToString::to_string));
        if limits.iter().any(String::is_empty) {
            return "none".into();
        }
        if limits.is_empty() { ALL.into() } else { limits.join("; and of those, ") }
    }
}

/// A Scope's targets as they are written, such as `kubernetes with cluster prod and namespace pay; or config`.
fn describe_targets(targets: &Value) -> String {
    let describe_field = |(name, value): (&String, &Value)| match value.as_str() {
        Some(text) => format!("{name} {text}"),
        None => format!("{name} {value}"),
    };
    let describe_target = |(of, fields): (&String, &Value)| {
        let fields = fields.as_object().into_iter().flatten().map(describe_field).join(" and ");
        if fields.is_empty() { of.clone() } else { format!("{of} with {fields}") }
    };
    targets.as_array().into_iter().flatten().filter_map(Value::as_object).flatten().map(describe_target).join("; or ")
}

/// It is `None` if the Scope rules no namespace out.
fn describe_scope(scope: &Scope) -> Option<String> {
    if scope.kubernetes().any(|target| !target.is_namespaced()) {
        return None;
    }
    Some(
        scope
            .kubernetes()
            .map(|target| describe(target.namespace.as_slice(), target.namespace_selector.as_ref()))
            .join(", "),
    )
}

fn describe(patterns: &[Pattern], selector: Option<&Selector>) -> String {
    match (patterns, selector) {
        (_, None) => patterns.iter().join(", "),
        ([], Some(selector)) => format!("those with {selector}"),
        (_, Some(selector)) => format!("those of {} with {selector}", patterns.iter().join(" and ")),
    }
}
