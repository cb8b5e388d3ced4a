//! How Kubernetes itself reads a permission.

use crate::catalogue::Permission;

/// Whether Kubernetes lets every signed-in user do this, so that the policy has no say. These are the reviews of
/// oneself, which `kubectl auth can-i` and `kubectl auth whoami` create.
pub fn is_open_to_all(permission: &Permission) -> bool {
    matches!(
        (&*permission.group, &*permission.resource, &*permission.verb),
        ("authorization.k8s.io", "selfsubjectaccessreviews" | "selfsubjectrulesreviews", "create")
            | ("authentication.k8s.io", "selfsubjectreviews", "create")
    )
}

impl Permission {
    /// Whether an RBAC rule with this permission gives `wanted`. Any part of this one may be the wildcard `*`, and its
    /// resource may be of the form `*/scale`, which is that subresource of every resource.
    pub fn implies(&self, wanted: &Self) -> bool {
        self.gives(&wanted.group, &wanted.resource, &wanted.verb)
    }

    /// The same, for a permission that is given by its parts.
    pub(crate) fn gives(&self, group: &str, resource: &str, verb: &str) -> bool {
        part_implies(&self.verb, verb) && part_implies(&self.group, group) && resource_implies(&self.resource, resource)
    }
}

fn part_implies(held: &str, wanted: &str) -> bool {
    held == "*" || held == wanted
}

fn resource_implies(held: &str, wanted: &str) -> bool {
    if part_implies(held, wanted) {
        return true;
    }
    let Some(held_subresource) = held.strip_prefix("*/") else { return false };
    let Some((_, wanted_subresource)) = wanted.split_once('/') else { return false };
    held_subresource == wanted_subresource
}
