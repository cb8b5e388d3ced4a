//! The objects that a cluster's admin installs, and that the projector cannot change for itself.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use k8s_openapi::api::core::v1::{ConfigMap, Namespace, ServiceAccount};
use keelward_policy::{
    catalogue::{Catalogue, Permission, RBAC_GROUP},
    rbac::{
        ADMINISTER_GROUP, Bound, Cell, GATEWAY_GROUP, Id, NAME_PREFIX, Plan, Rbac, RoleRef, Step, Subject, TEAM_PREFIX,
        direct_audience,
    },
};
use serde_json::{Value, json};

use crate::{
    crds,
    object::{managed_metadata, to_json},
    rbac::render,
    yaml::to_yaml,
};

/// The namespace that holds Keelward's ServiceAccounts.
pub const SYSTEM_NAMESPACE: &str = "keelward-system";
/// The name of the agent's ServiceAccount, Role, RoleBinding and Deployment.
pub const AGENT: &str = "keelward-agent";
/// The name of the ConfigMap that [`config_map`] makes.
pub const CONFIG_MAP: &str = "keelward-kubeapi-oidc";
/// Where the guard's configuration expects the file from `keelward cluster guard-kubeconfig`.
pub const GUARD_KUBECONFIG: &str = "/etc/kubernetes/keelward/guard.kubeconfig";

/// The type of the empty Secrets to which the tokens that the server holds are bound.
pub const ANCHOR_TYPE: &str = "keelward.dev/token-anchor";

/// The annotation of [`SYSTEM_NAMESPACE`] that says whether the cluster's admin lets Keelward administer it.
pub const ADMINISTER_ANNOTATION: &str = "keelward.dev/administer";

/// The ClusterRole and binding by which the gateway asks what a ServiceAccount may do.
const REVIEWS_ROLE: &str = "keelward-gateway-reviews";

/// One of Kubernetes' own ClusterRoles that a team can bind in its namespaces.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct StockRole(&'static str);

impl StockRole {
    /// Each of them, the narrowest first.
    pub const ALL: [Self; 2] = [Self("view"), Self("edit")];

    /// The ClusterRole's name.
    pub fn name(self) -> &'static str {
        self.0
    }

    /// The group that may bind it. The gateway asserts it only for a RoleBinding.
    pub fn group(self) -> String {
        format!("keelward:bind:{}", self.0)
    }

    fn installed_name(self) -> String {
        format!("keelward-gateway-bind-{}", self.0)
    }
}

/// One of Keelward's two ServiceAccounts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Account {
    /// Sends callers' requests, by impersonating them.
    Gateway,
    /// Writes RBAC, and watches what decisions depend on.
    Projector,
}

impl Account {
    /// The name of the ServiceAccount, and also of its roles and bindings.
    pub fn name(self) -> &'static str {
        match self {
            Self::Gateway => "keelward-gateway",
            Self::Projector => "keelward-projector",
        }
    }

    /// How the names of the empty Secrets begin to which its tokens are bound.
    pub fn anchor_prefix(self) -> String {
        format!("{}-", self.name())
    }

    fn subject(self) -> Subject {
        Subject::ServiceAccount(SYSTEM_NAMESPACE.into(), self.name().into())
    }
}

/// What a cluster must be told about Keelward, so that people can sign in to it directly.
#[derive(Debug, Clone, Copy)]
pub struct Issuer<'a> {
    /// Where the cluster reaches Keelward.
    pub url: &'a str,
    /// What it must trust there, as PEM, unless its system does.
    pub ca: Option<&'a str>,
    /// Stands before a principal's ID in its Kubernetes user name.
    pub user_prefix: &'a str,
}

/// Every permission that the catalogue can express. Kubernetes lets the projector grant only what it holds itself, so
/// it is given all of these.
pub fn ceiling(catalogue: &Catalogue) -> BTreeSet<Permission> {
    catalogue.permissions().map(|(permission, _)| permission.clone()).collect()
}

/// Whether a role or binding is a part of the installation, and so of no projection.
pub fn is_installed(id: &Id) -> bool {
    if id.name == AGENT {
        return id.namespace.as_deref() == Some(SYSTEM_NAMESPACE);
    }
    let has_account_name = id.name == Account::Gateway.name() || id.name == Account::Projector.name();
    if has_account_name {
        return matches!(id.namespace.as_deref(), None | Some(SYSTEM_NAMESPACE));
    }
    !id.name.starts_with(NAME_PREFIX) && groups_rbac(true).iter().any(|step| step.id() == id)
}

/// The roles and bindings of the gateway's groups that the projector could not write. They are all cluster-wide.
pub fn groups_rbac(with_administering: bool) -> Vec<Step> {
    let mut steps = Vec::new();
    for role in StockRole::ALL {
        let rights = [(Permission::new(RBAC_GROUP, "clusterroles", "bind"), Some(role.name().into()))];
        steps.extend(give(&role.installed_name(), None, rights.into(), Subject::Group(role.group())));
    }
    if with_administering {
        steps.extend(administering_rbac());
    }
    steps
}

/// The ClusterRoleBinding that gives `cluster-admin` to the gateway's group for administering.
pub fn administer_binding() -> Id {
    Id { namespace: None, name: "keelward-administer".into() }
}

/// The roles and bindings that `--no-administer` leaves out.
pub fn administering_rbac() -> Vec<Step> {
    let bound = Bound {
        role: RoleRef { cluster_wide: true, name: "cluster-admin".into() },
        subjects: BTreeSet::from([Subject::Group(ADMINISTER_GROUP.into())]),
    };
    let mut steps = vec![Step::Binding(administer_binding(), Some(bound))];
    let rights = [(Permission::new("", "serviceaccounts", "impersonate"), None)];
    steps.extend(give(REVIEWS_ROLE, None, rights.into(), Account::Gateway.subject()));
    steps
}

/// The projector's ClusterRole, which is the ceiling.
pub fn ceiling_role(catalogue: &Catalogue) -> Value {
    role_and_binding(Account::Projector, None, projector_rights(catalogue)).remove(0)
}

/// The objects to install in a cluster, in the order in which to apply them.
///
/// The installer skips an object if the cluster's copy has every field of it, so no field is set here that the API
/// server would drop or rewrite.
///
/// `administer` says whether Keelward may administer the cluster. An installer that does not ask its user gives `None`,
/// and that is then left as it is.
pub fn installation(cluster: &str, catalogue: &Catalogue, settings: Issuer, administer: Option<bool>) -> Vec<Value> {
    let mut namespace = Namespace { metadata: managed_metadata(None, SYSTEM_NAMESPACE), ..Default::default() };
    if let Some(administer) = administer {
        namespace.metadata.annotations = Some([(ADMINISTER_ANNOTATION.into(), administer.to_string())].into());
    }
    let mut objects = vec![
        to_json(&namespace),
        to_json(&service_account(Account::Gateway.name())),
        to_json(&service_account(Account::Projector.name())),
    ];
    objects.extend(role_and_binding(Account::Gateway, None, impersonation_rights()));
    objects.extend(role_and_binding(Account::Gateway, Some(SYSTEM_NAMESPACE), renewal_rights()));
    objects.extend(role_and_binding(Account::Projector, None, projector_rights(catalogue)));
    objects.extend(groups_rbac(administer == Some(true)).iter().filter_map(render));
    objects.push(config_map(cluster, settings));
    objects
}

/// The objects of a projection, roles first.
pub fn projected(rbac: &Rbac) -> Vec<Value> {
    Plan::between(&Rbac::default(), rbac).grants.iter().filter_map(render).collect()
}

/// A ConfigMap with the two files that an API server needs for direct sign-in, ready to use.
pub fn config_map(cluster: &str, settings: Issuer) -> Value {
    let files = BTreeMap::from([
        ("authentication.yaml".into(), to_yaml(&authentication_configuration(cluster, settings))),
        ("authorization.yaml".into(), to_yaml(&authorization_configuration(settings.user_prefix))),
    ]);
    let metadata = managed_metadata(Some(SYSTEM_NAMESPACE), CONFIG_MAP);
    to_json(&ConfigMap { metadata, data: Some(files), ..Default::default() })
}

pub(crate) fn service_account(name: &str) -> ServiceAccount {
    ServiceAccount {
        metadata: managed_metadata(Some(SYSTEM_NAMESPACE), name),
        automount_service_account_token: Some(false),
        ..Default::default()
    }
}

/// The gateway can do nothing as itself, so a request that lost its headers fails.
fn impersonation_rights() -> BTreeSet<Cell> {
    BTreeSet::from([
        (Permission::new("", "users", "impersonate"), None),
        (Permission::new("", "groups", "impersonate"), None),
    ])
}

/// The gateway may get a new token for its own account, and for no other.
fn renewal_rights() -> BTreeSet<Cell> {
    let own_name = Account::Gateway.name().to_owned();
    BTreeSet::from([(Permission::new("", "serviceaccounts/token", "create"), Some(own_name))])
}

fn projector_rights(catalogue: &Catalogue) -> BTreeSet<Cell> {
    let permissions = ceiling(catalogue).into_iter().chain(crds::permissions());
    permissions.map(|permission| (permission, None)).collect()
}

/// The two objects that give an account these rights in one namespace, or with `None` in the whole cluster.
fn role_and_binding(account: Account, namespace: Option<&str>, rights: BTreeSet<Cell>) -> Vec<Value> {
    give(account.name(), namespace, rights, account.subject()).iter().filter_map(render).collect()
}

/// A role with these rights, and a binding of it to the subject. Both have this name.
pub(crate) fn give(name: &str, namespace: Option<&str>, rights: BTreeSet<Cell>, subject: Subject) -> [Step; 2] {
    let id = Id { namespace: namespace.map(Into::into), name: name.into() };
    let role = RoleRef { cluster_wide: namespace.is_none(), name: name.into() };
    let bound = Bound { role, subjects: BTreeSet::from([subject]) };
    [Step::Role(id.clone(), Some(Arc::new(rights))), Step::Binding(id, Some(bound))]
}

/// The file that makes an API server accept Keelward's direct tokens for this cluster.
///
/// `k8s-openapi` has no types for the API server's files. They are compared as text, so a change in the order of their
/// keys rewrites the ConfigMap in every cluster.
fn authentication_configuration(cluster: &str, settings: Issuer) -> Value {
    let mut issuer = json!({"url": settings.url, "audiences": [direct_audience(cluster)]});
    if let Some(pem) = settings.ca {
        issuer["certificateAuthority"] = pem.into();
    }
    json!({
        "apiVersion": "apiserver.config.k8s.io/v1beta1",
        "kind": "AuthenticationConfiguration",
        "jwt": [{
            "issuer": issuer,
            "claimMappings": {
                "username": {"claim": "sub", "prefix": settings.user_prefix},
                "groups": {"claim": "groups", "prefix": TEAM_PREFIX},
            },
        }],
    })
}

/// The file that makes an API server ask the guard, before its own authorizers, about those who signed in directly.
fn authorization_configuration(user_prefix: &str) -> Value {
    // A JSON string is a CEL string too, so this quotes them.
    let quoted_prefix = Value::from(user_prefix);
    let quoted_gateway_group = Value::from(GATEWAY_GROUP);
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
            {"expression": format!("request.user.startsWith({quoted_prefix})")},
            {"expression": format!("!({quoted_gateway_group} in request.groups)")},
        ],
    });
    json!({
        "apiVersion": "apiserver.config.k8s.io/v1",
        "kind": "AuthorizationConfiguration",
        "authorizers": [
            {"type": "Webhook", "name": "keelward-guard", "webhook": guard},
            {"type": "Node", "name": "node"},
            {"type": "RBAC", "name": "rbac"},
        ],
    })
}

#[cfg(test)]
mod tests {
    use keelward_lab::check_each;
    use keelward_policy::{Facts, Policy, object::Objects};

    use super::*;
    use crate::rbac::{Found, Kind, to_rbac};

    const ISSUER: Issuer = Issuer { url: "https://keelward.test", ca: None, user_prefix: "oidc:" };

    fn installed_objects() -> Vec<Value> {
        let policy = Policy::compile(Objects::default(), Facts::default());
        installation("prod", policy.catalogue(), ISSUER, None)
    }

    fn installed_rbac() -> Rbac {
        let mut found = Vec::new();
        for object in installed_objects() {
            if let Some(kind) = Kind::ALL.into_iter().find(|kind| object["kind"] == kind.name()) {
                found.push((kind, serde_json::from_value::<Found>(object).unwrap()));
            }
        }
        to_rbac(&found)
    }

    #[test]
    fn the_gateway_can_only_impersonate_and_renew_its_own_token() {
        let rbac = installed_rbac();
        let cases = [
            (Account::Gateway, "users", "impersonate", None, true),
            (Account::Gateway, "serviceaccounts", "impersonate", None, false),
            (Account::Gateway, "serviceaccounts/token", "create", Some("keelward-gateway"), true),
            (Account::Gateway, "serviceaccounts/token", "create", Some("keelward-projector"), false),
            (Account::Gateway, "pods", "list", None, false),
            (Account::Projector, "pods", "list", None, true),
        ];
        check_each(cases, |(account, resource, verb, name, expected)| {
            let subjects = [Subject::ServiceAccount(SYSTEM_NAMESPACE.into(), account.name().into())];
            let wanted = Permission::new("", resource, verb);
            let is_allowed = rbac.allowing(&subjects, Some(SYSTEM_NAMESPACE), &wanted, name).next().is_some();
            assert_eq!(is_allowed, expected);
        });
    }

    #[test]
    fn installed_roles_and_bindings_are_told_from_namesakes_in_other_namespaces() {
        let rbac = installed_rbac();
        assert_eq!(rbac.len(), 10);
        check_each(rbac.roles.keys().chain(rbac.bindings.keys()), |id| assert!(is_installed(id)));
        assert!(!is_installed(&Id { namespace: Some("payments".into()), name: "keelward-gateway".into() }));
    }

    /// A field that the API server does not give back would make the installer write the object every time.
    #[test]
    fn the_namespace_comes_first_and_it_and_the_accounts_have_no_needless_field() {
        let objects = installed_objects();
        let labels = json!({"app.kubernetes.io/managed-by": "keelward"});
        let namespace = json!({
            "apiVersion": "v1",
            "kind": "Namespace",
            "metadata": {"name": "keelward-system", "labels": labels},
        });
        let account = json!({
            "apiVersion": "v1",
            "kind": "ServiceAccount",
            "metadata": {"namespace": "keelward-system", "name": "keelward-gateway", "labels": labels},
            "automountServiceAccountToken": false,
        });
        assert_eq!(objects[..2], [namespace, account]);
    }

    #[test]
    fn the_guard_is_asked_only_about_those_who_signed_in_directly() {
        let configuration = authorization_configuration("oidc:");
        let conditions = json!([
            {"expression": r#"request.user.startsWith("oidc:")"#},
            {"expression": r#"!("keelward:gateway" in request.groups)"#},
        ]);
        assert_eq!(configuration["authorizers"][0]["webhook"]["matchConditions"], conditions);
    }
}
