//! Who hears of a change, and when the state can be trusted.

use std::{sync::Arc, time::Duration};

use tokio::time::{Instant, advance};

use super::{ADMIN, STRANGER, authority};
use crate::{
    MAX_STALENESS, Settings, Topic,
    testing::{MemoryAudit, TestAuthority, cluster},
};

/// The topics that a change wakes.
fn woken_by(change: impl FnOnce(&TestAuthority)) -> Vec<Topic> {
    let test = authority();
    let mut topics = vec![Topic::Revisions, Topic::Credentials, Topic::Clusters];
    for name in ["prod", "dev"] {
        topics.extend([Topic::Cluster(name.parse().unwrap()), Topic::AccessTo(name.parse().unwrap())]);
    }
    let channels: Vec<_> = topics.into_iter().map(|topic| (test.authority.changes(topic.clone()), topic)).collect();
    change(&test);
    channels.into_iter().filter(|(channel, _)| channel.has_changed().unwrap()).map(|(_, topic)| topic).collect()
}

#[test]
fn a_new_cluster_wakes_nobody_who_waits_on_another() {
    let dev = cluster("dev");
    let woken = woken_by(|test| test.overwrite(|records| drop(records.clusters.insert(dev.name.clone(), dev.clone()))));
    assert_eq!(woken, [Topic::Revisions, Topic::Clusters, Topic::Cluster(dev.name.clone()), Topic::AccessTo(dev.name)]);
}

#[test]
fn a_lock_wakes_credentials_and_access_everywhere() {
    let woken =
        woken_by(|test| test.change(&test.operation(ADMIN), |draft| draft.lock(&STRANGER.parse()?, "")).unwrap());
    let access_to = |name: &str| Topic::AccessTo(name.parse().unwrap());
    assert_eq!(woken, [Topic::Revisions, Topic::Credentials, access_to("prod"), access_to("dev")]);
}

#[test]
fn a_revoked_token_wakes_only_credentials() {
    let woken = woken_by(|test| {
        test.overwrite(|records| {
            records.revoked.insert("id".into(), jiff::Timestamp::MAX);
        });
    });
    assert_eq!(woken, [Topic::Revisions, Topic::Credentials]);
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
