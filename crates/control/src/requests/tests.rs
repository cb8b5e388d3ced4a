//! Tests of what callers are shown of requests, and of narrowing. The rules for answering are tested with the draft.

use keelward_authority::{Error, Phase, RequestAnswer, Result, actions::InstallPurpose, testing::cluster};
use keelward_policy::{
    Narrowing,
    object::{Key, Kind},
    rbac::Namespaces,
    syntax::{Labels, Name},
};
use keelward_projector::StatusBoard;

use super::{RequestStatus, answer, create, list, offers};
use crate::{data_plane::StoredReports, testing::TestControl};

const ADMIN: &str = "root@acme.example";
const REQUESTER: &str = "ana@acme.example";
const TEAMMATE: &str = "ben@acme.example";
const APPROVER: &str = "dee@acme.example";
const OTHER_APPROVER: &str = "eli@acme.example";

const POLICY: &str = "
apiVersion: keelward.dev/v1
kind: Team
metadata: {name: admins}
spec: {members: [root@acme.example]}
---
apiVersion: keelward.dev/v1
kind: Team
metadata: {name: payments}
spec: {members: [ana@acme.example, ben@acme.example]}
---
apiVersion: keelward.dev/v1
kind: Team
metadata: {name: sre}
spec: {members: [dee@acme.example, eli@acme.example]}
---
apiVersion: keelward.dev/v1
kind: AccessPolicy
metadata: {name: shell}
spec:
  role: keelward-builtin/apps-operator
  eligible: {teams: [payments]}
  approvers: {teams: [sre]}
  approvals: 2
  maxDuration: 1h
";

fn name(text: &str) -> Name {
    text.parse().unwrap()
}

async fn ask(test: &TestControl, who: &str, narrowing: Narrowing) -> Result<RequestStatus> {
    let policy = Key::new(Kind::AccessPolicy, Some(name("default")), name("shell"));
    create(&test.control, &test.operation(who), policy, None, "stuck payouts".into(), narrowing).await
}

#[tokio::test(flavor = "multi_thread")]
async fn only_the_eligible_are_shown_an_offer() {
    let test = TestControl::new(POLICY).await;

    let shown = offers(&test.control, &test.operation(REQUESTER)).unwrap();
    assert_eq!(shown.len(), 1);
    assert_eq!(shown[0].role.reference().to_string(), "keelward-builtin/apps-operator");
    assert_eq!(shown[0].approvals_needed, 2);

    assert!(offers(&test.control, &test.operation(APPROVER)).unwrap().is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_request_is_hidden_from_whoever_has_no_part_in_it() {
    let test = TestControl::new(POLICY).await;
    ask(&test, REQUESTER, Narrowing::default()).await.unwrap();

    keelward_lab::check_each([(REQUESTER, 1), (APPROVER, 1), (ADMIN, 1), (TEAMMATE, 0)], |(who, expected)| {
        assert_eq!(list(&test.control, &test.operation(who)).unwrap().len(), expected);
    });
}

#[tokio::test(flavor = "multi_thread")]
async fn a_status_says_what_its_caller_can_still_do() {
    let test = TestControl::new(POLICY).await;
    let asked = ask(&test, REQUESTER, Narrowing::default()).await.unwrap();
    assert!(!asked.can_answer);
    assert!(asked.can_revoke);
    let id = &asked.request.id;

    let approved_once = answer(&test.control, &test.operation(APPROVER), id, RequestAnswer::Approve).await.unwrap();
    assert_eq!(approved_once.phase, Phase::Pending);
    assert!(!approved_once.can_answer);
    assert!(list(&test.control, &test.operation(OTHER_APPROVER)).unwrap()[0].can_answer);

    let withdrawal = RequestAnswer::Revoke(String::new());
    let withdrawn = answer(&test.control, &test.operation(REQUESTER), id, withdrawal).await.unwrap();
    assert_eq!(withdrawn.phase, Phase::Revoked);
    assert!(!withdrawn.can_revoke);
}

#[tokio::test(flavor = "multi_thread")]
async fn only_the_eligible_learn_that_a_narrowing_gives_nothing() {
    let test = TestControl::new(POLICY).await;
    let admin = test.operation(ADMIN);
    let purpose = InstallPurpose::Register(Labels::new());
    let registered = test.control.ledger().change(&admin, |draft| {
        draft.connect_cluster(&purpose, cluster("prod"), serde_json::Value::from("unused credentials"))
    });
    registered.await.unwrap();
    let reports = StoredReports::new(test.control.ledger().clone());
    let namespaces = Namespaces::from([("web".into(), Labels::new())]);
    reports.publish_namespaces(&cluster("prod"), &namespaces).await.unwrap();

    let in_cluster = |cluster: &str| Narrowing { cluster: Some(name(cluster)), namespace: None };
    let in_namespace = |namespace: &str| Narrowing { cluster: None, namespace: Some(name(namespace)) };

    ask(&test, REQUESTER, in_cluster("prod")).await.unwrap();
    let error = ask(&test, REQUESTER, in_cluster("prdo")).await.unwrap_err();
    assert_eq!(error.to_string(), "there is no cluster prdo");

    ask(&test, REQUESTER, in_namespace("web")).await.unwrap();
    let error = ask(&test, REQUESTER, in_namespace("wbe")).await.unwrap_err();
    assert!(error.to_string().ends_with("a namespace named wbe; it covers web"), "{error}");

    let error = ask(&test, APPROVER, in_cluster("prdo")).await.unwrap_err();
    assert!(matches!(&error, Error::Refused(why) if why.contains("is not eligible")), "{error}");
}
