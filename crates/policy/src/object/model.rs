//! A whole object: its key, its labels and its spec.

use std::{collections::BTreeMap, sync::Arc};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{API_VERSION, Constraint, Key, Spec};
use crate::{
    Item,
    syntax::{Labels, Name, ScopePath},
};

/// The objects of a policy, by key. Each is shared, so that two revisions of a policy hold an unchanged object once.
pub type Objects = BTreeMap<Key, Arc<Object>>;

/// The name of an object, with its labels and annotations.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Metadata {
    /// Up to 253 letters, digits, `-`, `_` and `.`, starting with a letter or digit.
    pub name: Name,
    /// A folder for names, unrelated to Kubernetes namespaces. The default is `default`. Some kinds have none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<Name>,
    /// Labels, by which a Scope's `labelSelector` can select this object.
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    pub labels: Labels,
    /// Notes for people and tools. They have no effect on access.
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    pub annotations: Labels,
}

/// One object of a policy. Deserializing one goes through [`decode`](crate::load::decode), with all of its checks.
#[derive(Debug, Clone, PartialEq)]
pub struct Object {
    /// Its kind, namespace and name.
    pub key: Key,
    /// Its `metadata.labels`.
    pub labels: Labels,
    /// Its `metadata.annotations`.
    pub annotations: Labels,
    /// What it says. The variant must be that of the key's kind.
    pub spec: Spec,
}

// No spec holds a NaN. With `Eq`, two `Arc`s of one object compare equal without being read.
impl Eq for Object {}

impl Object {
    /// An object with no labels or annotations. The spec is not checked.
    pub fn new(key: Key, spec: Spec) -> Self {
        Self { key, labels: Labels::new(), annotations: Labels::new(), spec }
    }

    /// The `scope` of a RoleBinding or AccessPolicy. Other kinds have none.
    pub fn path(&self) -> Option<&ScopePath> {
        match &self.spec {
            Spec::RoleBinding(binding) => Some(&binding.scope),
            Spec::AccessPolicy(policy) => Some(&policy.scope),
            _ => None,
        }
    }

    /// The `constraint` of a RoleBinding or AccessPolicy, if it has one.
    pub(crate) fn constraint(&self) -> Option<&Constraint> {
        match &self.spec {
            Spec::RoleBinding(binding) => binding.constraint.as_deref(),
            Spec::AccessPolicy(policy) => policy.constraint.as_deref(),
            _ => None,
        }
    }

    /// The object as the resource of a platform action.
    pub fn as_item(&self) -> Item {
        Item { labels: self.labels.clone(), scope: self.path().cloned(), ..self.key.as_item() }
    }

    /// The object in its written form, with `apiVersion`, `kind`, `metadata` and `spec`. Credentials are not masked.
    pub fn to_json(&self) -> Value {
        let metadata = Metadata {
            name: self.key.name.clone(),
            namespace: self.key.namespace.clone(),
            labels: self.labels.clone(),
            annotations: self.annotations.clone(),
        };
        json!({"apiVersion": API_VERSION, "kind": self.key.kind, "metadata": metadata, "spec": self.spec})
    }
}

impl Serialize for Object {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_json().serialize(serializer)
    }
}
