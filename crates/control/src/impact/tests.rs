//! Comparing files with a real ledger and its audit log.

use jiff::Timestamp;
use keelward_authority::{Error, Result};
use keelward_policy::load::Source;

use super::{comparison::Impact, log::used_bindings, sources::of_sources};
use crate::{
    policy::{self, Options},
    testing::TestControl,
};

const ADMIN: &str = "ana@acme.example";
/// May review access, and do nothing else.
const REVIEWER: &str = "bo@acme.example";
const STRANGER: &str = "cy@acme.example";

const POLICY: &str = "
apiVersion: keelward.dev/v1
kind: Team
metadata: {name: admins}
spec: {members: [ana@acme.example]}
---
apiVersion: keelward.dev/v1
kind: Role
metadata: {name: reviewer}
spec: {rules: [{name: review, actions: [platform/access/review]}]}
---
apiVersion: keelward.dev/v1
kind: RoleBinding
metadata: {name: reviewers}
spec: {role: reviewer, scope: /, subjects: {people: [bo@acme.example]}}
";

const CONNECTION: &str = "
apiVersion: keelward.dev/v1
kind: Connection
metadata: {name: chat}
spec: {type: http, url: 'https://chat.example', bearerToken: first-token}
";

fn impact_of(test: &TestControl, who: &str, text: &str) -> Result<Impact> {
    of_sources(&test.control, &test.operation(who), vec![Source::new("policy.yaml", text)], None)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_diff_takes_the_right_to_review_and_shows_only_what_may_be_read() {
    let test = TestControl::new(POLICY).await;
    let changed = POLICY.replace(REVIEWER, STRANGER);

    assert!(matches!(impact_of(&test, STRANGER, &changed), Err(Error::Refused(_))));

    let for_reviewer = impact_of(&test, REVIEWER, &changed).unwrap().objects();
    assert_eq!(for_reviewer[0].object.to_string(), "RoleBinding default/reviewers");
    assert_eq!(for_reviewer[0].diff, None);

    let for_admin = impact_of(&test, ADMIN, &changed).unwrap().objects();
    assert!(for_admin[0].diff.as_ref().unwrap().contains(STRANGER));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_diff_does_not_tell_whether_a_credential_is_right() {
    let test = TestControl::new(POLICY).await;
    let sources = vec![Source::new("chat.yaml", CONNECTION)];
    policy::apply(&test.control, &test.operation(ADMIN), sources, Options::default()).await.unwrap();

    let count_changes = |text: &str| impact_of(&test, REVIEWER, text).unwrap().objects().len();
    assert_eq!(count_changes(CONNECTION), 0);
    assert_eq!(count_changes(&CONNECTION.replace("first-token", "wrong-token")), 0);
    assert_eq!(count_changes(&CONNECTION.replace("chat.example", "other.example")), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_replay_counts_the_requests_that_the_change_turns_around() {
    let test = TestControl::new(POLICY).await;
    let since = Timestamp::UNIX_EPOCH;
    policy::lint(&test.control, &test.operation(REVIEWER)).unwrap();
    policy::lint(&test.control, &test.operation(REVIEWER)).unwrap();
    policy::lint(&test.control, &test.operation(STRANGER)).unwrap_err();

    let no_change = impact_of(&test, ADMIN, POLICY).unwrap();
    assert!(no_change.replay(&test.control, since, None).await.unwrap().differences.is_empty());

    let swap = impact_of(&test, ADMIN, &POLICY.replace(REVIEWER, STRANGER)).unwrap();
    let replay = swap.replay(&test.control, since, None).await.unwrap();
    let found: Vec<_> = replay.differences.iter().map(|one| (one.principal.as_str(), one.allowed, one.count)).collect();
    assert_eq!(found, [(REVIEWER, false, 2), (STRANGER, true, 1)]);
    assert_eq!(replay.progress.next, None);
}

#[tokio::test(flavor = "multi_thread")]
async fn used_bindings_take_the_right_to_read_the_log() {
    let test = TestControl::new(POLICY).await;
    let since = Timestamp::UNIX_EPOCH;
    policy::lint(&test.control, &test.operation(REVIEWER)).unwrap();

    let for_reviewer = used_bindings(&test.control, &test.operation(REVIEWER), since, None).await;
    assert!(matches!(for_reviewer, Err(Error::Refused(_))));

    let for_admin = used_bindings(&test.control, &test.operation(ADMIN), since, None).await.unwrap();
    assert!(for_admin.bindings.contains("default/reviewers"));
}
