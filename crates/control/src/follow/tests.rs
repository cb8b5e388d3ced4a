//! Following a listing into a real ledger, with no cluster.

use keelward_policy::{object::Kind, syntax::Name};
use kube::{core::DynamicObject, runtime::watcher::Event};
use serde_json::{Value, json};

use super::{
    commit::{Rejections, commit_plan},
    listing::{Listing, Watch},
    plan::Plan,
    status::Status,
};
use crate::testing::TestControl;

const POLICY: &str = "
apiVersion: keelward.dev/v1
kind: Team
metadata: {name: admins}
spec: {members: [ana@acme.example]}
";

fn namespace() -> Name {
    "access".parse().unwrap()
}

fn object(kind: Kind, name: &str, spec: Value) -> (Kind, DynamicObject) {
    let written = json!({"metadata": {"name": name, "namespace": "access", "generation": 1}, "spec": spec});
    (kind, serde_json::from_value(written).unwrap())
}

fn role() -> (Kind, DynamicObject) {
    object(Kind::Role, "shell", json!({"rules": [{"name": "exec", "actions": ["k8s/pods/exec"]}]}))
}

fn allow(name: &str) -> (Kind, DynamicObject) {
    let spec = json!({"role": "keelward-builtin/reader", "scope": "/", "subjects": {"people": ["bo@acme.example"]}});
    object(Kind::RoleBinding, name, spec)
}

/// It needs [`role`].
fn deny() -> (Kind, DynamicObject) {
    let spec = json!({"role": "shell", "scope": "/", "subjects": {"people": ["bo@acme.example"]}, "deny": true});
    object(Kind::RoleBinding, "no-shell", spec)
}

fn listing_of(objects: Vec<(Kind, DynamicObject)>) -> Listing {
    let mut listing = Listing::new(&[namespace()]);
    for (kind, object) in objects {
        listing.update(Watch { kind, namespace: namespace() }, Event::Apply(object));
    }
    listing
}

async fn follow(test: &TestControl, listing: &Listing) -> Rejections {
    let operation = test.policy_follower.operation("follow");
    let plan = Plan::new(&operation.state().unwrap(), &listing.objects());
    commit_plan(&test.control, &operation, plan).await.unwrap()
}

/// The names of the followed objects that the ledger has, by kind and name.
fn followed(test: &TestControl) -> Vec<String> {
    let state = test.control.authority().last_known();
    state.records.sets.keys().map(|key| key.name.to_string()).collect()
}

#[test]
fn a_listing_is_complete_only_while_no_watch_is_listing() {
    let mut listing = listing_of(vec![role()]);
    for watch in listing.watches() {
        assert!(!listing.is_complete());
        listing.update(watch, Event::InitDone);
    }
    assert!(listing.is_complete());
    assert_eq!(listing.objects().len(), 1);

    listing.update(Watch { kind: Kind::Role, namespace: namespace() }, Event::Init);
    assert!(!listing.is_complete());
    assert!(listing.objects().is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_bad_edit_keeps_the_last_good_version_and_the_rest_go_on() {
    let test = TestControl::new(POLICY).await;
    follow(&test, &listing_of(vec![role()])).await;

    let listing = listing_of(vec![object(Kind::Role, "shell", json!({"rules": "none"})), allow("reads")]);
    let rejections = follow(&test, &listing).await;
    assert_eq!(followed(&test), ["shell", "reads"]);

    let state = test.control.authority().last_known();
    let found = listing.objects();
    let of_role = Status::of(&found[0], &state, &rejections);
    assert!(of_role.conditions[0].message.ends_with("the last good version stays in force"));
    assert_eq!(of_role.observed_generation, Some(1));
    assert!(Status::of(&found[1], &state, &rejections).conditions[0].holds());
}

#[tokio::test(flavor = "multi_thread")]
async fn only_what_takes_access_away_goes_on_while_a_deny_cannot_take_effect() {
    let test = TestControl::new(POLICY).await;
    follow(&test, &listing_of(vec![allow("old")])).await;
    assert_eq!(followed(&test), ["old"]);

    let rejections = follow(&test, &listing_of(vec![allow("new"), deny()])).await;
    assert_eq!(followed(&test), ["no-shell"]);
    let reasons: Vec<&str> = rejections.faults.values().map(String::as_str).collect();
    assert_eq!(reasons, ["it waits until RoleBinding access/no-shell can take effect"]);

    let rejections = follow(&test, &listing_of(vec![allow("new"), deny(), role()])).await;
    assert_eq!(followed(&test), ["shell", "new", "no-shell"]);
    assert!(rejections.faults.is_empty(), "{rejections:?}");
}

fn template(entries: Value, role: &str) -> (Kind, DynamicObject) {
    let spec = json!({"role": role, "deny": true, "subjects": {"people": ["$(name)@acme.example"]}});
    let objects = json!([{"kind": "RoleBinding", "metadata": {"name": "not-$(name)"}, "spec": spec}]);
    object(Kind::Template, "denies", json!({"entries": entries, "objects": objects}))
}

#[tokio::test(flavor = "multi_thread")]
async fn a_templates_objects_come_stay_and_go_with_it() {
    let test = TestControl::new(POLICY).await;
    follow(&test, &listing_of(vec![role(), template(json!([{"name": "bo"}, {"name": "cy"}]), "shell")])).await;
    assert_eq!(followed(&test), ["shell", "not-bo", "not-cy", "denies"]);

    // Neither a Template that cannot be read nor one whose deny would do nothing is taken, and a new allow waits.
    for faulty in [template(json!([{"nme": "bo"}]), "shell"), template(json!([{"name": "dee"}]), "gone")] {
        let rejections = follow(&test, &listing_of(vec![role(), faulty, allow("new")])).await;
        assert_eq!(followed(&test), ["shell", "not-bo", "not-cy", "denies"]);
        assert_eq!(rejections.faults.len(), 2, "{rejections:?}");
    }

    follow(&test, &listing_of(vec![role(), template(json!([{"name": "cy"}]), "shell")])).await;
    assert_eq!(followed(&test), ["shell", "not-cy", "denies"]);
    follow(&test, &listing_of(vec![role()])).await;
    assert_eq!(followed(&test), ["shell"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_deny_that_moves_into_a_template_is_never_missing() {
    let test = TestControl::new(POLICY).await;
    let by_hand = || object(Kind::RoleBinding, "not-bo", deny().1.data["spec"].take());
    let denies = || template(json!([{"name": "bo"}]), "shell");
    follow(&test, &listing_of(vec![role(), by_hand()])).await;
    follow(&test, &listing_of(vec![role(), by_hand(), denies()])).await;
    assert_eq!(followed(&test), ["shell", "not-bo"]);
    follow(&test, &listing_of(vec![role(), denies()])).await;
    assert_eq!(followed(&test), ["shell", "not-bo", "denies"]);
    follow(&test, &listing_of(vec![role(), by_hand()])).await;
    assert_eq!(followed(&test), ["shell", "not-bo"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_template_that_is_not_taken_is_told_the_cause() {
    let test = TestControl::new(POLICY).await;
    let mut stray = template(json!([{"name": "bo"}]), "access/shell");
    stray.1.data["spec"]["objects"][0]["metadata"]["namespace"] = json!("default");
    let cases = [
        (stray, "outside its own namespace"),
        (template(json!([{"name": "bo"}]), "shel"), "Role access/shel does not exist"),
    ];
    for (faulty, cause) in cases {
        let faults = follow(&test, &listing_of(vec![faulty])).await.faults;
        assert!(faults.values().all(|fault| fault.contains(cause)) && faults.len() == 1, "{faults:?}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_deleted_role_stays_for_as_long_as_a_deny_needs_it() {
    let test = TestControl::new(POLICY).await;
    follow(&test, &listing_of(vec![role(), deny()])).await;

    let listing = listing_of(vec![deny(), allow("reads")]);
    let rejections = follow(&test, &listing).await;
    assert_eq!(followed(&test), ["shell", "no-shell", "reads"]);
    let of_deny = Status::of(&listing.objects()[0], &test.control.authority().last_known(), &rejections);
    assert_eq!(of_deny.conditions.last().unwrap().reason, "DeletionRefused");

    follow(&test, &listing_of(vec![allow("reads")])).await;
    assert_eq!(followed(&test), ["reads"]);
}
