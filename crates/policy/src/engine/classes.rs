//! The catalogue's actions, sorted by what they act on.

use super::site::Extent;
use crate::{
    catalogue::{ActionSet, Catalogue, Class, ResourceType, Restart},
    routes::{Barrier, actions_behind},
};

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
    pub restarts: [Restart; 3],
    /// Just `k8s/secrets/reveal`.
    pub reveal: ActionSet,
    /// Just `k8s/serviceaccounts/token`.
    pub token: ActionSet,
    /// The actions that can open a shell: `k8s/pods/exec` and `k8s/nodes/proxy`.
    pub shells: ActionSet,
    /// What a deny with `closeIndirectRoutes` refuses throughout each cluster in which it holds.
    pub closed_outright: ActionSet,
    /// The actions of every indirect route to a Secret.
    pub routes_to_secrets: ActionSet,
}

impl Classes {
    pub fn new(catalogue: &Catalogue) -> Self {
        let select = |is_wanted: fn(Class) -> bool| catalogue.select(|action| is_wanted(action.class));
        let closed_outright = actions_behind(Barrier::Engine, catalogue);
        Self {
            reveal: catalogue.select(|action| action.name == "k8s/secrets/reveal"),
            token: catalogue.select(|action| action.name == "k8s/serviceaccounts/token"),
            shells: catalogue.select(|action| matches!(&*action.name, "k8s/pods/exec" | "k8s/nodes/proxy")),
            routes_to_secrets: [&closed_outright, &actions_behind(Barrier::Admission, catalogue)].into_iter().sum(),
            closed_outright,
            restarts: catalogue.restarts(),
            namespaced: select(Class::is_namespaced),
            cluster_scoped: select(Class::is_cluster_scoped),
            namespace_change: select(|class| class == Class::NamespaceChange),
            data: select(|class| class == Class::Data),
            unprojected: catalogue.select(|action| action.class.is_kubernetes() && action.carries.is_empty()),
            on_bindings: select(|class| class.platform_type() == Some(ResourceType::RoleBinding)),
        }
    }

    /// Those of the actions that restart a sort of workload which the others cannot write.
    pub fn restarts_without_write(&self, actions: &ActionSet) -> ActionSet {
        let alone = self.restarts.iter().filter(|it| actions.contains(it.restart) && !actions.contains(it.write));
        alone.map(|it| it.restart).collect()
    }

    /// The actions that can be used on the objects of an extent.
    pub fn at(&self, extent: Extent) -> &ActionSet {
        match extent {
            Extent::ClusterScoped => &self.cluster_scoped,
            Extent::AllNamespaces | Extent::Namespace(..) => &self.namespaced,
        }
    }
}
