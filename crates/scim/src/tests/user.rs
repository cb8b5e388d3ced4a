use keelward_lab::check_each;
use serde_json::{Value, json};

use super::{body, meta, patch};
use crate::User;

fn stored() -> Value {
    json!({
        "userName": "Ines@example.com",
        "name": { "givenName": "Ines", "familyName": "Moreau" },
        "emails": [{ "value": "ines@example.com", "type": "work", "primary": true }],
        "active": true,
    })
}

fn user() -> User {
    serde_json::from_value(stored()).unwrap()
}

#[test]
fn what_is_not_kept_is_ignored() {
    let mut sent = stored();
    sent["id"] = json!("chosen-by-the-provider");
    sent["password"] = json!("not kept");
    sent["groups"] = json!([]);
    sent["meta"] = json!({ "resourceType": "User" });
    sent["externalId"] = Value::Null;
    sent["name"]["middleName"] = json!("");
    sent["emails"][0]["display"] = json!("Ines");
    sent["urn:ietf:params:scim:schemas:extension:enterprise:2.0:User"] = json!({ "manager": { "value": "u2" } });
    assert_eq!(json!(User::parse(&body(sent.clone())).unwrap()), stored());
    assert_eq!(json!(user().replaced(&body(sent)).unwrap()), stored());

    let operations = json!([
        { "op": "Add", "path": "addresses[type eq \"work\"].locality", "value": "Lyon" },
        { "op": "Add", "path": "roles[unreadable", "value": 1 },
        { "op": "Remove", "path": "urn:ietf:params:scim:schemas:extension:enterprise:2.0:User:manager" },
        { "op": "replace", "value": { "password": "not kept", "name.honorificPrefix": "Dr" } },
    ]);
    assert_eq!(user().patched(&patch(operations)).unwrap(), user());
}

#[test]
fn a_new_user_is_active_and_may_follow_a_byte_order_mark() {
    let created = User::parse("\u{feff}{\"USERNAME\": \"omar\"}".as_bytes()).unwrap();
    assert_eq!(json!(created), json!({ "userName": "omar", "active": true }));
}

#[test]
fn every_form_of_deactivation_is_read() {
    let cases = [
        json!({ "op": "replace", "value": { "active": false } }),
        json!({ "op": "Replace", "path": "active", "value": "False" }),
        json!({ "op": "Add", "path": "Active", "value": "FALSE" }),
        json!({ "OP": "REPLACE", "Path": null, "Value": { "title": "Former", "ACTIVE": "false" } }),
        json!({ "op": "replace", "path": "urn:ietf:params:scim:schemas:core:2.0:User:active", "value": false }),
        json!({ "op": "replace", "value": { "urn:ietf:params:scim:schemas:core:2.0:User": { "active": false } } }),
    ];
    check_each(cases, |operation| assert!(!user().patched(&patch(operation)).unwrap().active));
}

#[test]
fn an_unreadable_active_is_an_error() {
    check_each([json!("no"), json!(""), json!(0), json!(null), json!([false]), json!({})], |active| {
        let whole = body(json!({ "userName": "omar", "active": active }));
        assert!(User::parse(&whole).is_err());
        assert!(user().replaced(&whole).is_err());
        assert!(user().patched(&patch(json!({ "op": "replace", "path": "active", "value": active }))).is_err());
    });
}

#[test]
fn leaving_out_or_removing_active_changes_no_access() {
    check_each([true, false], |active| {
        let before = User { active, ..user() };
        assert_eq!(before.replaced(&body(json!({ "userName": "omar" }))).unwrap().active, active);

        let removed = before.patched(&patch(json!({ "op": "remove", "path": "active" }))).unwrap();
        assert_eq!(removed.active, active);
        assert!(removed.to_resource(&meta("u1"), &[]).get("active").is_none());

        let set_again = removed.patched(&patch(json!({ "op": "add", "path": "active", "value": false }))).unwrap();
        assert_eq!(set_again.to_resource(&meta("u1"), &[])["active"], json!(false));
    });
}

#[test]
fn a_patch_changes_names_and_addresses() {
    let work = json!({ "value": "ines@example.com", "type": "work", "primary": true });
    let cases = [
        (
            json!({ "op": "replace", "value": { "name.givenName": "Agnes" } }),
            "name",
            json!({ "givenName": "Agnes", "familyName": "Moreau" }),
        ),
        (json!({ "op": "remove", "path": "name.givenName" }), "name", json!({ "familyName": "Moreau" })),
        (json!({ "op": "remove", "path": "name" }), "name", Value::Null),
        (
            json!({ "op": "replace", "value": { "emails[type eq \"work\"].value": "new@example.com" } }),
            "emails",
            json!([{ "value": "new@example.com", "type": "work", "primary": true }]),
        ),
        (
            json!([
                { "op": "Add", "path": "emails[type eq \"home\"].primary", "value": "True" },
                { "op": "Replace", "path": "emails[type eq \"home\"].Value", "value": "home@example.com" },
            ]),
            "emails",
            json!([
                { "value": "ines@example.com", "type": "work", "primary": false },
                { "value": "home@example.com", "type": "home", "primary": true },
            ]),
        ),
        (json!({ "op": "add", "path": "emails", "value": [work] }), "emails", json!([work])),
        (json!({ "op": "Remove", "path": "emails[type eq \"home\"].value" }), "emails", json!([work])),
        (json!({ "op": "Remove", "path": "emails[type eq \"work\"].value" }), "emails", Value::Null),
        (json!({ "op": "remove", "path": "emails[primary eq true]" }), "emails", Value::Null),
        (json!({ "op": "remove", "path": "emails" }), "emails", Value::Null),
    ];
    check_each(cases, |(operations, attribute, expected)| {
        let patched = json!(user().patched(&patch(operations)).unwrap());
        assert_eq!(patched[attribute], expected);
    });
}

#[test]
fn a_bad_patch_is_refused() {
    let addresses: Vec<String> = (0..101).map(|number| format!("{number}@example.com")).collect();
    let cases = [
        ("invalidSyntax", json!({ "op": "move", "path": "active", "value": false })),
        ("invalidSyntax", json!({ "op": "replace", "value": { "active": false, "Active": true } })),
        ("invalidPath", json!({ "op": "replace", "path": "/active", "value": false })),
        ("invalidPath", json!({ "op": "replace", "path": "active.value", "value": false })),
        ("invalidPath", json!({ "op": "remove", "path": "emails[type eq" })),
        ("invalidValue", json!({ "op": "replace", "path": "active" })),
        ("invalidValue", json!({ "op": "replace", "value": false })),
        ("invalidValue", json!({ "op": "replace", "path": "userName", "value": "two\nlines" })),
        ("invalidValue", json!({ "op": "replace", "path": "displayName", "value": "x".repeat(1025) })),
        ("invalidValue", json!({ "op": "replace", "path": "emails", "value": addresses })),
        ("mutability", json!({ "op": "remove", "path": "userName" })),
        ("noTarget", json!({ "op": "remove" })),
        ("noTarget", json!({ "op": "replace", "path": "emails[type sw \"h\"].value", "value": "a@example.com" })),
    ];
    check_each(cases, |(scim_type, operation)| {
        assert_eq!(user().patched(&patch(operation)).unwrap_err().scim_type, Some(scim_type));
    });
}

#[test]
fn a_bad_body_is_refused() {
    let cases = [("{", "invalidSyntax"), ("[]", "invalidSyntax"), ("{}", "invalidValue")];
    check_each(cases, |(sent, scim_type)| {
        let error = User::parse(sent.as_bytes()).unwrap_err().to_resource();
        assert_eq!(error["status"], "400");
        assert_eq!(error["scimType"], scim_type);
        assert!(user().patched(sent.as_bytes()).is_err());
    });
}

#[test]
fn the_likeliest_address_comes_first_and_an_alias_after_the_user_name() {
    let cases = [
        (json!([{ "value": "a", "type": "work" }, { "value": "b", "primary": true }]), "b omar"),
        (json!([{ "value": "a" }, { "value": "b", "type": "Work" }]), "b omar"),
        (json!([{ "value": "a" }, { "value": "b" }]), "omar a"),
        (json!([{ "type": "work", "primary": true }]), "omar"),
    ];
    check_each(cases, |(emails, expected)| {
        let created = User::parse(&body(json!({ "userName": "omar", "emails": emails }))).unwrap();
        assert_eq!(created.addresses().join(" "), expected);
    });
}

#[test]
fn a_resource_reads_back_as_the_same_user() {
    let resource = user().to_resource(&meta("u1"), &[("g1", "Operators")]);
    assert_eq!(resource["meta"]["location"], "https://keelward.example/scim/v2/Users/u1");
    assert_eq!(resource["meta"]["created"], "2026-03-04T05:06:07.000Z");
    assert_eq!(resource["groups"][0]["$ref"], "https://keelward.example/scim/v2/Groups/g1");
    assert_eq!(User::parse(&body(resource)).unwrap(), user());
}
