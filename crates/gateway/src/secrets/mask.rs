//! One Secret without its values.
//!
//! The cluster's answer is parsed into types that have no place for a value, and written again from those. So what
//! is not named here cannot pass, including fields that Kubernetes has yet to invent.
//!
//! The result is deliberately not a valid Secret. An API server refuses to store it, whoever sends it and by
//! whatever way, so a masked copy can never overwrite the values that it hides.

use std::collections::BTreeMap;

use keelward_authority::{Error, Result};
use serde::{Deserialize, Serialize, Serializer, de::IgnoredAny};
use serde_json::Value;

use super::Form;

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
    Hidden,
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

macro_rules! allowed_fields {
    ($($(#[$meta:meta])* struct $name:ident { $($field:ident: $type:ty),+ $(,)? })+) => {$(
        $(#[$meta])*
        #[derive(Default, Serialize, Deserialize)]
        #[serde(rename_all = "camelCase")]
        pub(super) struct $name {
            $(#[serde(default, skip_serializing_if = "Option::is_none")] $field: Option<$type>),+
        }
    )+};
}

allowed_fields! {
    /// A Secret, its metadata alone, a Table of one, or a Status.
    struct Object {
        kind: String,
        api_version: String,
        metadata: Metadata,
        r#type: String,
        immutable: bool,
        data: BTreeMap<String, StandIn>,
        column_definitions: Value,
        rows: Vec<Row>,
        status: String,
        message: String,
        reason: String,
        details: Value,
        code: u16,
    }

    /// A Secret's cells are its name, its type, how many keys it has, and its age.
    struct Row {
        cells: Value,
        object: Object,
    }

    /// Of an object or of a list. Managed fields name keys, and hold no values.
    struct Metadata {
        name: String,
        generate_name: String,
        namespace: String,
        uid: String,
        resource_version: String,
        generation: i64,
        creation_timestamp: String,
        deletion_timestamp: String,
        deletion_grace_period_seconds: i64,
        labels: Value,
        annotations: BTreeMap<String, String>,
        owner_references: Value,
        finalizers: Value,
        managed_fields: Value,
        r#continue: String,
        remaining_item_count: i64,
    }

    /// One line of a watch.
    struct Event {
        r#type: String,
        object: Object,
    }
}

impl Object {
    pub fn masked(mut self, form: Form) -> Self {
        let mut hides_something = self.data.as_ref().is_some_and(|data| !data.is_empty());
        let annotations = self.metadata.iter_mut().flat_map(|metadata| &mut metadata.annotations).flatten();
        for (key, value) in annotations {
            if !HARMLESS_ANNOTATIONS.contains(&key.as_str()) && (key.as_str(), value.as_str()) != INITIAL_EVENTS_END {
                *value = HIDDEN.into();
                hides_something = true;
            }
        }
        if hides_something {
            let annotations = self.metadata.get_or_insert_default().annotations.get_or_insert_default();
            annotations.insert(MARK.into(), MARK_TEXT.into());
        }
        if form == Form::Description {
            self.data = self.data.map(keys_for_description);
        }
        self.rows = self.rows.map(|rows| rows.into_iter().map(|row| row.masked(form)).collect());
        self
    }
}

/// `kubectl describe` decodes each value, and prints `<key>: <size> bytes`. A size can give a short value away, so
/// every value is empty, and the key says that this is not its true size.
fn keys_for_description(data: BTreeMap<String, StandIn>) -> BTreeMap<String, StandIn> {
    data.into_keys().map(|key| (format!("{key} (hidden, so shown as)"), StandIn::Empty)).collect()
}

impl Row {
    pub fn masked(self, form: Form) -> Self {
        Self { object: self.object.map(|object| object.masked(form)), ..self }
    }
}

impl Event {
    pub fn masked(self, form: Form) -> Self {
        Self { object: self.object.map(|object| object.masked(form)), ..self }
    }
}

/// A parser's message may quote what it read, so it goes nowhere.
pub(super) fn unreadable() -> Error {
    Error::Unavailable("the cluster's answer could not be masked, so it is withheld".into())
}

/// A Secret as the gateway would mask it. One that is masked already stays as it is.
pub fn mask_secret(secret: Value) -> Result<Value> {
    let secret: Object = serde_json::from_value(secret).map_err(|_| unreadable())?;
    serde_json::to_value(secret.masked(Form::Masked)).map_err(|_| unreadable())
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
}
