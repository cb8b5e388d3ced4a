//! From one JSON value to one object, or to everything that is wrong with it.

use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

use super::{emptiness::check_emptiness, limits::MAX_PROBLEMS_IN_OBJECT, recover::read_with_recovery};
use crate::{
    Invalid, Problem,
    object::{API_VERSION, API_VERSIONS, ActionSpec, Check, Key, Kind, Metadata, Object, Spec},
};

/// What a Kubernetes API server adds to `metadata`. These are dropped, so that an object read from a cluster loads.
const SERVER_SET_METADATA: [&str; 11] = [
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "finalizers",
    "generateName",
    "generation",
    "managedFields",
    "ownerReferences",
    "resourceVersion",
    "selfLink",
    "uid",
];

/// The annotation in which `kubectl apply` keeps a copy of the whole object, with any secret that is in it.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// What every object has, whatever its kind.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, expecting = "an object with apiVersion, kind and metadata")]
struct Envelope {
    api_version: String,
    kind: Kind,
    metadata: Metadata,
    #[serde(default)]
    spec: Value,
}

/// Reads and checks one object, or returns as many of its problems as can be found, up to a limit.
///
/// The problems name their fields, but have no positions: [`Bundle::report`](super::Bundle::report) adds those.
pub fn decode(mut value: Value) -> Result<Object, Vec<Problem>> {
    let mut problems = Vec::new();
    drop_server_fields(&mut value);

    let envelope: Option<Envelope> =
        read_with_recovery(&mut value, "", &mut problems, |value| serde_path_to_error::deserialize(value));
    let Some(Envelope { api_version, kind, metadata, spec }) = envelope else {
        return Err(problems);
    };
    if !API_VERSIONS.contains(&api_version.as_str()) {
        let invalid = Invalid::new(format!("unknown apiVersion {api_version:?}"));
        return Err(vec![invalid.hint(format!("a policy object has apiVersion: {API_VERSION}")).at("apiVersion")]);
    }

    let Metadata { name, namespace, labels, mut annotations } = metadata;
    annotations.remove(LAST_APPLIED);
    let key = Key::new(kind, namespace, name);

    match decode_spec(&key, spec, &mut problems) {
        // With any problem, what was read may be a repaired guess at what the author meant, and must not be used.
        Some(spec) if problems.is_empty() => Ok(Object { key, labels, annotations, spec }),
        _ => Err(problems.into_iter().take(MAX_PROBLEMS_IN_OBJECT).map(|problem| problem.of(&key)).collect()),
    }
}

/// Reads and checks the spec of the object with this key. It may add problems and still return a spec.
fn decode_spec(key: &Key, mut written: Value, problems: &mut Vec<Problem>) -> Option<Spec> {
    if written.is_null() {
        written = Value::Object(Map::new());
    }

    let earlier_problems = problems.len();
    // A Template's objects are checked once they are made.
    if key.kind != Kind::Template {
        check_emptiness(&mut written, problems);
    }
    if problems.len() > earlier_problems {
        return None;
    }

    if key.kind == Kind::Action {
        ActionSpec::check_as_written(&written, problems);
    }
    let spec = read_with_recovery(&mut written, "spec", problems, |spec| key.kind.decode(spec))?;
    spec.check(&key.name, problems);
    Some(spec)
}

/// Removes `status`, the metadata that an API server sets, and metadata that is null.
fn drop_server_fields(value: &mut Value) {
    let Some(fields) = value.as_object_mut() else { return };
    fields.shift_remove("status");
    if let Some(Value::Object(metadata)) = fields.get_mut("metadata") {
        metadata.retain(|key, value| !SERVER_SET_METADATA.contains(&key.as_str()) && !value.is_null());
    }
}

impl<'de> Deserialize<'de> for Object {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(deserializer)?;
        decode(value).map_err(|problems| serde::de::Error::custom(itertools::join(problems, "; ")))
    }
}
