//! What the projector tells every other process about a cluster.

use std::{collections::BTreeSet, time::Duration};

use jiff::Timestamp;
use keelward_authority::Cluster;
use keelward_policy::rbac::{Namespaces, Subject};
use keelward_store::{Result, Store};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Health {
    InSync,
    #[default]
    Syncing,
    NeedsClusterAdmin,
    Unreachable,
}

/// Who still has, in the cluster's RBAC, something that the policy has taken away.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub enum Owed {
    /// The cluster has not been seen since the policy, or labels that it reads, may have changed.
    #[default]
    Unknown,
    To(BTreeSet<Subject>),
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Status {
    pub health: Health,
    /// Why it is not in sync.
    pub message: String,
    /// The projector cannot write to it. An outgrown ceiling alone does not stop that.
    pub is_blocked: bool,
    /// The revision that `owed` speaks of.
    pub planned: i64,
    pub owed: Owed,
    /// The next expiry, which takes rights away with no new revision. `owed` says nothing of the time after it.
    pub planned_until: Option<Timestamp>,
    /// The last revision that the cluster was seen to enforce in full.
    pub synced: i64,
    pub last_sync: Option<Timestamp>,
    /// How many objects it should hold, and how many writes remain.
    pub objects: usize,
    pub remaining: usize,
    /// The rules of the catalogue that the installed ceiling lacks.
    pub missing_rules: Vec<String>,
    pub credentials_expire: Option<Timestamp>,
    /// Which credentials all of this was learned with.
    pub credentials_generation: Option<Timestamp>,
    /// Keelward's objects are gone from it.
    pub is_uninstalled: bool,
    /// When the projector last wrote this.
    pub reported_at: Timestamp,
}

impl Status {
    /// The projector reports at least this often.
    pub const HEARTBEAT: Duration = Duration::from_secs(10);
    const LONGEST_SILENCE: Duration = Duration::from_secs(30);

    /// The status, turned to `Unreachable` if no projector has reported for a while.
    pub async fn current(store: &Store, cluster: &Cluster) -> Result<Self> {
        let status =
            Self::read(store, cluster).await?.unwrap_or(Self { reported_at: cluster.added_at, ..Self::default() });
        let now = Timestamp::now();
        if now >= status.reported_at + Self::LONGEST_SILENCE {
            return Ok(Self {
                health: Health::Unreachable,
                is_blocked: true,
                message: "no projector is running".into(),
                owed: Owed::Unknown,
                ..status
            });
        }
        // What was said of the old address and credentials says nothing of the new.
        if let Some(supplied_at) = cluster.supplied_at
            && status.credentials_generation < Some(supplied_at)
        {
            let is_overdue = now >= supplied_at + Self::LONGEST_SILENCE;
            return Ok(Self {
                health: if is_overdue { Health::Unreachable } else { Health::Syncing },
                is_blocked: is_overdue,
                message: "the projector has yet to try its new credentials".into(),
                missing_rules: Vec::new(),
                ..status
            });
        }
        Ok(status)
    }

    /// Whether the cluster is known to give these subjects nothing that `revision` refuses.
    pub fn is_clear_of(&self, subjects: &[Subject], revision: i64) -> bool {
        self.planned >= revision
            && self.planned_until.is_none_or(|until| Timestamp::now() < until)
            && matches!(&self.owed, Owed::To(owed) if subjects.iter().all(|subject| !owed.contains(subject)))
    }
}

/// A value that the projector keeps for each cluster in the store's notes.
pub trait Published: Serialize + DeserializeOwned + Sync {
    const FOLDER: &str;

    fn note(cluster: &Cluster) -> String {
        format!("{}/{}/{}", Self::FOLDER, cluster.name, cluster.added_at)
    }

    fn read(store: &Store, cluster: &Cluster) -> impl Future<Output = Result<Option<Self>>> + Send {
        async { store.note(&Self::note(cluster)).await }
    }

    fn publish(&self, store: &Store, cluster: &Cluster) -> impl Future<Output = Result<()>> + Send {
        async { store.put_note(&Self::note(cluster), self, Duration::from_secs(366 * 24 * 3600)).await }
    }
}

impl Published for Status {
    const FOLDER: &str = "status";
}

impl Published for Namespaces {
    const FOLDER: &str = "namespaces";
}
