//! Enrolling agents, and admitting them.

use jiff::{SignedDuration, Timestamp};
use keelward_policy::syntax::Principal;

use super::{ADMIN, READER, authority};
use crate::{
    Cluster, ClusterEdit, Lock, Result,
    actions::{ConnectAgent, InstallPurpose},
    testing::{TestAuthority, cluster},
};

const KEY: &str = "a key that is long enough to be taken";

fn offer(test: &TestAuthority, who: &str, name: &str, token: &str) -> Result<Timestamp> {
    let purpose = InstallPurpose::Register(Default::default());
    let unseen = Cluster { uid: String::new(), ..cluster(name) };
    test.change(&test.operation(who), |draft| draft.offer_enrolment(&purpose, unseen, token))
}

/// Enrols if the token allows it, and connects.
fn connect(test: &TestAuthority, name: &str, token: &str, key: &str, uid: &str) -> Result<()> {
    let operation = test.actors.agents.operation("test");
    test.change(&operation, |draft| draft.enrol_agent(&name.parse()?, token, key, uid))?;
    ConnectAgent::permit(&operation, &test.state(), name, &[key.into()], uid, "host").map(drop)
}

#[test]
fn an_enrolment_takes_the_right_to_register_and_ends_the_one_before() {
    let test = authority();
    assert!(offer(&test, READER, "edge", "never").is_err());
    offer(&test, ADMIN, "edge", "first").unwrap();
    offer(&test, ADMIN, "edge", "second").unwrap();
    assert!(connect(&test, "edge", "first", KEY, "uid").is_err());
    assert!(connect(&test, "edge", "second", "short", "uid").is_err());
    connect(&test, "edge", "second", KEY, "uid").unwrap();

    assert!(connect(&test, "edge", "second", &KEY.repeat(2), "uid").is_err());
    assert!(offer(&test, ADMIN, "edge", "third").unwrap_err().to_string().contains("registered already"));
}

#[test]
fn an_enrolment_ends_with_its_time_or_a_rotation_and_serves_no_cluster_that_has_another_name() {
    let test = authority();
    let name = "edge".parse().unwrap();
    offer(&test, ADMIN, "edge", "token").unwrap();
    test.overwrite(|records| {
        let enrolment = records.clusters.get_mut("edge").unwrap().enrolment.as_mut().unwrap();
        enrolment.expires_at -= SignedDuration::from_hours(24);
    });
    assert!(connect(&test, "edge", "token", KEY, "uid").is_err());

    offer(&test, ADMIN, "edge", "token").unwrap();
    test.change(&test.operation(ADMIN), |draft| draft.edit_cluster(&name, &ClusterEdit::RotateTokens)).unwrap();
    assert!(connect(&test, "edge", "token", KEY, "uid").is_err());

    offer(&test, ADMIN, "edge", "token").unwrap();
    let twin = connect(&test, "edge", "token", KEY, &cluster("prod").uid).unwrap_err();
    assert!(twin.to_string().contains("registered already, as prod"), "{twin}");
    connect(&test, "edge", "token", KEY, "uid").unwrap();
}

#[test]
fn only_the_job_for_agents_spends_an_enrolment() {
    let test = authority();
    offer(&test, ADMIN, "edge", "token").unwrap();
    let enrols = |operation| test.change(&operation, |draft| draft.enrol_agent(&"edge".parse()?, "token", KEY, "uid"));
    assert!(enrols(test.operation(ADMIN)).is_err());
    assert!(enrols(test.actors.projector.operation("test")).is_err());
    enrols(test.actors.agents.operation("test")).unwrap();
}

#[test]
fn an_enrolment_does_not_count_while_its_holder_is_locked_or_once_they_are_forgotten() {
    let test = authority();
    let holder: Principal = ADMIN.parse().unwrap();
    let enrols = || test.state().enrols(test.state().find_cluster("edge").unwrap(), "token", Timestamp::now());
    offer(&test, ADMIN, "edge", "token").unwrap();
    let lock = Lock { by: "someone".into(), at: Timestamp::now(), reason: String::new() };
    test.overwrite(|records| drop(records.locks.insert(holder.clone(), lock)));
    assert!(!enrols());
    test.overwrite(|records| drop(records.locks.remove(&holder)));
    assert!(enrols());
    test.overwrite(|records| records.cut_off(&holder, Timestamp::now()));
    assert!(!enrols());
}

/// Never change this text: databases hold it.
#[test]
fn the_first_form_of_a_record_with_agents_is_read_whole() {
    let stored = serde_json::json!({
        "name": "edge", "labels": {}, "server": "https://edge", "ca": null, "tlsServerName": null,
        "hasGivenAddress": true, "proxy": {"url": "http://proxy:1", "hasCredentials": true},
        "agent": {"key": {"digest": "ab", "issuedAt": "2027-01-01T00:00:00Z", "generation": "2027-01-02T00:00:00Z"}},
        "enrolment": {
            "digest": "cd", "expiresAt": "2027-01-03T00:00:00Z", "holder": ADMIN, "generation": "1970-01-01T00:00:00Z",
        },
        "uid": "u", "addedAt": "2027-01-01T00:00:00Z", "credentialsAt": "2027-01-02T00:00:00Z", "removing": false,
    });
    let cluster: Cluster = serde_json::from_value(stored.clone()).unwrap();
    assert_eq!(serde_json::to_value(cluster).unwrap(), stored);
}
