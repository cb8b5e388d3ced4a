//! Finding the roles and bindings in a file.

use keelward_kubernetes::rbac::{Found, Kind};
use keelward_policy::{
    Invalid, Problem,
    load::{Source, parse_manifest},
};
use serde::Deserialize;
use serde_json::Value;

/// What an object's `apiVersion` says about its API group.
#[derive(Clone, Copy, PartialEq)]
enum ApiGroup {
    Rbac,
    Other,
    Unstated,
}

impl ApiGroup {
    fn of(object: &Value) -> Self {
        match object["apiVersion"].as_str() {
            Some(version) if version.starts_with("rbac.authorization.k8s.io/") => Self::Rbac,
            Some(_) => Self::Other,
            None => Self::Unstated,
        }
    }
}

/// Reads the roles and bindings in a manifest, or in what `kubectl get -o yaml` or `-o json` prints.
///
/// Objects of other API groups are passed over. An object of the RBAC group that cannot be read is an error.
pub fn read_export(source: &Source) -> Result<Vec<(Kind, Found)>, Box<Problem>> {
    let mut unread = parse_json_or_yaml(source)?;
    let mut found = Vec::new();

    while let Some(mut value) = unread.pop() {
        let kind_name = value["kind"].as_str().unwrap_or_default().to_owned();
        let api_group = ApiGroup::of(&value);

        let items = take_items(&mut value);
        let is_list = items.is_some();
        if let Some(Value::Array(items)) = items {
            let objects = items.into_iter().filter(Value::is_object);
            unread.extend(objects.map(|item| with_kind_of_list(item, &kind_name)));
            continue;
        }
        if api_group == ApiGroup::Other {
            continue;
        }

        let name = &value["metadata"]["name"];
        match Kind::ALL.into_iter().find(|kind| kind.name().eq_ignore_ascii_case(&kind_name)) {
            Some(kind) => {
                let object = read_object(kind, &value)
                    .map_err(|error| problem(source, &format!("the {kind_name} {name} cannot be read: {error}")))?;
                found.push((kind, object));
            }
            // Passing over it could hide an admin.
            None if api_group == ApiGroup::Rbac && !is_list => {
                return Err(problem(source, &format!("{name} has the kind {kind_name:?}, which RBAC lacks")));
            }
            None => {}
        }
    }
    Ok(found)
}

fn parse_json_or_yaml(source: &Source) -> Result<Vec<Value>, Box<Problem>> {
    match serde_json::from_str::<Value>(&source.text) {
        Ok(document) => Ok(vec![document]),
        Err(_) => parse_manifest(source),
    }
}

/// Takes the contents out of a bare array or a Kubernetes list. The `items` of an empty list may be null.
fn take_items(value: &mut Value) -> Option<Value> {
    if value.is_array() {
        return Some(value.take());
    }
    value.get_mut("items").map(Value::take)
}

/// The API server's own lists name their items' kind once: the items of a `RoleList` do not say that they are Roles.
fn with_kind_of_list(mut item: Value, list_kind: &str) -> Value {
    if item.get("kind").is_none() {
        item["kind"] = list_kind.trim_end_matches("List").into();
    }
    item
}

/// Reads one role or binding, and gives it a namespace exactly if its kind has one.
fn read_object(kind: Kind, value: &Value) -> Result<Found, serde_json::Error> {
    let mut object = Found::deserialize(value)?;
    if !matches!(kind, Kind::Role | Kind::RoleBinding) {
        object.metadata.namespace = None;
    } else if object.metadata.namespace.is_none() {
        object.metadata.namespace = Some("default".into());
    }
    Ok(object)
}

fn problem(source: &Source, message: &str) -> Box<Problem> {
    Box::new(Problem::from(Invalid::new(format!("{}: {message}", source.name))))
}
