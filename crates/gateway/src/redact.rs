//! Secrets without their values.
//!
//! The answer is parsed into types that have no place for a value, and written again from those. So what is not
//! named here cannot pass, including fields that Kubernetes has yet to invent.

use std::collections::BTreeMap;

use http::{Response, header};
use keelward_authority::{Error, Result};
use serde::{Deserialize, Serialize, Serializer, de::IgnoredAny};
use serde_json::Value;

use crate::reply::{self, Body};

/// Annotations often hold a copy of the whole object (`kubectl apply` writes one), so only these keep their text.
const HARMLESS_ANNOTATIONS: [&str; 4] = [
    "kubernetes.io/service-account.name",
    "kubernetes.io/service-account.uid",
    "meta.helm.sh/release-name",
    "meta.helm.sh/release-namespace",
];

/// Read and forgotten; written as an empty string.
#[derive(Deserialize)]
struct Blank(IgnoredAny);

impl Serialize for Blank {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str("")
    }
}

macro_rules! allowed_fields {
    ($($(#[$meta:meta])* struct $name:ident { $($(#[$field_meta:meta])* $field:ident: $type:ty),+ $(,)? })+) => {$(
        $(#[$meta])*
        #[derive(Serialize, Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct $name {
            $(#[serde(default, skip_serializing_if = "Option::is_none")] $(#[$field_meta])* $field: Option<$type>),+
        }
    )+};
}

allowed_fields! {
    /// A Secret, a list or Table of them, or a Status.
    struct Object {
        kind: String,
        api_version: String,
        metadata: Metadata,
        r#type: String,
        immutable: bool,
        data: BTreeMap<String, Blank>,
        items: Vec<Object>,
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

    struct Metadata {
        name: String,
        namespace: String,
        uid: String,
        resource_version: String,
        creation_timestamp: String,
        deletion_timestamp: String,
        labels: Value,
        #[serde(serialize_with = "blank_annotations")]
        annotations: BTreeMap<String, String>,
        owner_references: Value,
        finalizers: Value,
        r#continue: String,
        remaining_item_count: i64,
    }

    struct Event {
        r#type: String,
        object: Object,
    }
}

fn blank_annotations<S: Serializer>(
    annotations: &Option<BTreeMap<String, String>>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    // A bookmark marks the end of a watch's initial events with this one.
    let keeps = |key: &str, value: &str| {
        HARMLESS_ANNOTATIONS.contains(&key) || (key, value) == ("k8s.io/initial-events-end", "true")
    };
    serializer
        .collect_map(annotations.iter().flatten().map(|(key, value)| (key, if keeps(key, value) { value } else { "" })))
}

/// A parser's message may quote what it read, so it goes nowhere.
fn unreadable() -> Error {
    Error::Unavailable("the cluster's answer could not be redacted, so it is withheld".into())
}

pub(crate) async fn response(response: Response<Body>, is_watch: bool) -> Result<Response<Body>> {
    let (mut parts, body) = response.into_parts();
    parts.headers.remove(header::CONTENT_LENGTH);
    if is_watch && parts.status.is_success() {
        let redact = |line: &[u8]| {
            serde_json::from_slice::<Event>(line).and_then(|event| serde_json::to_vec(&event)).map_err(|_| unreadable())
        };
        return Ok(Response::from_parts(parts, reply::lines(body, redact)));
    }
    let object: Object = reply::parse_as_it_comes(body).await.ok_or_else(unreadable)?;
    Ok(Response::from_parts(parts, reply::full(serde_json::to_vec(&object).map_err(|_| unreadable())?)))
}
