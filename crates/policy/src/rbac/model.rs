//! Kubernetes RBAC as sets, so that "gives less" is a subset test.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    sync::Arc,
};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::catalogue::Permission;

/// Identifies a Kubernetes role or binding. It is shown as `namespace/name`, or as just the name.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id {
    /// The namespace of a Role or RoleBinding. `None` means a ClusterRole or ClusterRoleBinding.
    pub namespace: Option<String>,
    /// The object's name.
    pub name: String,
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(namespace) = &self.namespace {
            write!(f, "{namespace}/")?;
        }
        f.write_str(&self.name)
    }
}

/// A permission, and the name of the one object to which it is limited. With no name, it is on every object.
pub type Cell = (Permission, Option<String>);

/// All that a Kubernetes role permits. It is shared, since one Role is written into many namespaces.
pub type Rules = Arc<BTreeSet<Cell>>;

/// Someone whom a Kubernetes binding names.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Subject {
    /// A user, by the name that the API server gives them, such as `oidc:ana@acme.example`.
    User(String),
    /// A group, such as `team:payments`.
    Group(String),
    /// A ServiceAccount, by its namespace and name. These are never projected, but are found in clusters.
    ServiceAccount(String, String),
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::User(name) => write!(f, "User {name}"),
            Self::Group(name) => write!(f, "Group {name}"),
            Self::ServiceAccount(namespace, name) => write!(f, "ServiceAccount {namespace}/{name}"),
        }
    }
}

/// For each Kubernetes binding that has subjects only for a time, when each of those must leave it.
pub type Deadlines = BTreeMap<Id, BTreeMap<Subject, Timestamp>>;

/// The role that a Kubernetes binding refers to.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RoleRef {
    /// Whether it is a ClusterRole. Otherwise it is a Role in the binding's own namespace.
    pub cluster_wide: bool,
    /// The role's name.
    pub name: String,
}

/// The content of a Kubernetes RoleBinding or ClusterRoleBinding.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Bound {
    /// The role that it gives.
    pub role: RoleRef,
    /// Those to whom it gives the role.
    pub subjects: BTreeSet<Subject>,
}

impl Bound {
    /// The role that the binding with this ID refers to.
    pub fn role_id(&self, binding: &Id) -> Id {
        let namespace = if self.role.cluster_wide { None } else { binding.namespace.clone() };
        Id { namespace, name: self.role.name.clone() }
    }
}

/// The RBAC objects that one cluster has, or should have.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Rbac {
    /// Roles and ClusterRoles.
    pub roles: BTreeMap<Id, Rules>,
    /// RoleBindings and ClusterRoleBindings.
    pub bindings: BTreeMap<Id, Bound>,
}

impl Rbac {
    /// How many objects there are, counting both roles and bindings.
    pub fn len(&self) -> usize {
        self.roles.len() + self.bindings.len()
    }

    /// Whether there are neither roles nor bindings.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The bindings that give `wanted` to one of `subjects`, by Kubernetes' own rules, wildcards included.
    ///
    /// `namespace` is `None` for a request that is cluster-scoped or spans all namespaces, and `name` is `None` for one
    /// that names no object.
    pub fn allowing<'a>(
        &'a self,
        subjects: &'a [Subject],
        namespace: Option<&'a str>,
        wanted: &'a Permission,
        name: Option<&'a str>,
    ) -> impl Iterator<Item = &'a Id> {
        let allowing = self.bindings.iter().filter(move |(id, bound)| {
            limit_admits(id.namespace.as_deref(), namespace)
                && subjects.iter().any(|subject| bound.subjects.contains(subject))
                && self.role_gives(&bound.role_id(id), wanted, name)
        });
        allowing.map(|(id, _)| id)
    }

    fn role_gives(&self, role: &Id, wanted: &Permission, name: Option<&str>) -> bool {
        let Some(rules) = self.roles.get(role) else { return false };
        rules.iter().any(|(held, only_name)| held.implies(wanted) && limit_admits(only_name.as_deref(), name))
    }
}

/// Whether a limit to one namespace, or to one object name, admits a request. `None` is no limit.
fn limit_admits(limit: Option<&str>, requested: Option<&str>) -> bool {
    limit.is_none() || limit == requested
}
