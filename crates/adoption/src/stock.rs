//! The roles that every cluster starts with, such as `cluster-admin`, `edit` and `view`.
//!
//! `stock_roles.json` holds what a new kube-apiserver serves, before aggregation. An end-to-end test compares the two.

use keelward_projector::objects::{Found, Kind};

/// The release of Kubernetes that `stock_roles.json` was taken from.
pub(crate) const KUBERNETES_VERSION: &str = "1.34";

/// Every stock Role and ClusterRole.
pub(crate) fn roles() -> Vec<(Kind, Found)> {
    let roles: Vec<Found> = serde_json::from_str(include_str!("stock_roles.json")).expect("a test reads this file");
    roles.into_iter().map(|role| (kind_of(&role), role)).collect()
}

fn kind_of(role: &Found) -> Kind {
    if role.metadata.namespace.is_some() { Kind::Role } else { Kind::ClusterRole }
}
