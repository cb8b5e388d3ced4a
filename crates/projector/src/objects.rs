//! Between the policy crate's sets and Kubernetes' RBAC objects.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use itertools::iproduct;
use keelward_policy::{
    catalogue::{Permission, RBAC_GROUP},
    rbac::{Bound, Cell, Id, MANAGED_BY, Rbac, RoleRef, Step, Subject},
};
use kube::core::ObjectMeta;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::{Value, json};

/// Stands in for the group of a rule about URLs, and of a ClusterRole's aggregation rule.
const NOT_A_RESOURCE: &str = "(no resource)";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    ClusterRole,
    Role,
    ClusterRoleBinding,
    RoleBinding,
}

impl Kind {
    pub const ALL: [Self; 4] = [Self::ClusterRole, Self::Role, Self::ClusterRoleBinding, Self::RoleBinding];

    pub fn of(step: &Step) -> Self {
        match (step, step.id().namespace.is_some()) {
            (Step::Role(..), false) => Self::ClusterRole,
            (Step::Role(..), true) => Self::Role,
            (Step::Binding(..), false) => Self::ClusterRoleBinding,
            (Step::Binding(..), true) => Self::RoleBinding,
        }
    }

    pub fn name(self) -> String {
        format!("{self:?}")
    }

    pub fn plural(self) -> String {
        format!("{}s", self.name().to_lowercase())
    }

    pub fn is_role(self) -> bool {
        matches!(self, Self::ClusterRole | Self::Role)
    }

    pub fn path(self, id: &Id) -> String {
        let namespace = id.namespace.as_ref().map(|namespace| format!("namespaces/{namespace}/")).unwrap_or_default();
        format!(
            "/apis/{RBAC_GROUP}/v1/{namespace}{}/{}",
            self.plural(),
            utf8_percent_encode(&id.name, NON_ALPHANUMERIC)
        )
    }
}

/// Any of the four kinds, as a cluster or an export gives it.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Found {
    pub metadata: ObjectMeta,
    pub rules: Option<Vec<k8s_openapi::api::rbac::v1::PolicyRule>>,
    pub aggregation_rule: Option<k8s_openapi::api::rbac::v1::AggregationRule>,
    pub role_ref: k8s_openapi::api::rbac::v1::RoleRef,
    pub subjects: Option<Vec<k8s_openapi::api::rbac::v1::Subject>>,
}

impl kube::Resource for Found {
    type DynamicType = Kind;
    type Scope = kube::core::DynamicResourceScope;

    fn kind(kind: &Kind) -> std::borrow::Cow<'_, str> {
        kind.name().into()
    }

    fn group(_: &Kind) -> std::borrow::Cow<'_, str> {
        RBAC_GROUP.into()
    }

    fn version(_: &Kind) -> std::borrow::Cow<'_, str> {
        "v1".into()
    }

    fn plural(kind: &Kind) -> std::borrow::Cow<'_, str> {
        Kind::plural(*kind).into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}

impl Found {
    pub fn id(&self) -> Id {
        Id { namespace: self.metadata.namespace.clone(), name: self.metadata.name.clone().unwrap_or_default() }
    }

    /// Later writes have higher numbers.
    pub fn version(&self) -> u64 {
        self.metadata.resource_version.as_ref().and_then(|version| version.parse().ok()).unwrap_or_default()
    }

    pub fn cells(&self) -> BTreeSet<Cell> {
        let mut cells = BTreeSet::new();
        for rule in self.rules.iter().flatten() {
            let names = rule.resource_names.iter().flatten().cloned().map(Some);
            let names = if names.clone().next().is_some() { names.collect() } else { vec![None] };
            let resources =
                iproduct!(rule.api_groups.iter().flatten().map(String::as_str), rule.resources.iter().flatten());
            let urls = rule.non_resource_urls.iter().flatten().map(|url| (NOT_A_RESOURCE, url));
            let all = iproduct!(resources.chain(urls), &rule.verbs, &names);
            cells.extend(
                all.map(|((group, resource), verb, name)| (Permission::new(group, resource, verb), name.clone())),
            );
        }
        cells.extend(
            self.aggregation_rule.as_ref().map(|_| (Permission::new(NOT_A_RESOURCE, "aggregationRule", ""), None)),
        );
        cells
    }

    /// The step that would write this object.
    pub fn to_step(&self, kind: Kind) -> Step {
        if kind.is_role() {
            return Step::Role(self.id(), Some(Arc::new(self.cells())));
        }
        let subjects = self.subjects.iter().flatten().map(|subject| match &*subject.kind {
            "User" => Subject::User(subject.name.clone()),
            "Group" => Subject::Group(subject.name.clone()),
            _ => Subject::ServiceAccount(
                subject.namespace.clone().or(self.id().namespace).unwrap_or_default(),
                subject.name.clone(),
            ),
        });
        let role = RoleRef { cluster_wide: self.role_ref.kind == "ClusterRole", name: self.role_ref.name.clone() };
        Step::Binding(self.id(), Some(Bound { role, subjects: subjects.collect() }))
    }
}

pub fn is_resource(permission: &Permission) -> bool {
    permission.group != NOT_A_RESOURCE
}

/// As few rules as hold exactly these cells. The API server's escalation check takes time for each.
pub fn rules<'a>(cells: impl IntoIterator<Item = &'a Cell>) -> Vec<Value> {
    let mut verbs: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (permission, name) in cells {
        verbs.entry((name, &permission.group, &permission.resource)).or_default().push(&permission.verb);
    }
    let mut resources: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for ((name, group, resource), verbs) in verbs {
        resources.entry((name, group, verbs)).or_default().push(resource);
    }
    let rules = resources.into_iter().map(|((name, group, verbs), resources)| match name {
        Some(name) => json!({"apiGroups": [group], "resources": resources, "resourceNames": [name], "verbs": verbs}),
        None => json!({"apiGroups": [group], "resources": resources, "verbs": verbs}),
    });
    rules.collect()
}

pub fn metadata(namespace: Option<&str>, name: &str) -> Value {
    let mut metadata = json!({"name": name, "labels": {MANAGED_BY.0: MANAGED_BY.1}});
    namespace.into_iter().for_each(|namespace| metadata["namespace"] = namespace.into());
    metadata
}

/// The object that a step writes, or `None` for a deletion.
pub fn render(step: &Step) -> Option<Value> {
    let id = step.id();
    let mut object = json!({
        "apiVersion": format!("{RBAC_GROUP}/v1"),
        "kind": Kind::of(step).name(),
        "metadata": metadata(id.namespace.as_deref(), &id.name),
    });
    match step {
        Step::Role(_, cells) => object["rules"] = rules(cells.as_deref()?).into(),
        Step::Binding(_, bound) => {
            let Bound { role, subjects } = bound.as_ref()?;
            let kind = if role.cluster_wide { Kind::ClusterRole } else { Kind::Role };
            object["roleRef"] = json!({"apiGroup": RBAC_GROUP, "kind": kind.name(), "name": role.name});
            let subjects = subjects.iter().map(|subject| match subject {
                Subject::User(name) => json!({"apiGroup": RBAC_GROUP, "kind": "User", "name": name}),
                Subject::Group(name) => json!({"apiGroup": RBAC_GROUP, "kind": "Group", "name": name}),
                Subject::ServiceAccount(namespace, name) => {
                    json!({"kind": "ServiceAccount", "namespace": namespace, "name": name})
                }
            });
            object["subjects"] = subjects.collect();
        }
    }
    Some(object)
}

/// Every role and binding in a cluster, whoever wrote it.
pub async fn list_all(client: &kube::Client) -> Result<Vec<(Kind, Found)>, keelward_fleet::Failure> {
    let list = async |kind| {
        let (api, mut found) = (kube::Api::<Found>::all_with(client.clone(), &kind), Vec::new());
        let mut page = kube::api::ListParams::default().limit(2000);
        loop {
            let list = api.list(&page).await?;
            found.extend(list.items.into_iter().map(|object| (kind, object)));
            match list.metadata.continue_.filter(|token| !token.is_empty()) {
                Some(token) => page = page.continue_token(&token),
                None => return Ok::<_, keelward_fleet::Failure>(found),
            }
        }
    };
    Ok(futures::future::try_join_all(Kind::ALL.map(list)).await?.into_iter().flatten().collect())
}

pub fn to_rbac(found: &[(Kind, Found)]) -> Rbac {
    let mut rbac = Rbac::default();
    found.iter().for_each(|(kind, object)| rbac.apply(object.to_step(*kind)));
    rbac
}
