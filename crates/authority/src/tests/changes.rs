//! Who hears of a change, and when the state can be trusted.

use std::{sync::Arc, time::Duration};

use tokio::time::{Instant, advance};

use super::{ADMIN, STRANGER, authority};
use crate::{
    MAX_STALENESS, Settings, Topic,
    testing::{MemoryAudit, TestAuthority, cluster},
};

fn credential(principal: &str, id: &str) -> Topic {
    Topic::Credential { principals: vec![principal.parse().unwrap()], ids: vec![id.into()] }
}

fn access(cluster: &str, principal: &str) -> Topic {
    Topic::AccessTo(cluster.parse().unwrap(), principal.parse().unwrap())
}

/// The topics that a change wakes.
fn woken_by(change: impl FnOnce(&TestAuthority)) -> Vec<Topic> {
    let test = authority();
    let mut topics = vec![Topic::Revisions, Topic::Policy, Topic::Clusters];
    topics.extend([credential(ADMIN, "admin's"), credential(STRANGER, "stranger's")]);
    for name in ["prod", "dev"] {
        topics.extend([Topic::Cluster(name.parse().unwrap()), access(name, ADMIN), access(name, STRANGER)]);
    }
    topics.push(Topic::RbacOf("dev".parse().unwrap()));
    let channels: Vec<_> = topics.into_iter().map(|topic| (test.authority.changes(topic.clone()), topic)).collect();
    change(&test);
    channels.into_iter().filter(|(channel, _)| channel.has_changed().unwrap()).map(|(_, topic)| topic).collect()
}

#[test]
fn a_new_cluster_wakes_nobody_who_waits_on_another() {
    let dev = cluster("dev");
    let woken = woken_by(|test| test.overwrite(|records| drop(records.clusters.insert(dev.name.clone(), dev.clone()))));
    let of_dev =
        [Topic::Cluster(dev.name.clone()), access("dev", ADMIN), access("dev", STRANGER), Topic::RbacOf(dev.name)];
    assert_eq!(woken[..2], [Topic::Revisions, Topic::Clusters]);
    assert_eq!(woken[2..], of_dev);
}

#[test]
fn a_lock_wakes_only_those_who_wait_on_that_principal() {
    let woken =
        woken_by(|test| test.change(&test.operation(ADMIN), |draft| draft.lock(&STRANGER.parse()?, "")).unwrap());
    assert_eq!(woken, [Topic::Revisions, Topic::Policy, credential(STRANGER, "stranger's"), access("prod", STRANGER)]);
}

#[test]
fn a_revoked_token_wakes_only_its_holder() {
    let woken = woken_by(|test| {
        test.overwrite(|records| {
            records.revoked.insert("stranger's".into(), jiff::Timestamp::MAX);
        });
    });
    assert_eq!(woken, [Topic::Revisions, credential(STRANGER, "stranger's")]);
}

#[test]
fn a_pending_request_keeps_the_policy_and_every_stamp() {
    let test = authority();
    let before = test.state();
    let request = serde_json::json!({
        "id": "r1", "policy": "AccessPolicy default/more", "requester": STRANGER, "reason": "why", "duration": "1h",
        "narrowing": {}, "createdAt": "2026-01-01T00:00:00Z", "approvedBy": [],
    });
    let after = before.edited(vec![("requests/r1".into(), Some(request.to_string()))], before.revision + 1).unwrap();
    assert!(Arc::ptr_eq(&before.policy, &after.policy));
    let prod = "prod".parse().unwrap();
    assert_eq!(after.rbac_stamp(&prod).unwrap(), before.rbac_stamp(&prod).unwrap());
}

#[tokio::test(start_paused = true)]
async fn a_state_that_is_not_confirmed_in_time_allows_nothing_until_it_is() {
    #[expect(clippy::disallowed_methods, reason = "the fixture's state is always current")]
    let (publisher, _actors) = crate::start(Settings::default(), Arc::new(MemoryAudit::default()));
    publisher.confirm(Instant::now());
    advance(MAX_STALENESS).await;
    assert!(publisher.authority().state().is_ok());
    advance(Duration::from_millis(1)).await;
    assert!(publisher.authority().state().is_err());
    publisher.confirm(Instant::now());
    assert!(publisher.authority().state().is_ok());
}
