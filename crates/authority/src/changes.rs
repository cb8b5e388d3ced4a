//! What changed between two states, and who is waiting to hear of it.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use keelward_policy::{
    Impact,
    syntax::{Name, Principal},
};
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::{CallerClaims, State};

/// What a subscriber wants to be woken for. Every topic also fires when the state turns stale, or current again.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Topic {
    /// Every new revision.
    Revisions,
    /// Any change to the compiled policy: its objects, people, locks or grants.
    Policy,
    /// Whatever can end one credential: its revocation, a change to its holder, or one to an identity provider.
    Credential {
        /// Its holder, and whoever they act for.
        principals: Vec<Principal>,
        /// The IDs by which it can be revoked.
        ids: Vec<String>,
    },
    /// A change to the record of any cluster.
    Clusters,
    /// A change to the record of this cluster.
    Cluster(Name),
    /// Whatever a decision about this principal in this cluster rests on.
    AccessTo(Name, Principal),
    /// Whatever gives this cluster a new [`RbacStamp`](crate::RbacStamp).
    RbacOf(Name),
}

impl Topic {
    /// The topic of a caller's credential.
    pub fn credential_of(caller: &CallerClaims) -> Self {
        Self::Credential {
            principals: std::iter::once(&caller.principal).chain(&caller.acting_for).cloned().collect(),
            ids: caller.credential.revocable_ids().map(|id| id.to_owned()).collect(),
        }
    }
}

/// The parts of the state that differ from one revision to another.
struct Change<'a> {
    before: &'a State,
    after: &'a State,
    /// `None` if the policy is the same.
    impact: Option<Impact>,
    /// Whether a provider differs, or the groups that it has pushed.
    has_other_providers: bool,
    /// Those whose lock, cutoff or account differs.
    principals: BTreeSet<&'a Principal>,
    revoked_ids: BTreeSet<&'a String>,
    clusters: BTreeSet<&'a Name>,
}

impl<'a> Change<'a> {
    fn between(before: &'a State, after: &'a State) -> Self {
        let (old, new) = (&before.records, &after.records);
        let mut principals: BTreeSet<&Principal> = old.locks.keys_changed_in(&new.locks).collect();
        principals.extend(old.cutoffs.keys_changed_in(&new.cutoffs));
        principals.extend(old.people.keys_changed_in(&new.people));
        let is_same_policy = Arc::ptr_eq(&before.policy, &after.policy);
        Self {
            before,
            after,
            impact: (!is_same_policy).then(|| after.policy.impact_since(&before.policy)),
            has_other_providers: old.has_other_providers_than(new) || old.has_other_scim_groups_than(new),
            principals,
            revoked_ids: old.revoked.keys_changed_in(&new.revoked).collect(),
            clusters: old.clusters.keys_changed_in(&new.clusters).collect(),
        }
    }

    fn concerns(&self, topic: &Topic) -> bool {
        match topic {
            Topic::Revisions => true,
            Topic::Policy => self.impact.is_some(),
            Topic::Credential { principals, ids } => {
                self.has_other_providers
                    || principals.iter().any(|principal| self.principals.contains(principal))
                    || ids.iter().any(|id| self.revoked_ids.contains(id))
            }
            Topic::Clusters => !self.clusters.is_empty(),
            Topic::Cluster(name) => self.clusters.contains(name),
            Topic::AccessTo(name, principal) => self.clusters.contains(name) || self.changes_access(name, principal),
            Topic::RbacOf(name) => self.before.rbac_stamp(name) != self.after.rbac_stamp(name),
        }
    }

    fn changes_access(&self, cluster: &Name, principal: &Principal) -> bool {
        let (Some(impact), Some(cluster)) = (&self.impact, self.after.records.clusters.get(cluster)) else {
            return false;
        };
        impact.principals().contains(principal) || impact.changes_rules_in(cluster.id())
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
