//! What the engine is asked. These types borrow, so asking allocates nothing.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{
    catalogue::{ActionId, ResourceType},
    syntax::{Labels, Principal, ScopePath},
};

/// Asks whether a principal may take an action on a resource.
#[derive(Debug, Clone, Copy)]
pub struct Request<'a> {
    /// Who wants to act.
    pub principal: &'a Principal,
    /// What they want to do. The ID must come from the catalogue of the policy that is asked.
    pub action: ActionId,
    /// What they want to do it to.
    pub resource: Resource<'a>,
    /// For a playbook action, the catalogue item that the playbook is run against.
    pub target: Option<&'a Item>,
}

/// What an action is taken on.
#[derive(Debug, Clone, Copy)]
pub enum Resource<'a> {
    /// Nothing: the action concerns the server as a whole, as `platform/audit/read` does.
    None,
    /// One or more objects in a cluster.
    Kubernetes(Kubernetes<'a>),
    /// Something that Keelward itself keeps.
    Platform(&'a Item),
}

/// What a policy can select a cluster by.
#[derive(Debug, Clone, Copy)]
pub struct ClusterRef<'a> {
    /// The name that the cluster is registered under.
    pub name: &'a str,
    /// The labels that a `clusterSelector` is matched against.
    pub labels: &'a Labels,
}

/// One or more objects in a cluster. Their type is not here, because the action implies it.
#[derive(Debug, Clone, Copy)]
pub struct Kubernetes<'a> {
    /// The cluster that holds the objects.
    pub cluster: ClusterRef<'a>,
    /// Their namespace. Under a namespaced action, `None` means all namespaces. A cluster-scoped action ignores it.
    pub namespace: Option<&'a str>,
    /// The labels of the namespace or, for a Namespace object, its own.
    ///
    /// `None` means that they could not be had. The decision then fails closed: a namespace selector never matches in
    /// an allow, and always matches in a deny.
    pub namespace_labels: Option<&'a Labels>,
    /// The name of the object. It is `None` for a request that names none, such as a list or a create.
    pub name: Option<&'a str>,
}

/// Something on the platform: a policy object, a cluster's record, a person or a catalogue item.
///
/// The fields are what the targets of a Scope are matched against.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Item {
    /// Its type, such as `playbook` or `config`.
    #[serde(rename = "type")]
    pub of: ResourceType,
    /// Its name.
    pub name: Option<String>,
    /// Its namespace, if it has one.
    pub namespace: Option<String>,
    /// The ID of a catalogue item.
    pub id: Option<String>,
    /// The agent that a catalogue item is recorded under.
    pub agent: Option<String>,
    /// What sort of catalogue item it is, such as `Postgres`. A target's `types` is matched against this.
    pub subtype: Option<String>,
    /// What a target's `tagSelector` is matched against.
    #[serde(default)]
    pub tags: Labels,
    /// What a target's `labelSelector` is matched against.
    #[serde(default)]
    pub labels: Labels,
    /// A RoleBinding's or AccessPolicy's own `scope`, which is where it lies in the hierarchy.
    pub scope: Option<ScopePath>,
}

impl Item {
    /// An item of which only the type is known.
    pub fn any(of: ResourceType) -> Self {
        Self {
            of,
            name: None,
            namespace: None,
            id: None,
            agent: None,
            subtype: None,
            tags: Labels::new(),
            labels: Labels::new(),
            scope: None,
        }
    }

    /// An item of which only the type and the name are known.
    pub fn named(of: ResourceType, name: &str) -> Self {
        Self { name: Some(name.into()), ..Self::any(of) }
    }
}

impl fmt::Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.of)?;

        let Some(name) = self.name.as_ref().or(self.id.as_ref()) else {
            return Ok(());
        };
        match &self.namespace {
            Some(namespace) => write!(f, " {namespace}/{name}"),
            None => write!(f, " {name}"),
        }
    }
}
