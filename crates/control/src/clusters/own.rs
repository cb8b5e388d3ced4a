//! Where a caller works: their clusters, and the namespace that a context for each should open in.
use jiff::Timestamp;
use keelward_authority::{
    Cluster, Operation, Result, State,
    actions::{Look, Sight},
};
use keelward_fleet::kubeconfig::{self, NamedContext};
use keelward_kubernetes::to_yaml;
use keelward_policy::{
    rbac::Namespaces,
    syntax::{Labels, Principal},
};

use super::listing::visible;
use crate::control::Control;

/// A cluster in which the caller has a right, or may ask for one.
pub struct OwnCluster {
    /// Its name.
    pub name: String,
    /// A namespace that they hold, or else one that they may ask for. It is `default` if that will do.
    pub namespace: Option<String>,
    /// Whether they hold any of its namespaces without asking.
    pub holds_namespace: bool,
}

/// The caller's clusters. Namespaces are as the projector last saw them.
pub async fn own(control: &Control, operation: &Operation) -> Result<Vec<OwnCluster>> {
    let state = operation.state()?;
    operation.look(&state, Look::OwnClusters)?;
    let who = operation.principal()?;

    let mut own = Vec::new();
    for cluster in state.records.clusters.values().filter(|cluster| !cluster.removing) {
        let has_right = state.policy.has_right_in_cluster(who, cluster.id(), Timestamp::now());
        if has_right && operation.sight(&state, cluster) != Sight::Hidden {
            own.push(own_cluster(&state, who, cluster, &control.namespaces(cluster).await?));
        }
    }
    Ok(own)
}

fn own_cluster(state: &State, who: &Principal, cluster: &Cluster, namespaces: &Namespaces) -> OwnCluster {
    let policy = &state.policy;
    let now = Timestamp::now();
    let first = |is_wanted: &dyn Fn((&str, &Labels)) -> bool| {
        let default_first = namespaces.get_key_value("default").into_iter().chain(namespaces);
        default_first
            .map(|(name, labels)| (name.as_str(), labels))
            .find(|it| is_wanted(*it))
            .map(|(name, _)| name.to_owned())
    };
    let held = first(&|namespace| policy.has_right_in_namespace(who, cluster.id(), namespace, now));
    let holds_namespace = held.is_some();
    let offers = policy.offers_to(who);
    let is_offered = |namespace: (&str, &Labels)| {
        offers.iter().any(|offer| policy.gives_anything_in(offer, cluster.id(), Some(namespace)))
    };
    OwnCluster { name: cluster.name.to_string(), namespace: held.or_else(|| first(&is_offered)), holds_namespace }
}

/// A kubeconfig for the clusters that the caller may see, or for just one, as YAML. It holds no secret.
pub async fn kubeconfig(control: &Control, operation: &Operation, name: Option<&str>) -> Result<String> {
    let settings = operation.authority().settings();
    let state = operation.state()?;
    let mut contexts = Vec::new();
    for visible in visible(operation, name)? {
        let cluster = state.find_cluster(visible.name())?;
        let own = own_cluster(&state, operation.principal()?, cluster, &control.namespaces(cluster).await?);
        let server = format!("{}/k8s/{}", settings.public_url, own.name);
        contexts.push(NamedContext {
            name: own.name,
            cluster: kubeconfig::endpoint(&server, settings.public_ca.as_deref()),
            user: kubeconfig::plugin("keelward", &settings.public_url, []),
            namespace: own.namespace,
        });
    }
    Ok(to_yaml(&kubeconfig::assemble(&contexts)))
}
