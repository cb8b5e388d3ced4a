//! From one JSON value to one object, or to everything that is wrong with it.

use serde::Deserialize;
use serde_json::{Map, Value};
use serde_path_to_error::Segment;

use crate::{
    Invalid, Problem,
    object::{API_VERSION, API_VERSIONS, Check, Key, Kind, Metadata, Object},
    suggest,
};

/// What a Kubernetes API server adds to `metadata`.
const SERVER_SET: [&str; 11] = [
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
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// Fields where emptiness can only mean "none". Anywhere else it might be taken for "everything", and is an error.
const MAY_BE_EMPTY: [&str; 18] = [
    "parameters",
    "description",
    "displayName",
    "icon",
    "members",
    "actions",
    "notActions",
    "dataActions",
    "notDataActions",
    "people",
    "teams",
    "services",
    "playbooks",
    "notifications",
    "scrapers",
    "canaries",
    "topologies",
    "plugins",
];

/// Fields that hold the author's own data, in which anything may be empty.
const FREE_FORM: [&str; 3] = ["body", "patch", "default"];

const MOST_PROBLEMS: usize = 20;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, expecting = "an object with apiVersion, kind and metadata")]
struct Envelope {
    api_version: String,
    kind: Kind,
    metadata: Metadata,
    #[serde(default)]
    spec: Value,
}

pub fn decode(mut value: Value) -> Result<Object, Vec<Problem>> {
    let mut problems = Vec::new();
    drop_server_fields(&mut value);
    let Some(Envelope { api_version, kind, metadata, mut spec }) =
        persist(&mut value, "", &mut problems, |value| serde_path_to_error::deserialize(value))
    else {
        return Err(problems);
    };
    if !API_VERSIONS.contains(&&*api_version) {
        let invalid = Invalid::new(format!("unknown apiVersion {api_version:?}"));
        return Err(vec![invalid.hint(format!("a policy object has apiVersion: {API_VERSION}")).at("apiVersion")]);
    }

    let Metadata { name, namespace, labels, mut annotations } = metadata;
    annotations.remove(LAST_APPLIED);
    let key = Key::new(kind, namespace, name);
    if spec.is_null() {
        spec = Map::new().into();
    }
    let before = problems.len();
    check_emptiness(&mut spec, &mut "spec".to_owned(), &mut problems);
    let spec = (problems.len() == before).then(|| persist(&mut spec, "spec", &mut problems, |spec| kind.decode(spec)));
    let spec = spec.flatten().inspect(|spec| spec.check(&key.name, &mut problems));
    match spec {
        Some(spec) if problems.is_empty() => Ok(Object { key, labels, annotations, spec }),
        _ => Err(problems.into_iter().take(MOST_PROBLEMS).map(|problem| problem.of(&key)).collect()),
    }
}

fn drop_server_fields(value: &mut Value) {
    let Some(fields) = value.as_object_mut() else { return };
    fields.shift_remove("status");
    if let Some(Value::Object(metadata)) = fields.get_mut("metadata") {
        metadata.retain(|key, value| !SERVER_SET.contains(&&**key) && !value.is_null());
    }
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.trim().is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        Value::Bool(_) | Value::Number(_) => false,
    }
}

fn check_emptiness(value: &mut Value, path: &mut String, problems: &mut Vec<Problem>) {
    let mut visit = |step: &str, child: &mut Value| {
        let parent = path.len();
        path.push_str(step);
        check_emptiness(child, path, problems);
        // The core API group's name is the empty string.
        let is_core_group = child == "" && path[..parent].ends_with(".apiGroups");
        if is_empty(child) && !is_core_group && problems.len() < MOST_PROBLEMS {
            let name = path.rsplit('.').next().unwrap_or_default();
            let invalid = Invalid::new(format!("`{name}` is empty"));
            problems.push(invalid.hint("emptiness never means everything: fill it in, or leave it out").at(&*path));
        }
        path.truncate(parent);
    };
    match value {
        Value::Object(fields) => {
            fields.retain(|key, value| !(is_empty(value) && MAY_BE_EMPTY.contains(&&**key)));
            fields
                .iter_mut()
                .filter(|(key, _)| !FREE_FORM.contains(&key.as_str()))
                .for_each(|(key, child)| visit(&format!(".{key}"), child));
        }
        Value::Array(items) => {
            items.iter_mut().enumerate().for_each(|(index, child)| visit(&format!("[{index}]"), child))
        }
        _ => {}
    }
}

/// Serde stops at its first error. To find the next, this mends or removes the faulty part and tries again.
fn persist<T>(
    value: &mut Value,
    root: &str,
    problems: &mut Vec<Problem>,
    read: impl Fn(&Value) -> Result<T, serde_path_to_error::Error<serde_json::Error>>,
) -> Option<T> {
    let before = problems.len();
    while problems.len() < MOST_PROBLEMS {
        let error = match read(value) {
            Ok(read) => return Some(read),
            Err(error) => error,
        };
        let steps: Vec<_> = error.path().iter().collect();
        let field = [root, &error.path().to_string()].join(".").trim_matches('.').to_owned();
        let (invalid, rename) = reword(&error.inner().to_string());
        let is_missing = invalid.message.starts_with("missing field");
        // After a repair, a missing field may be of our own making.
        if !is_missing || problems.len() == before {
            problems.push(invalid.at(field));
        }
        if is_missing || repair(value, &steps, rename).is_none() {
            break;
        }
    }
    None
}

/// Puts serde's message in our words. For an unknown field, also returns the name that was likely meant.
fn reword(message: &str) -> (Invalid, Option<String>) {
    if let Some((typed, rest)) =
        message.strip_prefix("unknown field `").and_then(|rest| rest.rsplit_once("`, expected "))
    {
        let known: Vec<_> = rest.split('`').skip(1).step_by(2).collect();
        let invalid =
            Invalid::new(format!("unknown field {typed:?}")).hint(format!("the fields here are {}", known.join(", ")));
        return (invalid.suggesting(typed, known.clone()), suggest(typed, known).map(str::to_owned));
    }
    let message = message.replace("a sequence", "a list").replace("type: sequence", "type: list");
    let invalid = match message.split_once(", expected struct ") {
        Some((found, _)) => Invalid::new(format!("{found}, expected a map")),
        None if message.starts_with("failed to ") => {
            Invalid::new(format!("not a time: {message}")).hint("write it like 2031-01-01T00:00:00Z")
        }
        None if message.starts_with("missing field") => Invalid::new(message.replace('`', "\"")),
        None if message.contains("`, expected a string") => Invalid::new(message).hint("put it in quotes"),
        None => Invalid::from_display(&message),
    };
    (invalid, None)
}

fn repair(value: &mut Value, steps: &[&Segment], rename: Option<String>) -> Option<()> {
    match (steps, value) {
        ([Segment::Map { key }], Value::Object(fields)) => {
            let removed = fields.shift_remove(key)?;
            if let Some(name) = rename {
                fields.entry(name).or_insert(removed);
            }
            Some(())
        }
        // Removing an item would move the later ones off their lines: a sound neighbour stands in for it.
        ([Segment::Seq { index }], Value::Array(items)) => {
            let neighbour = items.get(index.checked_sub(1)?)?.clone();
            *items.get_mut(*index)? = neighbour;
            Some(())
        }
        ([Segment::Map { key }, rest @ ..], value) => repair(value.get_mut(key)?, rest, rename),
        ([Segment::Seq { index }, rest @ ..], value) => repair(value.get_mut(index)?, rest, rename),
        _ => None,
    }
}
