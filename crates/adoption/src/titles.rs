//! How messages name a role or a binding.

use keelward_policy::rbac::Id;

/// For example `ClusterRole view` or `Role billing/deployer`.
pub(crate) fn role_title(id: &Id) -> String {
    title("Role", id)
}

/// For example `ClusterRoleBinding auditors` or `RoleBinding billing/deployers`.
pub(crate) fn binding_title(id: &Id) -> String {
    title("RoleBinding", id)
}

fn title(kind: &str, id: &Id) -> String {
    if id.namespace.is_none() { format!("Cluster{kind} {id}") } else { format!("{kind} {id}") }
}
