//! Finding roles and bindings in files.

use keelward_adoption::read_export;
use keelward_policy::load::Source;
use serde_json::json;

use crate::kit::{API_VERSION, cluster_role};

/// The kind and ID of each object in the text, sorted, or the message of the error.
fn read(text: &str) -> Result<Vec<String>, String> {
    let found = read_export(&Source::new("rbac.yaml", text)).map_err(|problem| problem.message.clone())?;
    let mut titles: Vec<String> = found.iter().map(|(kind, object)| format!("{kind:?} {}", object.id())).collect();
    titles.sort();
    Ok(titles)
}

#[test]
fn objects_of_other_api_groups_are_passed_over_even_if_they_are_called_role() {
    let manifest = "
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}
---
{apiVersion: keelward.dev/v1, kind: Role, metadata: {name: other, namespace: pay}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: reader, namespace: pay}}
";
    assert_eq!(read(manifest).unwrap(), ["Role pay/reader"]);
}

#[test]
fn the_items_of_a_list_take_their_kind_from_it() {
    let list =
        json!({"apiVersion": API_VERSION, "kind": "ClusterRoleList", "items": [{"metadata": {"name": "reader"}}]});
    assert_eq!(read(&list.to_string()).unwrap(), ["ClusterRole reader"]);
}

#[test]
fn an_object_has_a_namespace_exactly_if_its_kind_does() {
    let objects = json!([
        {"kind": "Role", "metadata": {"name": "narrow"}},
        {"kind": "ClusterRole", "metadata": {"name": "wide", "namespace": "pay"}},
    ]);
    assert_eq!(read(&objects.to_string()).unwrap(), ["ClusterRole wide", "Role default/narrow"]);
}

#[test]
fn an_rbac_object_of_an_unknown_kind_is_an_error() {
    let mut role = cluster_role("reader", &[]);
    assert_eq!(read(&role.to_string()).unwrap(), ["ClusterRole reader"]);

    role["kind"] = json!("ClusterRol");
    let error = read(&role.to_string()).unwrap_err();
    assert_eq!(error, "rbac.yaml: \"reader\" has the kind \"ClusterRol\", which RBAC lacks");
}

#[test]
fn a_role_that_cannot_be_read_is_an_error() {
    let mut role = cluster_role("reader", &[]);
    assert_eq!(read(&role.to_string()).unwrap(), ["ClusterRole reader"]);

    role["rules"] = json!("everything");
    let error = read(&role.to_string()).unwrap_err();
    assert!(error.starts_with("rbac.yaml: the ClusterRole \"reader\" cannot be read"), "{error}");
}
