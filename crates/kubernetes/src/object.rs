//! What the objects that Keelward builds have in common.

use std::collections::BTreeMap;

use keelward_policy::rbac::MANAGED_BY;
use kube_core::ObjectMeta;
use serde::Serialize;
use serde_json::Value;

/// Metadata with the label that marks an object as Keelward's.
pub(crate) fn managed_metadata(namespace: Option<&str>, name: &str) -> ObjectMeta {
    let (label, value) = MANAGED_BY;
    ObjectMeta {
        name: Some(name.into()),
        namespace: namespace.map(Into::into),
        labels: Some(BTreeMap::from([(label.into(), value.into())])),
        ..ObjectMeta::default()
    }
}

/// A `k8s-openapi` value as JSON, so that objects of several kinds can go into one list.
pub(crate) fn to_json(object: &impl Serialize) -> Value {
    serde_json::to_value(object).expect("every map in a Kubernetes object has text for its keys")
}
