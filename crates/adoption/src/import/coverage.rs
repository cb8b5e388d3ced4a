//! How much of an action an RBAC role holds. An action's parts are the RBAC permissions that it carries.

use keelward_policy::{
    catalogue::{Action, Permission},
    rbac::Rules,
};

/// A role's rules, as they apply to the objects of one name or to all objects.
pub(super) struct Coverage<'a> {
    pub rules: &'a Rules,
    /// One of the role's `resourceNames`, or `None` for all objects.
    pub name: Option<&'a str>,
}

impl Coverage<'_> {
    /// Whether some part of the action comes from a rule for exactly this name. If there is a name, the rules for all
    /// objects do not count here, since what they give by themselves is imported once, for all objects.
    pub fn touches(&self, action: &Action) -> bool {
        let mut own_rules = self.rules.iter().filter(|(_, name)| name.as_deref() == self.name);
        own_rules.any(|(held, _)| action.carries.iter().any(|part| held.implies(part)))
    }

    /// The parts of the action that the role neither has nor has an equivalent of.
    pub fn lacking<'p>(&self, action: &'p Action) -> Vec<&'p Permission> {
        action.carries.iter().filter(|part| !self.has(part) && !self.has_equivalent(part)).collect()
    }

    /// Whether the action would add ephemeral containers to a role that has only their equivalent.
    pub fn gains_ephemeral_containers(&self, action: &Action) -> bool {
        action.carries.iter().any(|part| part.resource == "pods/ephemeralcontainers" && !self.has(part))
    }

    /// Whether the whole action would let the role change something, when the parts that it has only read.
    pub fn would_gain_writes(&self, action: &Action) -> bool {
        let holds_only_reads = action.carries.iter().filter(|part| self.has(part)).all(is_read_only);
        holds_only_reads && !action.carries.iter().all(is_read_only)
    }

    fn has(&self, wanted: &Permission) -> bool {
        self.rules.iter().any(|(held, name)| held.implies(wanted) && (name.is_none() || name.as_deref() == self.name))
    }

    /// These are the only cases in which a draft that is not rounded up gives more than the RBAC did.
    fn has_equivalent(&self, wanted: &Permission) -> bool {
        let has_core = |resource: &str, verb: &str| self.has(&Permission::new("", resource, verb));
        match (wanted.group.as_str(), wanted.resource.as_str()) {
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

/// The verb alone does not tell: over WebSocket, a shell or a port-forward is a `get`.
fn is_read_only(permission: &Permission) -> bool {
    matches!(permission.verb.as_str(), "get" | "list" | "watch")
        && !matches!(permission.resource.as_str(), "pods/exec" | "pods/attach" | "pods/portforward")
}
