//! One action: its name, the sort of resource that it acts on, and the Kubernetes permissions that it stands for.

use std::fmt;

use super::ResourceType;

/// An action's index in one catalogue. The IDs of custom actions differ between policies, so it must not be stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ActionId(pub(super) u32);

/// Something that a Role can allow or deny.
#[derive(Debug, Clone)]
pub struct Action {
    /// The full name, such as `k8s/pods/portForward`. Lookups ignore its case.
    pub name: String,
    /// The sort of resource that it acts on.
    pub class: Class,
    /// The Kubernetes requests that belong to it. An action that only Keelward serves has none.
    pub carries: Vec<Permission>,
    /// Whether the built-in Roles that go by a test, as `reader` does, may include it.
    pub built_in: bool,
}

impl Action {
    /// Whether it is for every resource of an API group. Some of those may be cluster-scoped: a request for one counts
    /// as a request in all namespaces at once.
    pub fn is_for_whole_group(&self) -> bool {
        self.carries.first().is_some_and(|permission| permission.resource == "*")
    }

    /// A built-in action that carries no permissions.
    pub(super) fn new(name: impl Into<String>, class: Class) -> Self {
        Self { name: name.into(), class, carries: Vec::new(), built_in: true }
    }
}

/// The sort of resource that an action acts on, which decides the rules by which a binding matches it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Class {
    /// Acts on Kubernetes objects in a namespace, as `k8s/pods/read` does.
    Namespaced,
    /// A data action, such as `helm/releases/read`. It is namespaced, but Keelward alone serves it, and it is never
    /// granted in a cluster's RBAC.
    Data,
    /// Acts on Kubernetes objects outside any namespace, as `k8s/nodes/read` does.
    ClusterScoped,
    /// Writes or deletes a Namespace. It is cluster-scoped, but a deny also treats it as lying in that namespace.
    NamespaceChange,
    /// Reads or uses something of this type on the platform.
    Platform(ResourceType),
    /// Creates, updates or deletes something of this type. A Scope allows it only if it holds the whole type.
    PlatformChange(ResourceType),
    /// Runs, approves or cancels a playbook, perhaps against a target.
    Playbook,
    /// Concerns the server as a whole, as `platform/audit/read` does.
    NoResource,
}

impl Class {
    /// Whether the action is taken inside a Kubernetes namespace. Data actions are.
    pub fn is_namespaced(self) -> bool {
        matches!(self, Self::Namespaced | Self::Data)
    }

    /// Whether the action is taken on a cluster-scoped object. Changes to a Namespace are.
    pub fn is_cluster_scoped(self) -> bool {
        matches!(self, Self::ClusterScoped | Self::NamespaceChange)
    }

    /// Whether the action is taken in a cluster.
    pub fn is_kubernetes(self) -> bool {
        self.is_namespaced() || self.is_cluster_scoped()
    }

    /// The type of platform resource that the action is taken on, if it is taken on one.
    pub fn platform_type(self) -> Option<ResourceType> {
        match self {
            Self::Platform(of) | Self::PlatformChange(of) => Some(of),
            Self::Playbook => Some(ResourceType::Playbook),
            Self::Namespaced | Self::Data | Self::ClusterScoped | Self::NamespaceChange | Self::NoResource => None,
        }
    }
}

/// The smallest thing that Kubernetes RBAC can allow: one verb on one resource of one API group.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Permission {
    /// The API group, such as `apps`. The core group is the empty string.
    pub group: String,
    /// The resource's plural name, with the subresource if there is one: `pods` or `pods/exec`.
    pub resource: String,
    /// The RBAC verb, such as `list`.
    pub verb: String,
}

impl Permission {
    /// Copies the three parts into a permission, without checking them.
    pub fn new(group: &str, resource: &str, verb: &str) -> Self {
        Self { group: group.into(), resource: resource.into(), verb: verb.into() }
    }
}

impl fmt::Display for Permission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.verb, self.resource)?;
        if !self.group.is_empty() {
            write!(f, " in {}", self.group)?;
        }
        Ok(())
    }
}
