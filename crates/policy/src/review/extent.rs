//! Where a rule of a binding can hold, for people to read.

use itertools::Itertools;

use crate::{
    Binding, ClusterRef, Policy,
    catalogue::ActionSet,
    engine::{hierarchy::ROOT, role::Rule, site::Scope},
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
