//! The roles that every cluster starts with, such as `cluster-admin`, `edit` and `view`.
//!
//! `stock_roles.json` holds what a new kube-apiserver serves, before aggregation. An end-to-end test compares the two.

use keelward_kubernetes::rbac::{Found, Kind};
use keelward_policy::rbac::{Id, Subject};

use crate::subjects::{ALL_ACCOUNTS, AUTHENTICATED};

/// The release of Kubernetes that `stock_roles.json` was taken from.
pub(crate) const KUBERNETES_VERSION: &str = "1.34";

/// Every stock Role and ClusterRole.
pub(crate) fn roles() -> Vec<(Kind, Found)> {
    let roles: Vec<Found> = serde_json::from_str(include_str!("stock_roles.json")).expect("a test reads this file");
    roles.into_iter().map(|role| (kind_of(&role), role)).collect()
}

/// The subject that every cluster binds a stock ClusterRole to, by a ClusterRoleBinding of the same name. Only the
/// bindings that a chain can depend on are here: those of the controllers, and those of everyone.
pub(crate) fn holder(role: &Id) -> Option<Subject> {
    if role.namespace.is_some() {
        return None;
    }
    if let Some(controller) = role.name.strip_prefix("system:controller:") {
        return Some(Subject::ServiceAccount("kube-system".into(), controller.into()));
    }
    match role.name.as_str() {
        "system:kube-controller-manager" => Some(Subject::User(role.name.clone())),
        "system:basic-user" | "system:discovery" | "system:public-info-viewer" => {
            Some(Subject::Group(AUTHENTICATED.into()))
        }
        "system:service-account-issuer-discovery" => Some(Subject::Group(ALL_ACCOUNTS.into())),
        _ => None,
    }
}

fn kind_of(role: &Found) -> Kind {
    if role.metadata.namespace.is_some() { Kind::Role } else { Kind::ClusterRole }
}
