use itertools::Itertools;
use keelward_lab::check_each;
use serde_json::{Value, json};

use super::{body, meta, patch};
use crate::Group;

fn group() -> Group {
    Group::parse(&body(json!({ "displayName": "Operators", "members": [{ "value": "a" }, { "value": "b" }] }))).unwrap()
}

#[test]
fn a_patch_changes_members() {
    let cases = [
        (json!({ "op": "add", "path": "members", "value": [{ "value": "c", "display": "Chidi" }] }), "a b c"),
        (json!({ "op": "Add", "path": "members", "value": [{ "$ref": null, "value": "a" }] }), "a b"),
        (json!({ "op": "add", "value": { "members": [{ "value": "c" }] } }), "a b c"),
        (json!({ "op": "replace", "path": "members", "value": [{ "value": "c" }] }), "c"),
        (json!({ "op": "replace", "path": "members", "value": [] }), ""),
        (json!({ "op": "replace", "path": "members[value eq \"a\"]", "value": { "value": "c" } }), "b c"),
        (json!({ "op": "Remove", "path": "members", "value": [{ "$ref": null, "value": "a" }] }), "b"),
        (json!({ "op": "Remove", "path": "members", "value": [] }), "a b"),
        (json!({ "op": "remove", "path": "members[value eq \"a\"]" }), "b"),
        (json!({ "op": "remove", "path": "members[value eq \"absent\"]" }), "a b"),
        (json!({ "op": "remove", "path": "members[value eq \"a\" or value eq \"b\"]" }), ""),
        (json!({ "op": "remove", "path": "members[value eq \"a\"].display" }), "a b"),
        (json!({ "op": "remove", "path": "members" }), ""),
    ];
    check_each(cases, |(operation, expected)| {
        let patched = group().patched(&patch(operation)).unwrap();
        assert_eq!(patched.members.iter().join(" "), expected);
    });
}

#[test]
fn a_rename_keeps_the_members() {
    let cases = [
        json!({ "op": "replace", "value": { "id": "g1", "displayName": "On call" } }),
        json!({ "op": "Replace", "path": "displayName", "value": "On call" }),
    ];
    check_each(cases, |operation| {
        let expected = Group { display_name: "On call".to_owned(), ..group() };
        assert_eq!(group().patched(&patch(operation)).unwrap(), expected);
    });
}

#[test]
fn a_removal_that_cannot_be_followed_is_refused() {
    let cases = [
        ("invalidFilter", json!({ "op": "remove", "path": "members[display eq \"Chidi\"]" })),
        ("invalidValue", json!({ "op": "remove", "path": "members", "value": [{ "display": "Chidi" }] })),
        ("mutability", json!({ "op": "remove", "path": "displayName" })),
    ];
    check_each(cases, |(scim_type, operation)| {
        assert_eq!(group().patched(&patch(operation)).unwrap_err().scim_type, Some(scim_type));
    });
}

#[test]
fn a_large_group_takes_a_large_patch() {
    let large = Group { members: (0..5000).map(|number| format!("u{number}")).collect(), ..group() };
    let removals: Value =
        (0..1000).map(|number| json!({ "op": "remove", "path": format!("members[value eq \"u{number}\"]") })).collect();
    assert_eq!(large.patched(&patch(removals)).unwrap().members.len(), 4000);
}

#[test]
fn a_put_replaces_everything() {
    assert_eq!(Group::parse(&body(group().to_resource(&meta("g1")))).unwrap(), group());
    assert!(Group::parse(&body(json!({ "displayName": "Operators" }))).unwrap().members.is_empty());
    assert_eq!(Group::parse(&body(json!({ "members": [] }))).unwrap_err().scim_type, Some("invalidValue"));
}
