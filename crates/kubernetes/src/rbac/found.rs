//! Reading RBAC objects, whoever wrote them.

use std::{borrow::Cow, collections::BTreeSet, sync::Arc};

use itertools::iproduct;
use k8s_openapi::api::rbac::v1::{self, AggregationRule, PolicyRule};
use keelward_policy::{
    catalogue::{Permission, RBAC_GROUP},
    rbac::{Bound, Cell, Id, Rbac, RoleRef, Step, Subject},
};
use kube_core::{DynamicResourceScope, ObjectMeta, Resource};
use serde::Deserialize;

use super::kind::Kind;

/// Stands in for the group of a rule about URLs, and of a ClusterRole's aggregation rule.
const NOT_A_RESOURCE: &str = "(no resource)";

/// An object of any of the four kinds, as a cluster or an export gives it. The fields of other kinds are left empty.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Found {
    /// The object's name, namespace, labels and version.
    #[serde(deserialize_with = "crate::times::without_managed_fields")]
    pub metadata: ObjectMeta,
    /// What a role permits.
    pub rules: Option<Vec<PolicyRule>>,
    /// Which other ClusterRoles the cluster fills a ClusterRole's rules from.
    pub aggregation_rule: Option<AggregationRule>,
    /// The role that a binding gives.
    pub role_ref: v1::RoleRef,
    /// Those to whom a binding gives its role.
    pub subjects: Option<Vec<v1::Subject>>,
}

impl Found {
    /// The object's namespace and name.
    pub fn id(&self) -> Id {
        Id { namespace: self.metadata.namespace.clone(), name: self.metadata.name.clone().unwrap_or_default() }
    }

    /// The `resourceVersion` as a number, or 0 if it is none. Later writes have higher numbers.
    pub fn version(&self) -> u64 {
        let Some(version) = &self.metadata.resource_version else { return 0 };
        version.parse().unwrap_or(0)
    }

    /// All that a role permits, one verb on one resource at a time. Wildcards are kept as they are written.
    ///
    /// Rules about URLs and an aggregation rule give cells too, so that a role with one of those never equals a role
    /// without. [`is_resource`] tells them apart.
    pub fn cells(&self) -> BTreeSet<Cell> {
        let mut cells = BTreeSet::new();
        for rule in self.rules.iter().flatten() {
            let names = rule.resource_names.as_deref().unwrap_or_default();
            for permission in permissions_of(rule) {
                if names.is_empty() {
                    cells.insert((permission, None));
                } else {
                    cells.extend(names.iter().map(|name| (permission.clone(), Some(name.clone()))));
                }
            }
        }
        if self.aggregation_rule.is_some() {
            cells.insert((Permission::new(NOT_A_RESOURCE, "aggregationRule", ""), None));
        }
        cells
    }

    /// The step that would write this object.
    pub fn to_step(&self, kind: Kind) -> Step {
        if kind.is_role() {
            return Step::Role(self.id(), Some(Arc::new(self.cells())));
        }
        let role = RoleRef { cluster_wide: self.role_ref.kind == "ClusterRole", name: self.role_ref.name.clone() };
        let subjects = self.subjects.iter().flatten().map(|subject| self.read_subject(subject)).collect();
        Step::Binding(self.id(), Some(Bound { role, subjects }))
    }

    fn read_subject(&self, subject: &v1::Subject) -> Subject {
        let name = subject.name.clone();
        match subject.kind.as_str() {
            "User" => Subject::User(name),
            "Group" => Subject::Group(name),
            _ => {
                // A ServiceAccount with no namespace is in that of the binding.
                let namespace = subject.namespace.as_ref().or(self.metadata.namespace.as_ref());
                Subject::ServiceAccount(namespace.cloned().unwrap_or_default(), name)
            }
        }
    }
}

/// This lets kube list and watch any of the four kinds as a [`Found`].
impl Resource for Found {
    type DynamicType = Kind;
    type Scope = DynamicResourceScope;

    fn kind(kind: &Kind) -> Cow<'_, str> {
        kind.name().into()
    }

    fn group(_: &Kind) -> Cow<'_, str> {
        RBAC_GROUP.into()
    }

    fn version(_: &Kind) -> Cow<'_, str> {
        "v1".into()
    }

    fn plural(kind: &Kind) -> Cow<'_, str> {
        Kind::plural(*kind).into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}

/// Each of a rule's verbs, on each of its resources and URLs.
fn permissions_of(rule: &PolicyRule) -> Vec<Permission> {
    let groups = rule.api_groups.as_deref().unwrap_or_default();
    let resources = rule.resources.as_deref().unwrap_or_default();
    let urls = rule.non_resource_urls.as_deref().unwrap_or_default();

    let mut permissions = Vec::new();
    for (group, resource, verb) in iproduct!(groups, resources, &rule.verbs) {
        permissions.push(Permission::new(group, resource, verb));
    }
    for (url, verb) in iproduct!(urls, &rule.verbs) {
        permissions.push(Permission::new(NOT_A_RESOURCE, url, verb));
    }
    permissions
}

/// Whether a permission from [`Found::cells`] is on a resource, and does not stand for a URL or an aggregation rule.
pub fn is_resource(permission: &Permission) -> bool {
    permission.group != NOT_A_RESOURCE
}

/// The RBAC that these objects make up.
pub fn to_rbac(found: &[(Kind, Found)]) -> Rbac {
    let mut rbac = Rbac::default();
    for (kind, object) in found {
        rbac.apply(object.to_step(*kind));
    }
    rbac
}
