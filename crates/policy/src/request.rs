//! What the engine is asked. These types borrow, so asking allocates nothing.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{
    catalogue::{ActionId, ResourceType},
    syntax::{Labels, Principal, ScopePath},
};

#[derive(Debug, Clone, Copy)]
pub struct Request<'a> {
    pub principal: &'a Principal,
    pub action: ActionId,
    pub resource: Resource<'a>,
    /// What a playbook is run against.
    pub target: Option<&'a Item>,
}

#[derive(Debug, Clone, Copy)]
pub enum Resource<'a> {
    None,
    Kubernetes(Kubernetes<'a>),
    Platform(&'a Item),
}

#[derive(Debug, Clone, Copy)]
pub struct ClusterRef<'a> {
    pub name: &'a str,
    pub labels: &'a Labels,
}

#[derive(Debug, Clone, Copy)]
pub struct Kubernetes<'a> {
    pub cluster: ClusterRef<'a>,
    /// `None` under a namespaced action means all namespaces. A cluster-scoped action ignores it.
    pub namespace: Option<&'a str>,
    /// The labels of the namespace, or a Namespace object's own. `None` means that they could not be had: then
    /// no selector allows, and every selector denies.
    pub namespace_labels: Option<&'a Labels>,
    pub name: Option<&'a str>,
}

/// Something on the platform: a policy object, a cluster's record, a person or a catalogue item.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Item {
    #[serde(rename = "type")]
    pub of: ResourceType,
    pub name: Option<String>,
    pub namespace: Option<String>,
    pub id: Option<String>,
    pub agent: Option<String>,
    /// What a target's `types` matches.
    pub subtype: Option<String>,
    #[serde(default)]
    pub tags: Labels,
    #[serde(default)]
    pub labels: Labels,
    /// A RoleBinding's or AccessPolicy's own `scope`.
    pub scope: Option<ScopePath>,
}

impl Item {
    pub fn any(of: ResourceType) -> Self {
        let (tags, labels) = Default::default();
        Self { of, name: None, namespace: None, id: None, agent: None, subtype: None, tags, labels, scope: None }
    }

    pub fn named(of: ResourceType, name: &str) -> Self {
        Self { name: Some(name.into()), ..Self::any(of) }
    }
}

impl fmt::Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.of)?;
        match (&self.namespace, self.name.as_ref().or(self.id.as_ref())) {
            (Some(namespace), Some(name)) => write!(f, " {namespace}/{name}"),
            (None, Some(name)) => write!(f, " {name}"),
            (_, None) => Ok(()),
        }
    }
}
