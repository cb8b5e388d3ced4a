//! Enrolling agents, and admitting them.

use jiff::{SignedDuration, Timestamp};

use super::{ADMIN, READER, authority};
use crate::{
    Cluster, ClusterEdit, Result,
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
