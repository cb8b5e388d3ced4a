//! Changes to the ledger.

use jiff::Timestamp;
use keelward_policy::object::{Key, Kind};

use super::{ADMIN, READER, STRANGER, authority};
use crate::{Error, NewAccessRequest, Operation, Phase, RequestAnswer, Result, testing::TestAuthority};

fn key(kind: Kind, name: &str) -> Key {
    Key::new(kind, None, name.parse().unwrap())
}

fn ask(test: &TestAuthority, who: &str) -> Result<()> {
    let new = NewAccessRequest {
        id: "one".into(),
        policy: key(Kind::AccessPolicy, "more"),
        duration: None,
        reason: "an incident".into(),
        narrowing: Default::default(),
        extends: None,
    };
    test.change(&test.operation(who), |draft| draft.request_access(&new)).map(drop)
}

fn approve(test: &TestAuthority, who: &str) -> Result<()> {
    test.change(&test.operation(who), |draft| draft.answer_request("one", &RequestAnswer::Approve)).map(drop)
}

fn phase(test: &TestAuthority) -> Phase {
    test.state().records.requests["one"].phase(Timestamp::now())
}

#[test]
fn only_an_admin_or_the_follower_removes_a_binding() {
    let removes = |operation: fn(&TestAuthority) -> Operation| {
        let test = authority();
        test.change(&operation(&test), |draft| draft.remove_object(&key(Kind::RoleBinding, "ana-reads"))).is_ok()
    };
    assert!(removes(|test| test.operation(ADMIN)));
    assert!(removes(|test| test.actors.policy_follower.operation("test")));
    assert!(!removes(|test| test.operation(READER)));
    assert!(!removes(|test| test.actors.host.operation("test")));
    assert!(!removes(|test| test.actors.projector.operation("test")));
    assert!(!removes(|test| test.actors.authenticator.identified(&ADMIN.parse().unwrap(), "test", None)));
}

#[test]
fn a_refused_change_leaves_no_revision() {
    let test = authority();
    let before = test.state().revision;
    let lock = |who| test.change(&test.operation(who), |draft| draft.lock(&STRANGER.parse()?, "test"));
    assert!(matches!(lock(READER), Err(Error::Refused(_))));
    assert_eq!(test.state().revision, before);
    lock(ADMIN).unwrap();
    assert_eq!(test.state().revision, before + 1);
}

#[test]
fn only_the_eligible_ask() {
    let test = authority();
    assert!(matches!(ask(&test, STRANGER), Err(Error::Refused(_))));
    ask(&test, READER).unwrap();
    assert_eq!(phase(&test), Phase::Pending);
}

#[test]
fn only_another_approver_approves() {
    let test = authority();
    ask(&test, READER).unwrap();
    assert!(matches!(approve(&test, READER), Err(Error::Refused(why)) if why.contains("their own")));
    assert!(matches!(approve(&test, ADMIN), Err(Error::Refused(why)) if why.contains("not among the approvers")));
    approve(&test, "bo@x.example").unwrap();
    assert_eq!(phase(&test), Phase::Active);
}

#[test]
fn a_grant_ends_with_a_lock_and_does_not_come_back() {
    let test = authority();
    ask(&test, READER).unwrap();
    approve(&test, "bo@x.example").unwrap();
    let ana = READER.parse().unwrap();
    test.change(&test.operation(ADMIN), |draft| draft.lock(&ana, "test")).unwrap();
    test.change(&test.operation(ADMIN), |draft| draft.unlock(&ana)).unwrap();
    assert_eq!(phase(&test), Phase::Revoked);
}
