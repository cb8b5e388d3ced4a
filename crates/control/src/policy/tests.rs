//! Applying, pruning and rolling back, on a real ledger.

use keelward_authority::{Error, Result};
use keelward_policy::{load::Source, object::Kind};

use super::{
    applied::Applied,
    apply::{Options, apply},
    read::{history, readable},
    rollback::roll_back,
};
use crate::testing::TestControl;

const ADMIN: &str = "ana@acme.example";
/// May read Connections, and do nothing else.
const READER: &str = "bo@acme.example";

const POLICY: &str = "
apiVersion: keelward.dev/v1
kind: Team
metadata: {name: admins}
spec: {members: [ana@acme.example]}
---
apiVersion: keelward.dev/v1
kind: Role
metadata: {name: connection-reader}
spec: {rules: [{name: read, actions: [platform/connection/read]}]}
---
apiVersion: keelward.dev/v1
kind: RoleBinding
metadata: {name: bo-reads}
spec: {role: connection-reader, scope: /, subjects: {people: [bo@acme.example]}}
";

fn team(name: &str) -> String {
    format!(
        "apiVersion: keelward.dev/v1\nkind: Team\nmetadata: {{name: {name}}}\nspec: {{members: [cy@acme.example]}}\n"
    )
}

fn connection(url: &str, token: &str) -> String {
    let spec = format!("{{type: http, url: '{url}', bearerToken: {token}}}");
    format!("apiVersion: keelward.dev/v1\nkind: Connection\nmetadata: {{name: chat}}\nspec: {spec}\n")
}

async fn apply_with(test: &TestControl, who: &str, documents: &[String], options: Options) -> Result<Applied> {
    let sources = vec![Source::new("policy.yaml", documents.join("---\n"))];
    apply(&test.control, &test.operation(who), sources, options).await
}

async fn apply_one(test: &TestControl, who: &str, document: String) -> Result<Applied> {
    apply_with(test, who, &[document], Options::default()).await
}

fn changes(applied: &Applied) -> Vec<String> {
    applied.changes.iter().map(|change| format!("{} {}", change.verb(), change.key)).collect()
}

/// What the stored Connection shows in place of its token, as JSON.
fn stored_mark(test: &TestControl) -> String {
    let connections = readable(&test.control, &test.operation(READER), Kind::Connection, None, None).unwrap();
    connections[0].object().to_json()["spec"]["bearerToken"].to_string()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_dry_run_reports_the_change_and_does_not_make_it() {
    let test = TestControl::new(POLICY).await;
    let start = test.control.authority().last_known().revision;

    let dry_run = Options { dry_run: true, ..Options::default() };
    let tried = apply_with(&test, ADMIN, &[team("sre")], dry_run).await.unwrap();
    assert_eq!(changes(&tried), ["create Team sre"]);
    assert_eq!(tried.revision, start);

    let made = apply_one(&test, ADMIN, team("sre")).await.unwrap();
    assert_eq!(changes(&made), ["create Team sre"]);
    assert_eq!(made.revision, start + 1);

    let latest = history(&test.control, &test.operation(ADMIN), 1).await.unwrap();
    assert_eq!(latest[0].summary, "apply: create Team sre");
}

#[tokio::test(flavor = "multi_thread")]
async fn pruning_removes_only_the_rest_of_its_set_and_a_rollback_restores_that() {
    let test = TestControl::new(POLICY).await;
    let pruning = || Options { set: Some("teams".parse().unwrap()), prune: true, ..Options::default() };
    let both = apply_with(&test, ADMIN, &[team("dev"), team("sre")], pruning()).await.unwrap();

    let pruned = apply_with(&test, ADMIN, &[team("sre")], pruning()).await.unwrap();
    assert_eq!(changes(&pruned), ["delete Team dev"]);
    assert_eq!(pruned.unchanged, 1);

    let operation = test.operation(ADMIN);
    let restored = roll_back(&test.control, &operation, both.revision, false, None).await.unwrap();
    assert_eq!(changes(&restored), ["create Team dev"]);
    let dev = readable(&test.control, &operation, Kind::Team, None, Some("dev".parse().unwrap())).unwrap();
    assert_eq!(dev[0].set().unwrap().as_str(), "teams");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_mark_holds_only_for_the_address_that_it_was_given_with() {
    let test = TestControl::new(POLICY).await;
    apply_one(&test, ADMIN, connection("https://chat.example", "first-token")).await.unwrap();
    let mark = stored_mark(&test);
    assert!(mark.contains("sealed") && !mark.contains("first-token"), "{mark}");

    let same_address = apply_one(&test, ADMIN, connection("https://chat.example", &mark)).await.unwrap();
    assert_eq!(same_address.unchanged, 1);

    let Err(Error::Policy(problems)) = apply_one(&test, ADMIN, connection("https://other.example", &mark)).await else {
        panic!("the mark was taken for another address");
    };
    assert_eq!(problems[0].field, "spec.bearerToken");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reader_does_not_learn_whether_a_credential_is_right() {
    let test = TestControl::new(POLICY).await;
    apply_one(&test, ADMIN, connection("https://chat.example", "first-token")).await.unwrap();

    for token in ["first-token", "wrong-token"] {
        let answer = apply_one(&test, READER, connection("https://chat.example", token)).await;
        assert!(matches!(answer, Err(Error::Refused(_))), "{token} was not refused");
    }
    let by_mark = apply_one(&test, READER, connection("https://chat.example", &stored_mark(&test))).await.unwrap();
    assert_eq!(by_mark.unchanged, 1);
    assert!(by_mark.impact.unwrap().is_none());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rollback_leaves_an_object_whose_credential_is_gone() {
    let test = TestControl::new(POLICY).await;
    let first = apply_one(&test, ADMIN, connection("https://chat.example", "first-token")).await.unwrap();
    apply_one(&test, ADMIN, connection("https://other.example", "second-token")).await.unwrap();
    apply_one(&test, ADMIN, team("sre")).await.unwrap();

    let rolled_back = roll_back(&test.control, &test.operation(ADMIN), first.revision, false, None).await.unwrap();
    assert_eq!(changes(&rolled_back), ["delete Team sre"]);
    assert_eq!(rolled_back.warnings[0].message, "it is left as it is: its credentials of that time are gone");
}
