//! A Namespace as a whole object, for judging a write to it.

use keelward_policy::syntax::Labels;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

/// Where `kubectl apply` keeps a copy of what it applied.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
/// Helm gives this label, with the namespace's name, to each namespace that it would create.
const HELM_LABEL: &str = "name";
/// Admission plugins read these annotations for the nodes on which the namespace's pods may run.
const SCHEDULING_PREFIX: &str = "scheduler.alpha.kubernetes.io/";
const MANAGED_FIELDS: &str = "managedFields";
/// The metadata that an API server sets by itself.
const SERVER_METADATA: [&str; 5] = ["uid", "creationTimestamp", "resourceVersion", MANAGED_FIELDS, "generation"];

/// A Namespace as a cluster gives it. It keeps every field, so that it can be sent back whole.
#[derive(Debug, Clone, Deserialize, Serialize)]
pub struct Namespace {
    /// Its name, labels and annotations.
    pub metadata: Metadata,
    #[serde(flatten)]
    other: Map<String, Value>,
}

/// The metadata of a [`Namespace`].
#[derive(Debug, Clone, Deserialize, Serialize)]
pub struct Metadata {
    /// The namespace's name.
    pub name: String,
    /// Its labels.
    #[serde(default)]
    pub labels: Labels,
    #[serde(default)]
    annotations: Labels,
    #[serde(flatten)]
    other: Map<String, Value>,
}

impl Namespace {
    /// Its `resourceVersion`. One that has not been stored has none.
    pub fn version(&self) -> Option<&str> {
        self.metadata.other.get("resourceVersion")?.as_str()
    }

    /// The same object with the `managedFields` of another, if those have a server-side apply and differ.
    pub fn with_managers_of(mut self, other: &Self) -> Option<Self> {
        let managers = other.metadata.other.get(MANAGED_FIELDS)?;
        let has_apply = managers.as_array()?.iter().any(|manager| manager["operation"] == "Apply");
        let before = self.metadata.other.insert(MANAGED_FIELDS.into(), managers.clone());
        if has_apply && before.as_ref() != Some(managers) { Some(self) } else { None }
    }

    /// A field that differs from `before`, or in a new namespace from its default, and is neither a label nor a plain
    /// annotation. An owner, for one, would have the garbage collector delete the namespace.
    pub fn other_change_from(&self, before: Option<&Self>) -> Option<String> {
        let new = self.other_fields();
        let old = match before {
            Some(before) => before.other_fields(),
            None => Map::from_iter([("spec".into(), json!({"finalizers": ["kubernetes"]}))]),
        };
        new.keys().chain(old.keys()).find(|field| new.get(*field) != old.get(*field)).cloned()
    }

    /// Whether it differs from `before` only by what kubectl and Helm add to whatever they apply.
    pub fn is_same_as(&self, before: &Self) -> bool {
        let mut labels = self.metadata.labels.clone();
        if !before.metadata.labels.contains_key(HELM_LABEL) && labels.get(HELM_LABEL) == Some(&self.metadata.name) {
            labels.remove(HELM_LABEL);
        }
        labels == before.metadata.labels
            && self.own_annotations().eq(before.own_annotations())
            && self.other_change_from(Some(before)).is_none()
    }

    fn own_annotations(&self) -> impl Iterator<Item = (&String, &String)> {
        self.metadata.annotations.iter().filter(|(key, _)| *key != LAST_APPLIED)
    }

    fn other_fields(&self) -> Map<String, Value> {
        let mut fields = Map::new();
        for (key, value) in &self.metadata.other {
            if !SERVER_METADATA.contains(&key.as_str()) {
                fields.insert(format!("metadata.{key}"), value.clone());
            }
        }
        for (key, value) in &self.metadata.annotations {
            if key.starts_with(SCHEDULING_PREFIX) {
                fields.insert(format!("the annotation {key}"), value.as_str().into());
            }
        }
        if let Some(spec) = self.other.get("spec") {
            fields.insert("spec".into(), spec.clone());
        }
        fields
    }
}

#[cfg(test)]
mod tests {
    use keelward_lab::check_each;

    use super::*;

    fn namespace(mut metadata: Value) -> Namespace {
        metadata["name"] = "shop".into();
        serde_json::from_value(json!({"metadata": metadata, "spec": {"finalizers": ["kubernetes"]}})).unwrap()
    }

    #[test]
    fn bookkeeping_is_no_change_and_only_labels_and_plain_annotations_are_a_plain_one() {
        let node_selector = format!("{SCHEDULING_PREFIX}node-selector");
        let cases = [
            (json!({"uid": "1", "labels": {"name": "shop"}, "annotations": {LAST_APPLIED: "{}"}}), true, None),
            (json!({"labels": {"name": "bank"}}), false, None),
            (json!({"annotations": {"owner": "ana"}}), false, None),
            (json!({"ownerReferences": [{}]}), false, Some("metadata.ownerReferences".to_owned())),
            (json!({"annotations": {&node_selector: ""}}), false, Some(format!("the annotation {node_selector}"))),
        ];
        let before = namespace(json!({}));
        check_each(cases, |(metadata, is_same, other_change)| {
            let after = namespace(metadata);
            assert_eq!(after.is_same_as(&before), is_same);
            assert_eq!(after.other_change_from(Some(&before)), other_change);
            assert_eq!(after.other_change_from(None), other_change);
        });
    }
}
