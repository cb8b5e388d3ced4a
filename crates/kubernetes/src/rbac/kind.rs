//! The four kinds of RBAC object, and their URLs.

use keelward_policy::{
    catalogue::RBAC_GROUP,
    rbac::{Id, Step},
};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

/// A kind of RBAC object. Roles sort before bindings.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    /// Rules that belong to no namespace.
    ClusterRole,
    /// Rules that can be given only in their own namespace.
    Role,
    /// Gives a ClusterRole in the whole cluster.
    ClusterRoleBinding,
    /// Gives a Role or a ClusterRole in one namespace.
    RoleBinding,
}

impl Kind {
    /// Every kind, roles first.
    pub const ALL: [Self; 4] = [Self::ClusterRole, Self::Role, Self::ClusterRoleBinding, Self::RoleBinding];

    /// The kind of the object that a step writes or deletes.
    pub fn of(step: &Step) -> Self {
        match step {
            Step::Role(id, _) if id.namespace.is_some() => Self::Role,
            Step::Role(..) => Self::ClusterRole,
            Step::Binding(id, _) if id.namespace.is_some() => Self::RoleBinding,
            Step::Binding(..) => Self::ClusterRoleBinding,
        }
    }

    /// What an object's `kind` field says, such as `RoleBinding`.
    pub fn name(self) -> String {
        let name = match self {
            Self::ClusterRole => "ClusterRole",
            Self::Role => "Role",
            Self::ClusterRoleBinding => "ClusterRoleBinding",
            Self::RoleBinding => "RoleBinding",
        };
        name.into()
    }

    /// What URLs call the kind, such as `rolebindings`.
    pub fn plural(self) -> String {
        format!("{}s", self.name().to_lowercase())
    }

    /// Whether it is a Role or a ClusterRole, and not a binding.
    pub fn is_role(self) -> bool {
        matches!(self, Self::ClusterRole | Self::Role)
    }

    /// The path of one object of this kind.
    pub fn path(self, id: &Id) -> String {
        let plural = self.plural();
        let name = utf8_percent_encode(&id.name, NON_ALPHANUMERIC);
        match &id.namespace {
            Some(namespace) => format!("/apis/{RBAC_GROUP}/v1/namespaces/{namespace}/{plural}/{name}"),
            None => format!("/apis/{RBAC_GROUP}/v1/{plural}/{name}"),
        }
    }
}
