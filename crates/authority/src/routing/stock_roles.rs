//! Who may bind Kubernetes' own `view` and `edit`.
//!
//! Kubernetes lets nobody bind them who lacks a single one of their rules, and they have rules that no action carries,
//! such as `list pods/log`. So the policy decides in its place, by the actions that the role's rules touch.

use std::collections::BTreeSet;

use jiff::Timestamp;
use keelward_kubernetes::installation::StockRole;
use keelward_policy::{Kubernetes, Request, Resource, Verdict, catalogue::Permission, syntax::Principal};

use super::routed::Routed;

/// A stock role that the caller was found to be allowed to bind.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct BindableRole(pub(crate) StockRole);

impl Routed<'_> {
    /// Whether the request writes a RoleBinding in a namespace.
    pub fn writes_role_binding(&self) -> bool {
        self.attributes.writes_rbac()
            && self.attributes.resource == "rolebindings"
            && self.attributes.namespace.is_some()
    }

    /// Whether the principal may bind a stock role in the request's namespace, or else why not. `rules` are those that
    /// the role has in this cluster.
    ///
    /// They must hold each built-in action that the rules touch. Of what operators have added to the role, it is enough
    /// that they are denied none.
    pub fn bindable_role(
        &self,
        principal: &Principal,
        role: StockRole,
        rules: &BTreeSet<Permission>,
    ) -> Result<BindableRole, String> {
        if !self.writes_role_binding() {
            return Err("only a RoleBinding can have a stock role".into());
        }
        let policy = &self.state.policy;
        let resource = Resource::Kubernetes(Kubernetes { name: None, ..self.place() });
        let now = Timestamp::now();
        // An action for a whole group has the wildcard on its own side.
        let is_touched = |carried: &Permission| rules.iter().any(|rule| rule.implies(carried) || carried.implies(rule));

        for (id, action) in policy.catalogue().iter() {
            if !action.class.is_namespaced() || !action.carries.iter().any(is_touched) {
                continue;
            }
            let request = Request { principal, action: id, resource, target: None };
            match policy.decide(&request, now) {
                Verdict::Allowed(_) => {}
                Verdict::NotGranted if policy.catalogue().is_custom(id) => {}
                refusal => return Err(policy.reason(&request, refusal)),
            }
        }
        Ok(BindableRole(role))
    }
}
