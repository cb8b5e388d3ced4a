//! One Secret without its values.
//!
//! The cluster's answer is parsed into types that have no place for a value, and written again from those. So what
//! is not named here cannot pass, including fields that Kubernetes has yet to invent.
//!
//! The result is deliberately not a valid Secret. An API server refuses to store it, whoever sends it and by
//! whatever way, so a masked copy can never overwrite the values that it hides.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize, Serializer, de::IgnoredAny};
use serde_json::Value;
use serde_with::skip_serializing_none;

/// With this header a read of Secrets is masked, and decided as `k8s/secrets/readMetadata`, even for someone who
/// could reveal them.
pub const REDACT_HEADER: &str = "keelward-redact";

/// The form in which a request asks for Secrets.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// As they are stored. The client will take what it gets for the real thing.
    Whole,
    /// A table, or metadata alone.
    Summary,
    /// For `kubectl describe`, which prints the keys and no value.
    Description,
    /// With the values masked, as [`REDACT_HEADER`] asks.
    Masked,
}

/// Stands for a value. It is not base64, as the values of a Secret must be.
const HIDDEN: &str = "(hidden)";

/// The annotation on an object from which anything was hidden. With its space, it is not a valid key.
const MARK: &str = "keelward.dev/masked copy";
const MARK_TEXT: &str = "values are hidden, so this copy cannot be stored";

/// Annotations often hold a copy of the whole object (`kubectl apply` writes one), so only these keep their text.
const HARMLESS_ANNOTATIONS: [&str; 4] = [
    "kubernetes.io/service-account.name",
    "kubernetes.io/service-account.uid",
    "meta.helm.sh/release-name",
    "meta.helm.sh/release-namespace",
];

/// A bookmark marks the end of a watch's initial events with this annotation.
const INITIAL_EVENTS_END: (&str, &str) = ("k8s.io/initial-events-end", "true");

/// What is written in place of a value, which was read and forgotten.
#[derive(Deserialize)]
#[serde(from = "IgnoredAny")]
enum StandIn {
    /// Written as [`HIDDEN`].
    Hidden,
    /// Written as the empty string, for a client that decodes each value.
    Empty,
}

impl From<IgnoredAny> for StandIn {
    fn from(_: IgnoredAny) -> Self {
        Self::Hidden
    }
}

impl Serialize for StandIn {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(match self {
            Self::Hidden => HIDDEN,
            Self::Empty => "",
        })
    }
}

/// A Secret, its metadata alone, a Table of Secrets, or a Status. Call [`Object::masked`] before writing it, because
/// its annotations are read as they are.
#[skip_serializing_none]
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Object {
    kind: Option<String>,
    api_version: Option<String>,
    metadata: Option<Metadata>,
    // The fields of a Secret.
    r#type: Option<String>,
    immutable: Option<bool>,
    data: Option<BTreeMap<String, StandIn>>,
    // The fields of a Table.
    column_definitions: Option<Value>,
    rows: Option<Vec<Row>>,
    // The fields of a Status.
    status: Option<String>,
    message: Option<String>,
    reason: Option<String>,
    details: Option<Value>,
    code: Option<u16>,
}

/// One row of a Table. A Secret's cells are its name, its type, how many keys it has, and its age.
#[skip_serializing_none]
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Row {
    cells: Option<Value>,
    object: Option<Object>,
}

/// The metadata of an object or of a list. Managed fields name keys, and hold no values.
#[skip_serializing_none]
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    name: Option<String>,
    generate_name: Option<String>,
    namespace: Option<String>,
    uid: Option<String>,
    resource_version: Option<String>,
    generation: Option<i64>,
    creation_timestamp: Option<String>,
    deletion_timestamp: Option<String>,
    deletion_grace_period_seconds: Option<i64>,
    labels: Option<Value>,
    annotations: Option<BTreeMap<String, String>>,
    owner_references: Option<Value>,
    finalizers: Option<Value>,
    managed_fields: Option<Value>,
    r#continue: Option<String>,
    remaining_item_count: Option<i64>,
}

/// One line of a watch.
#[skip_serializing_none]
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Event {
    r#type: Option<String>,
    object: Option<Object>,
}

impl Object {
    /// Hides the annotations that may hold a value, and marks the object if anything of it is hidden.
    pub fn masked(mut self, form: Form) -> Self {
        let has_values = self.data.as_ref().is_some_and(|data| !data.is_empty());
        let hid_annotations = match &mut self.metadata {
            Some(metadata) => metadata.hide_annotations(),
            None => false,
        };
        if has_values || hid_annotations {
            let annotations = self.metadata.get_or_insert_default().annotations.get_or_insert_default();
            annotations.insert(MARK.into(), MARK_TEXT.into());
        }
        if form == Form::Description {
            self.data = self.data.map(keys_for_description);
        }
        if let Some(rows) = self.rows {
            self.rows = Some(rows.into_iter().map(|row| row.masked(form)).collect());
        }
        self
    }
}

impl Metadata {
    /// Hides the text of each annotation that is not known to be harmless. Returns whether there was any.
    fn hide_annotations(&mut self) -> bool {
        let Some(annotations) = &mut self.annotations else { return false };
        let mut hid_any = false;
        for (key, value) in annotations {
            if !is_harmless(key, value) {
                *value = HIDDEN.into();
                hid_any = true;
            }
        }
        hid_any
    }
}

fn is_harmless(key: &str, value: &str) -> bool {
    HARMLESS_ANNOTATIONS.contains(&key) || (key, value) == INITIAL_EVENTS_END
}

/// `kubectl describe` decodes each value, and prints `<key>: <size> bytes`. A size can give a short value away, so
/// every value is empty, and the key says that this is not its true size.
fn keys_for_description(data: BTreeMap<String, StandIn>) -> BTreeMap<String, StandIn> {
    data.into_keys().map(|key| (format!("{key} (hidden, so shown as)"), StandIn::Empty)).collect()
}

impl Row {
    /// Masks the object that the row carries.
    pub fn masked(self, form: Form) -> Self {
        Self { object: self.object.map(|object| object.masked(form)), ..self }
    }
}

impl Event {
    /// Masks the object that the event is about.
    pub fn masked(self, form: Form) -> Self {
        Self { object: self.object.map(|object| object.masked(form)), ..self }
    }
}

/// An answer that is not a Secret as we know them. A parser's message may quote what it read, so it is not kept.
#[derive(Debug, Clone, Copy, thiserror::Error)]
#[error("the cluster's answer could not be masked, so it is withheld")]
pub struct Unmaskable;

/// A Secret as the gateway would mask it. One that is masked already stays as it is.
pub fn mask_secret(secret: Value) -> Result<Value, Unmaskable> {
    let secret: Object = serde_json::from_value(secret).map_err(|_| Unmaskable)?;
    serde_json::to_value(secret.masked(Form::Masked)).map_err(|_| Unmaskable)
}

/// Whether an object is a masked copy of a Secret.
pub fn is_masked_copy(object: &Value) -> bool {
    object["metadata"]["annotations"].get(MARK).is_some()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn values_and_unknown_fields_go_and_the_copy_is_marked() {
        let annotations = json!({"note": "planted", "meta.helm.sh/release-name": "shop"});
        let secret = json!({"metadata": {"annotations": annotations}, "data": {"k": "planted"}, "later": "planted"});
        let masked = mask_secret(secret).unwrap();
        let annotations = json!({MARK: MARK_TEXT, "meta.helm.sh/release-name": "shop", "note": "(hidden)"});
        assert_eq!(masked, json!({"metadata": {"annotations": annotations}, "data": {"k": "(hidden)"}}));
        assert!(is_masked_copy(&masked));
        assert_eq!(mask_secret(masked.clone()).unwrap(), masked);
    }

    #[test]
    fn an_object_with_nothing_to_hide_is_not_marked() {
        let bookmark = json!({"metadata": {"annotations": {"k8s.io/initial-events-end": "true"}}});
        assert_eq!(mask_secret(bookmark.clone()).unwrap(), bookmark);
    }

    #[test]
    fn a_description_shows_neither_values_nor_their_sizes() {
        let secret: Object = serde_json::from_value(json!({"data": {"k": "planted"}})).unwrap();
        let described = serde_json::to_value(secret.masked(Form::Description)).unwrap();
        assert_eq!(described["data"], json!({"k (hidden, so shown as)": ""}));
    }

    #[test]
    fn the_objects_in_a_watched_table_are_masked() {
        let row = json!({"cells": ["db"], "object": {"metadata": {"annotations": {"note": "planted"}}}});
        let event: Event = serde_json::from_value(json!({"type": "ADDED", "object": {"rows": [row]}})).unwrap();
        let masked = serde_json::to_value(event.masked(Form::Summary)).unwrap();
        let row = &masked["object"]["rows"][0];
        assert_eq!(row["cells"], json!(["db"]));
        assert_eq!(row["object"]["metadata"]["annotations"]["note"], HIDDEN);
    }

    #[test]
    fn an_answer_of_another_shape_is_withheld() {
        assert!(mask_secret(json!({"data": {"k": "planted"}})).is_ok());
        assert!(mask_secret(json!({"data": "planted"})).is_err());
    }
}
