//! How much of an action an RBAC role holds, where the rules alone understate it.

use keelward_policy::{
    catalogue::{Action, Permission},
    rbac::Rules,
};

/// A role's rules, as they apply to objects of one name or to all.
pub(crate) struct Holdings<'a> {
    pub rules: &'a Rules,
    pub name: Option<&'a str>,
}

impl Holdings<'_> {
    /// Whether a rule for just this name, or with `None` for all, gives some part of the action.
    pub fn touches(&self, action: &Action) -> bool {
        let mut own = self.rules.iter().filter(|(_, only)| only.as_deref() == self.name);
        own.any(|(held, _)| action.carries.iter().any(|wanted| held.implies(wanted)))
    }

    /// The parts of the action that the role lacks.
    pub fn lacking<'p>(&self, action: &'p Action) -> Vec<&'p Permission> {
        action.carries.iter().filter(|wanted| !self.has(wanted) && !self.has_equivalent(wanted)).collect()
    }

    /// Whether the action would add ephemeral containers to a role that has only their equivalent.
    pub fn gains_ephemeral_containers(&self, action: &Action) -> bool {
        action.carries.iter().any(|wanted| wanted.resource == "pods/ephemeralcontainers" && !self.has(wanted))
    }

    /// Whether the whole action would let the role change something, where its own parts only look.
    pub fn would_gain_writes(&self, action: &Action) -> bool {
        let mut held = action.carries.iter().filter(|wanted| self.has(wanted));
        held.all(only_looks) && !action.carries.iter().all(only_looks)
    }

    fn has(&self, wanted: &Permission) -> bool {
        self.rules.iter().any(|(held, only)| held.implies(wanted) && (only.is_none() || only.as_deref() == self.name))
    }

    fn has_equivalent(&self, wanted: &Permission) -> bool {
        let has_core = |resource, verb| self.has(&Permission::new("", resource, verb));
        match (&*wanted.group, &*wanted.resource) {
            // Two API groups serve the same Events.
            ("events.k8s.io", "events") => has_core("events", &wanted.verb),
            ("", "events") => self.has(&Permission::new("events.k8s.io", "events", &wanted.verb)),
            // Whoever can run any pod, change a running pod's image and open a shell in it can already run what they
            // like there. Kubernetes' `edit` is such a role.
            ("", "pods/ephemeralcontainers") => {
                has_core("pods", "create") && has_core("pods", "patch") && has_core("pods/exec", "create")
            }
            _ => false,
        }
    }
}

/// Over WebSocket, a shell or a port-forward is a `get`.
fn only_looks(permission: &Permission) -> bool {
    matches!(&*permission.verb, "get" | "list" | "watch")
        && !matches!(&*permission.resource, "pods/exec" | "pods/attach" | "pods/portforward")
}
