//! What changed between two states, and who is waiting to hear of it.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use keelward_policy::{object::Kind, syntax::Name};
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::{State, records::differences};

/// What a subscriber wants to be woken for. Every topic also fires when the state turns stale, or current again.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Topic {
    /// Every new revision.
    Revisions,
    /// Whatever can end a credential: a revocation, a lock, or a change to a person or an identity provider.
    Credentials,
    /// A change to the record of any cluster.
    Clusters,
    /// A change to the record of this cluster.
    Cluster(Name),
    /// Whatever a decision about this cluster rests on: the compiled policy, or the cluster's record.
    AccessTo(Name),
}

/// The parts of the state that differ from one revision to another.
struct Change {
    policy: bool,
    credentials: bool,
    clusters: BTreeSet<Name>,
}

impl Change {
    fn between(before: &State, after: &State) -> Self {
        let (old, new) = (&before.records, &after.records);
        let providers_differ = !old.of_kind(Kind::IdentityProvider).eq(new.of_kind(Kind::IdentityProvider));
        Self {
            policy: !Arc::ptr_eq(&before.policy, &after.policy),
            credentials: providers_differ
                || old.revoked != new.revoked
                || old.cutoffs != new.cutoffs
                || old.locks != new.locks
                || old.people != new.people,
            clusters: differences(&old.clusters, &new.clusters).map(|(name, _)| name.clone()).collect(),
        }
    }

    fn concerns(&self, topic: &Topic) -> bool {
        match topic {
            Topic::Revisions => true,
            Topic::Credentials => self.credentials,
            Topic::Clusters => !self.clusters.is_empty(),
            Topic::Cluster(name) => self.clusters.contains(name),
            Topic::AccessTo(name) => self.policy || self.clusters.contains(name),
        }
    }
}

/// One channel for each topic that anyone waits on.
#[derive(Default)]
pub(crate) struct Subscribers(Mutex<HashMap<Topic, watch::Sender<()>>>);

impl Subscribers {
    pub fn subscribe(&self, topic: Topic) -> watch::Receiver<()> {
        self.0.lock().entry(topic).or_default().subscribe()
    }

    /// Wakes those whom the step from `before` to `after` concerns.
    pub fn announce(&self, before: &State, after: &State) {
        let change = Change::between(before, after);
        self.wake(|topic| change.concerns(topic));
    }

    pub fn wake_all(&self) {
        self.wake(|_| true);
    }

    fn wake(&self, is_concerned: impl Fn(&Topic) -> bool) {
        let mut channels = self.0.lock();
        channels.retain(|_, channel| channel.receiver_count() > 0);
        for (topic, channel) in channels.iter() {
            if is_concerned(topic) {
                channel.send_replace(());
            }
        }
    }
}
