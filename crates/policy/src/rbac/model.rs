//! Kubernetes RBAC as sets, so that "gives less" is a subset test.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    sync::Arc,
};

use serde::{Deserialize, Serialize};

use crate::catalogue::Permission;

/// Without a namespace, a ClusterRole or ClusterRoleBinding.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id {
    pub namespace: Option<String>,
    pub name: String,
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.namespace.iter().try_for_each(|namespace| write!(f, "{namespace}/"))?;
        f.write_str(&self.name)
    }
}

/// A permission on one named object, or on all.
pub type Cell = (Permission, Option<String>);

/// Shared, since one Role is written into many namespaces.
pub type Rules = Arc<BTreeSet<Cell>>;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Subject {
    User(String),
    Group(String),
    /// Namespace and name. Never projected, but found in clusters.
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

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RoleRef {
    pub cluster_wide: bool,
    pub name: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Bound {
    pub role: RoleRef,
    pub subjects: BTreeSet<Subject>,
}

impl Bound {
    /// The role that the binding with this ID refers to.
    pub fn role_id(&self, binding: &Id) -> Id {
        Id { namespace: binding.namespace.clone().filter(|_| !self.role.cluster_wide), name: self.role.name.clone() }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Rbac {
    pub roles: BTreeMap<Id, Rules>,
    pub bindings: BTreeMap<Id, Bound>,
}

impl Rbac {
    pub fn len(&self) -> usize {
        self.roles.len() + self.bindings.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The bindings that let one of `subjects` do this, by Kubernetes' own rules, wildcards included.
    pub fn allowing<'a>(
        &'a self,
        subjects: &'a [Subject],
        namespace: Option<&'a str>,
        wanted: &'a Permission,
        name: Option<&'a str>,
    ) -> impl Iterator<Item = &'a Id> {
        let allowing = self.bindings.iter().filter(move |(id, bound)| {
            id.namespace.as_deref().is_none_or(|only| Some(only) == namespace)
                && subjects.iter().any(|subject| bound.subjects.contains(subject))
                && self.roles.get(&bound.role_id(id)).is_some_and(|rules| {
                    rules.iter().any(|(held, only)| {
                        held.implies(wanted) && only.as_deref().is_none_or(|only| Some(only) == name)
                    })
                })
        });
        allowing.map(|(id, _)| id)
    }
}

impl Permission {
    /// Whether a rule with this cell, which may hold wildcards, gives `wanted`.
    pub fn implies(&self, wanted: &Self) -> bool {
        let part = |held: &str, wanted: &str| held == "*" || held == wanted;
        let any_parent = || {
            self.resource
                .strip_prefix("*/")
                .is_some_and(|sub| wanted.resource.split_once('/').is_some_and(|(_, s)| s == sub))
        };
        part(&self.verb, &wanted.verb)
            && part(&self.group, &wanted.group)
            && (part(&self.resource, &wanted.resource) || any_parent())
    }
}
