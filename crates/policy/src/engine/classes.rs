//! The catalogue's actions, sorted by what they act on.

use super::site::Extent;
use crate::catalogue::{ActionSet, Catalogue, Class, ResourceType};

/// A set for each class of action, so that one intersection finds, say, the namespaced actions of a Role.
#[derive(Debug)]
pub(crate) struct Classes {
    /// Actions on namespaced Kubernetes objects, data actions included.
    pub namespaced: ActionSet,
    /// Actions on cluster-scoped Kubernetes objects, Namespaces included.
    pub cluster_scoped: ActionSet,
    /// Writing and deleting Namespaces.
    pub namespace_change: ActionSet,
    /// Actions that Keelward alone serves: Secret metadata and Helm.
    pub data: ActionSet,
    /// Actions in clusters that no RBAC role stands for: the data actions, and those that only a full name allows.
    pub unprojected: ActionSet,
    /// Actions on Keelward's own RoleBindings: `platform/roleBinding/*`.
    pub on_bindings: ActionSet,
}

impl Classes {
    pub fn new(catalogue: &Catalogue) -> Self {
        let select = |is_wanted: fn(Class) -> bool| catalogue.select(|action| is_wanted(action.class));
        Self {
            namespaced: select(Class::is_namespaced),
            cluster_scoped: select(Class::is_cluster_scoped),
            namespace_change: select(|class| class == Class::NamespaceChange),
            data: select(|class| class == Class::Data),
            unprojected: catalogue.select(|action| action.class.is_kubernetes() && action.carries.is_empty()),
            on_bindings: select(|class| class.platform_type() == Some(ResourceType::RoleBinding)),
        }
    }

    /// The actions that can be used on the objects of an extent.
    pub fn at(&self, extent: Extent) -> &ActionSet {
        match extent {
            Extent::ClusterScoped => &self.cluster_scoped,
            Extent::AllNamespaces | Extent::Namespace(..) => &self.namespaced,
        }
    }
}
