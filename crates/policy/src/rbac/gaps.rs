//! What the policy allows and RBAC cannot say. The gateway serves it; direct sign-in goes without.

use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::names::is_implicit_team;
use crate::{
    Binding, ClusterRef, Policy,
    engine::{site::Scope, terms::Terms},
    syntax::Pattern,
};

/// A case in which a cluster's RBAC gives less than the policy does, so some access works only through the gateway.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct GatewayOnly {
    /// The binding that RBAC cannot express, as `namespace/name`, or a RecordingPolicy.
    pub binding: String,
    /// What RBAC cannot express, in words.
    pub reason: String,
}

impl Policy {
    /// Every case in which direct sign-in to a cluster gets less than the policy allows. A binding may have several.
    pub fn gateway_only(&self, cluster: ClusterRef, now: Timestamp) -> Vec<GatewayOnly> {
        // Many bindings share their terms, and then share the reasons that come from those.
        let mut reasons_by_terms: HashMap<*const Terms, Vec<String>> = HashMap::default();
        let mut cases = Vec::new();

        for binding in &self.bindings {
            if binding.is_offer() || !binding.terms.is_live(now) || !self.may_apply_in_cluster(binding, cluster) {
                continue;
            }

            let mut reasons = reasons_by_terms
                .entry(Arc::as_ptr(&binding.terms))
                .or_insert_with(|| self.gaps_of_terms(&binding.terms, cluster))
                .clone();
            if let Some(reason) = self.gap_of_implicit_team(binding) {
                reasons.push(reason);
            }

            for reason in reasons {
                cases.push(GatewayOnly { binding: binding.key().reference().to_string(), reason });
            }
        }
        for rule in self.recording_rules_in(cluster) {
            let reason = "only the gateway records, so shells and the kubelet's proxy open only through it".into();
            cases.push(GatewayOnly { binding: rule.key.to_string(), reason });
        }
        cases
    }

    /// Whether the binding's place reaches the cluster, and so does each Scope of one of its rules.
    fn may_apply_in_cluster(&self, binding: &Binding, cluster: ClusterRef) -> bool {
        let terms = &binding.terms;
        let reaches_cluster = |scope: &Scope| scope.kubernetes().any(|target| target.is_in(cluster));

        self.hierarchy.reaches(binding.place, cluster)
            && terms.role.rules.iter().any(|rule| terms.scopes(rule).all(reaches_cluster))
    }

    fn gaps_of_terms(&self, terms: &Terms, cluster: ClusterRef) -> Vec<String> {
        if terms.deny { self.gaps_of_deny(terms, cluster) } else { self.gaps_of_allow(terms, cluster) }
    }

    /// RBAC has no way to say "all but these", so a deny of some objects takes the action away for all.
    fn gaps_of_deny(&self, terms: &Terms, cluster: ClusterRef) -> Vec<String> {
        let mut reasons = Vec::new();
        for name in limiting_names(terms, cluster) {
            reasons.push(format!(
                "RBAC cannot leave out the name \"{name}\", so its subjects lose these actions on other names too"
            ));
        }

        let denies_namespace_changes = self.all_applicable(terms).intersects(&self.classes.namespace_change);
        let is_for_some_namespaces = terms.below_root
            || terms.kubernetes_targets().any(|target| target.is_in(cluster) && target.is_namespaced());
        if denies_namespace_changes && is_for_some_namespaces {
            reasons.push("RBAC cannot leave out some Namespaces, so its subjects can change none".into());
        }
        if terms.closes_routes {
            reasons.push(
                "admission cannot see the pod of a shell, so its subjects open shells only through the gateway".into(),
            );
        }
        reasons
    }

    /// RBAC matches only whole names, and cannot give a data action without giving the Secrets behind it.
    fn gaps_of_allow(&self, terms: &Terms, cluster: ClusterRef) -> Vec<String> {
        let mut reasons = Vec::new();
        for name in limiting_names(terms, cluster) {
            if matches!(name, Pattern::Prefix(_)) {
                reasons.push(format!("RBAC cannot match the name prefix \"{name}\""));
            }
        }

        let applicable = self.all_applicable(terms);
        let data_actions = &applicable & &self.classes.data;
        if !data_actions.is_empty() {
            reasons.push(format!("data actions: {}", self.catalogue().sample(&data_actions)));
        }
        if terms.expires.is_some() && applicable.intersects(&self.classes.token) {
            reasons.push("RBAC cannot make a ServiceAccount's token end with it, so it gives none".into());
        }
        if !self.classes.restarts_without_write(&applicable).is_empty() {
            reasons.push("RBAC cannot tell a restart from a write, so it gives no restart".into());
        }
        let restarts = self.classes.restarts.iter().map(|actions| actions.restart).collect();
        let named_only = &(&self.classes.unprojected & &self.catalogue().named_only()) - &restarts;
        for action in self.catalogue().names(&(&applicable & &named_only)) {
            reasons.push(format!("the action {action}"));
        }
        reasons
    }

    /// A team that is split is bound member by member, and an implicit team has members of whom Keelward knows nothing.
    fn gap_of_implicit_team(&self, binding: &Binding) -> Option<String> {
        if binding.is_deny() {
            return None;
        }
        let mut subjects = binding.subjects.iter().map(|subject| self.directory.name(*subject));
        let team = subjects.find(|subject| is_implicit_team(subject))?;
        Some(format!(
            "where a deny, lock or `except` splits \"{team}\", only those who have signed in or whom the policy names are bound"
        ))
    }
}

/// The patterns other than `*` by which the terms limit object names in a cluster, once each.
fn limiting_names<'a>(terms: &'a Terms, cluster: ClusterRef) -> Vec<&'a Pattern> {
    let targets = terms.kubernetes_targets().filter(|target| target.is_in(cluster));
    let names = targets.filter_map(|target| target.name.as_ref());
    names.filter(|name| **name != Pattern::Any).unique().collect()
}
