//! What the policy allows and RBAC cannot say. The gateway serves it; direct sign-in goes without.

use itertools::Itertools;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Binding, ClusterRef, Policy, engine::site::Scope, syntax::Pattern};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct GatewayOnly {
    pub binding: String,
    pub reason: String,
}

impl Policy {
    pub fn gateway_only(&self, cluster: ClusterRef, now: Timestamp) -> Vec<GatewayOnly> {
        let in_cluster = |binding: &&Binding| {
            let scope_is_in = |scope: &Scope| scope.kubernetes().any(|target| target.is_in(cluster));
            self.hierarchy.reaches(binding.place, cluster)
                && binding.terms.role.rules.iter().any(|rule| binding.terms.scopes(rule).all(scope_is_in))
        };
        let live =
            self.bindings.iter().filter(|binding| !binding.is_offer() && binding.terms.is_live(now)).filter(in_cluster);
        let mut judged = foldhash::HashMap::default();
        let gaps = live.flat_map(|binding| {
            let reasons = judged
                .entry(std::sync::Arc::as_ptr(&binding.terms))
                .or_insert_with(|| self.gaps(binding, cluster))
                .clone();
            let mut reasons: Vec<String> = reasons;
            reasons.extend(self.split_implicit_team(binding));
            reasons.into_iter().map(|reason| GatewayOnly { binding: binding.key().reference().to_string(), reason })
        });
        gaps.collect()
    }

    fn gaps(&self, binding: &Binding, cluster: ClusterRef) -> Vec<String> {
        let terms = &binding.terms;
        let actions = self.all_applicable(terms);
        let targets = || {
            let scopes = terms.role.rules.iter().flat_map(|rule| terms.scopes(rule));
            scopes.flat_map(Scope::kubernetes).filter(|target| target.is_in(cluster))
        };
        let names = targets().filter_map(|target| target.name.as_ref()).filter(|name| **name != Pattern::Any).unique();
        if terms.deny {
            let by_name = names.map(|name| {
                format!(
                    "RBAC cannot leave out the name \"{name}\", so its subjects lose these actions on other names too"
                )
            });
            let inside = actions.intersects(&self.classes.namespace_change)
                && (terms.below_root || targets().any(|t| t.is_namespaced()));
            by_name
                .chain(inside.then(|| "RBAC cannot leave out some Namespaces, so its subjects can change none".into()))
                .collect()
        } else {
            let data = &actions & &self.classes.data;
            let prefixes = names
                .filter(|name| matches!(name, Pattern::Prefix(_)))
                .map(|name| format!("RBAC cannot match the name prefix \"{name}\""));
            prefixes
                .chain((!data.is_empty()).then(|| format!("data actions: {}", self.catalogue().sample(&data))))
                .collect()
        }
    }

    fn split_implicit_team(&self, binding: &Binding) -> Option<String> {
        let mut names = binding.subjects.iter().map(|subject| self.directory.name(*subject));
        let team = names.find(|name| name.ends_with('*') && super::team_name(name).is_some() && !binding.is_deny())?;
        Some(format!(
            "where a deny, lock or `except` splits \"{team}\", only those who have signed in or whom the policy names are bound"
        ))
    }
}
