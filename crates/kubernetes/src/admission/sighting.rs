//! As much of a role, a binding or a workload as bears on the routes to a Secret.

use std::{borrow::Cow, collections::BTreeSet};

use keelward_policy::{
    rbac::{Bound, Cell, Id, Step},
    routes::{Need, READ_SECRETS, WRITE_CONFIG_MAPS, steps},
};
use kube_core::{ApiResource, DynamicResourceScope, ObjectMeta, Resource};
use serde::Deserialize;
use serde_json::Value;

use super::fields::{CONFIG_MAP_FIELDS, NODE_FIELDS, SECRET_FIELDS, WorkloadKind, values_at};
use crate::rbac::{Found, Kind};

/// Every pod reads it, so it is guarded in every namespace, and listed in none.
pub(super) const ROOT_CA_CONFIG_MAP: &str = "kube-root-ca.crt";

/// What is kept of one object.
#[derive(Debug, Clone, PartialEq)]
pub enum Sighting {
    /// A Role or a ClusterRole.
    Role(RoleRights),
    /// A RoleBinding or a ClusterRoleBinding.
    Binding(Bound),
    /// A pod, or what makes pods.
    Workload(Workload),
}

/// A name of `None` stands for every name.
#[derive(Debug, Clone, PartialEq)]
pub struct RoleRights {
    pub(super) has_step: bool,
    pub(super) secrets_read: BTreeSet<Option<String>>,
    pub(super) config_maps_written: BTreeSet<Option<String>>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Workload {
    pub(super) kind: &'static str,
    pub(super) is_owned: bool,
    pub(super) account: String,
    pub(super) reaches_node: bool,
    pub(super) secrets: BTreeSet<String>,
    pub(super) config_maps: BTreeSet<String>,
}

impl Sighting {
    /// Reads a role or a binding.
    pub fn of_rbac(kind: Kind, object: &Found) -> Option<Self> {
        match object.to_step(kind) {
            Step::Role(_, rules) => Some(Self::Role(RoleRights::of(&*rules?))),
            Step::Binding(_, bound) => Some(Self::Binding(bound?)),
        }
    }

    /// Reads a workload. One that takes nothing from a Secret or a ConfigMap is of no interest.
    pub fn of_workload(kind: &WorkloadKind, object: &AnyObject) -> Option<Self> {
        let pod = *values_at(&object.fields, &[kind.template, "spec"].concat()).first()?;
        let names_at = |paths: &[String]| -> BTreeSet<String> {
            let values = paths.iter().flat_map(|path| values_at(pod, path));
            values.filter_map(Value::as_str).map(Into::into).collect()
        };
        let secrets = names_at(&SECRET_FIELDS);
        let mut config_maps = names_at(&CONFIG_MAP_FIELDS);
        config_maps.remove(ROOT_CA_CONFIG_MAP);
        if secrets.is_empty() && config_maps.is_empty() {
            return None;
        }

        let account = pod["serviceAccountName"].as_str().unwrap_or("default").to_owned();
        let reaches_node =
            NODE_FIELDS.iter().any(|(path, danger)| values_at(pod, path).into_iter().any(|value| danger.is_in(value)));
        Some(Self::Workload(Workload {
            kind: kind.kind,
            is_owned: object.metadata.owner_references.is_some(),
            account,
            reaches_node,
            secrets,
            config_maps,
        }))
    }
}

impl RoleRights {
    /// A step counts even if its rule is for named objects. A rule for the empty name allows a list of all.
    fn of(cells: &BTreeSet<Cell>) -> Self {
        let names_for = |need: &Need| {
            cells
                .iter()
                .filter(|(permission, _)| need.is_met_by(permission))
                .map(|(_, name)| name.clone().filter(|name| !name.is_empty()))
                .collect()
        };
        Self {
            has_step: steps().any(|(need, _)| cells.iter().any(|(permission, _)| need.is_met_by(permission))),
            secrets_read: names_for(&READ_SECRETS),
            config_maps_written: names_for(&WRITE_CONFIG_MAPS),
        }
    }
}

/// An object of any kind. It stands in for kube's `DynamicObject`, which reads `managedFields` too.
#[derive(Debug, Clone, Deserialize)]
pub struct AnyObject {
    /// Its name, namespace, annotations and version.
    #[serde(deserialize_with = "crate::times::without_managed_fields")]
    pub metadata: ObjectMeta,
    /// All the rest.
    #[serde(flatten)]
    pub fields: Value,
}

impl AnyObject {
    /// Its namespace and name.
    pub fn id(&self) -> Id {
        Id { namespace: self.metadata.namespace.clone(), name: self.metadata.name.clone().unwrap_or_default() }
    }
}

impl Resource for AnyObject {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(of: &ApiResource) -> Cow<'_, str> {
        of.kind.as_str().into()
    }

    fn group(of: &ApiResource) -> Cow<'_, str> {
        of.group.as_str().into()
    }

    fn version(of: &ApiResource) -> Cow<'_, str> {
        of.version.as_str().into()
    }

    fn plural(of: &ApiResource) -> Cow<'_, str> {
        of.plural.as_str().into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
