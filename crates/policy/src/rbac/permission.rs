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
        part_implies(&self.verb, &wanted.verb)
            && part_implies(&self.group, &wanted.group)
            && resource_implies(&self.resource, &wanted.resource)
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
