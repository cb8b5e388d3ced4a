//! The objects that a cluster's admin installs, and that the projector cannot change for itself.

use std::{collections::BTreeSet, sync::Arc};

use keelward_authority::Settings;
use keelward_fleet::{Account, SYSTEM_NAMESPACE};
use keelward_policy::{
    catalogue::{Catalogue, Permission},
    rbac::{Bound, Cell, GATEWAY_GROUP, Id, Plan, Rbac, RoleRef, Step, Subject, TEAM_PREFIX, direct_audience},
};
use serde_json::{Value, json};

use crate::objects::{metadata, render};

pub const CONFIG_MAP: &str = "keelward-kubeapi-oidc";
/// Where the guard's configuration expects the file from `keelward cluster guard-kubeconfig`.
pub const GUARD_KUBECONFIG: &str = "/etc/kubernetes/keelward/guard.kubeconfig";

/// Every rule that the catalogue can express.
pub fn ceiling(catalogue: &Catalogue) -> BTreeSet<Permission> {
    catalogue.iter().flat_map(|(_, action)| action.carries.iter().cloned()).collect()
}

pub(crate) fn is_installed(id: &Id) -> bool {
    [Account::Gateway, Account::Projector].iter().any(|account| id.name == account.name())
        && id.namespace.as_deref().is_none_or(|namespace| namespace == SYSTEM_NAMESPACE)
}

fn give(account: Account, namespace: Option<&str>, cells: BTreeSet<Cell>) -> impl Iterator<Item = Value> {
    let id = Id { namespace: namespace.map(Into::into), name: account.name().into() };
    let role = RoleRef { cluster_wide: namespace.is_none(), name: id.name.clone() };
    let subjects = [Subject::ServiceAccount(SYSTEM_NAMESPACE.into(), id.name.clone())].into();
    [Step::Role(id.clone(), Some(Arc::new(cells))), Step::Binding(id, Some(Bound { role, subjects }))]
        .into_iter()
        .filter_map(|step| render(&step))
}

/// In the order in which to apply them.
pub fn installation(cluster: &str, catalogue: &Catalogue, settings: &Settings) -> Vec<Value> {
    let account = |account: Account| {
        let metadata = metadata(Some(SYSTEM_NAMESPACE), account.name());
        json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata, "automountServiceAccountToken": false})
    };
    // The gateway can do nothing as itself, so a request that lost its headers fails.
    let impersonate = ["users", "groups"].map(|whom| (Permission::new("", whom, "impersonate"), None));
    let renew = (Permission::new("", "serviceaccounts/token", "create"), Some(Account::Gateway.name().into()));
    [
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata(None, SYSTEM_NAMESPACE)}),
        account(Account::Gateway),
        account(Account::Projector),
    ]
    .into_iter()
    .chain(give(Account::Gateway, None, impersonate.into()))
    .chain(give(Account::Gateway, Some(SYSTEM_NAMESPACE), [renew].into()))
    .chain(give(
        Account::Projector,
        None,
        ceiling(catalogue).into_iter().chain(crate::crds::permissions()).map(|permission| (permission, None)).collect(),
    ))
    .chain([config_map(cluster, settings)])
    .collect()
}

/// The objects of a projection, roles first.
pub fn projected(rbac: &Rbac) -> Vec<Value> {
    Plan::between(&Rbac::default(), rbac).grants.iter().filter_map(render).collect()
}

pub fn to_yaml(value: &Value) -> String {
    // JSON is YAML too.
    serde_saphyr::to_string(value).unwrap_or_else(|_| value.to_string())
}

/// The API server's two configuration files, ready to use.
pub(crate) fn config_map(cluster: &str, settings: &Settings) -> Value {
    let mut issuer = json!({"url": settings.public_url, "audiences": [direct_audience(cluster)]});
    settings.public_ca.iter().for_each(|pem| issuer["certificateAuthority"] = pem.clone().into());
    let authentication = json!({
        "apiVersion": "apiserver.config.k8s.io/v1beta1",
        "kind": "AuthenticationConfiguration",
        "jwt": [{
            "issuer": issuer,
            "claimMappings": {
                "username": {"claim": "sub", "prefix": settings.user_prefix},
                "groups": {"claim": "groups", "prefix": TEAM_PREFIX},
            },
        }],
    });
    let guard = json!({
        "timeout": "3s",
        "subjectAccessReviewVersion": "v1",
        "matchConditionSubjectAccessReviewVersion": "v1",
        "cacheAuthorizedRequests": false,
        "cacheUnauthorizedRequests": false,
        "failurePolicy": "Deny",
        "connectionInfo": {"type": "KubeConfigFile", "kubeConfigFile": GUARD_KUBECONFIG},
        // An outage must stop only those who sign in directly. No direct token can claim the gateway's group.
        "matchConditions": [
            {"expression": format!("request.user.startsWith({})", json!(settings.user_prefix))},
            {"expression": format!("!({} in request.groups)", json!(GATEWAY_GROUP))},
        ],
    });
    let authorization = json!({
        "apiVersion": "apiserver.config.k8s.io/v1",
        "kind": "AuthorizationConfiguration",
        "authorizers": [
            {"type": "Webhook", "name": "keelward-guard", "webhook": guard},
            {"type": "Node", "name": "node"},
            {"type": "RBAC", "name": "rbac"},
        ],
    });
    json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": metadata(Some(SYSTEM_NAMESPACE), CONFIG_MAP),
        "data": {"authentication.yaml": to_yaml(&authentication), "authorization.yaml": to_yaml(&authorization)},
    })
}
