//! What the projector tells every other process about a cluster. These are stored formats.

use std::{collections::BTreeSet, time::Duration};

use jiff::Timestamp;
use keelward_authority::Cluster;
use keelward_fleet::ConnectedAgent;
use keelward_policy::rbac::Subject;
use serde::{Deserialize, Serialize};

/// How a cluster is doing, in one word.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Health {
    /// Its RBAC matches the policy.
    InSync,
    /// Writes remain.
    #[default]
    Syncing,
    /// The ceiling is too low, or a token is no longer accepted.
    NeedsClusterAdmin,
    /// It does not answer, or no projector is running.
    Unreachable,
}

/// Who still has, in the cluster's RBAC, something that the policy has taken away.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub enum Owed {
    /// The cluster has not been seen since the policy, or labels that it reads, may have changed.
    #[default]
    Unknown,
    /// These subjects have, and nobody else has.
    To(BTreeSet<Subject>),
}

/// All that the projector reports of one cluster.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Status {
    /// How it is doing.
    pub health: Health,
    /// Why it is not in sync.
    pub message: String,
    /// The projector cannot write to it. An outgrown ceiling alone does not stop that.
    pub is_blocked: bool,
    /// The revision that `owed` speaks of.
    pub planned: i64,
    /// Whose revocations have yet to be written.
    pub owed: Owed,
    /// The next expiry, which takes rights away with no new revision. `owed` says nothing of the time after it.
    pub planned_until: Option<Timestamp>,
    /// The last revision that the cluster was seen to enforce in full.
    pub synced: i64,
    /// When it last caught up, with a revision or after a repair.
    pub last_sync: Option<Timestamp>,
    /// How many objects it should hold.
    pub objects: usize,
    /// How many writes remain.
    pub remaining: usize,
    /// The rules of the catalogue that the installed ceiling lacks.
    pub missing_rules: Vec<String>,
    /// Whether the installation lets Keelward administer it, if that has been seen.
    pub can_administer: Option<bool>,
    /// The agents that take its requests.
    pub agents: Vec<ConnectedAgent>,
    /// Since when it has had none, if it is reached through agents.
    pub no_agent_since: Option<Timestamp>,
    /// When the first of its two tokens expires, or its agents' key.
    pub credentials_expire: Option<Timestamp>,
    /// Which credentials all of this was learned with.
    pub credentials_generation: Option<Timestamp>,
    /// Keelward's objects are gone from it.
    pub is_uninstalled: bool,
    /// The term of the tenure under which it was written.
    pub term: String,
    /// When the projector last wrote this.
    pub reported_at: Timestamp,
}

impl Status {
    /// The projector reports at least this often.
    pub const HEARTBEAT: Duration = Duration::from_secs(10);
    const LONGEST_SILENCE: Duration = Duration::from_secs(30);

    /// What can be said of a cluster at this moment, given the last report of it. A report is not believed once the
    /// projector has been silent for a while, or once the cluster has been given other credentials.
    pub fn as_of_now(reported: Option<Self>, cluster: &Cluster) -> Self {
        let status = reported.unwrap_or_else(|| Self { reported_at: cluster.added_at, ..Self::default() });
        let now = Timestamp::now();
        if now >= status.reported_at + Self::LONGEST_SILENCE {
            return Self {
                health: Health::Unreachable,
                is_blocked: true,
                message: "no projector is running".into(),
                owed: Owed::Unknown,
                agents: Vec::new(),
                no_agent_since: cluster.agent.as_ref().map(|_| status.last_attended(cluster)),
                ..status
            };
        }
        // What was said of the old address and credentials says nothing of the new.
        if let Some(supplied_at) = cluster.supplied_at
            && status.credentials_generation < Some(supplied_at)
        {
            let is_overdue = now >= supplied_at + Self::LONGEST_SILENCE;
            return Self {
                health: if is_overdue { Health::Unreachable } else { Health::Syncing },
                is_blocked: is_overdue,
                message: if cluster.awaits_first_agent() {
                    "no agent has connected yet".into()
                } else {
                    "the projector has yet to try its new credentials".into()
                },
                missing_rules: Vec::new(),
                ..status
            };
        }
        status
    }

    /// The same, for people who may not know that the cluster is being removed.
    pub fn during_removal(self) -> Self {
        let mut message = "it is being removed, and is closed to the gateway".to_owned();
        if !self.message.is_empty() {
            message += &format!(": {}", self.message);
        }
        let health = if self.is_blocked || self.is_uninstalled { Health::Unreachable } else { Health::Syncing };
        Self { health, message, ..self }
    }

    /// What is left to say, at `revision`, of a cluster that Keelward has been taken out of.
    pub(crate) fn after_uninstall(self, revision: i64) -> Self {
        Self {
            health: Health::Unreachable,
            message: "Keelward's objects are gone from it".into(),
            planned: revision,
            owed: Owed::To(BTreeSet::new()),
            credentials_generation: self.credentials_generation,
            is_uninstalled: true,
            term: self.term,
            reported_at: self.reported_at,
            ..Self::default()
        }
    }

    /// When an agent of the cluster was last known to be connected, or else when the cluster began to wait for one.
    pub fn last_attended(&self, cluster: &Cluster) -> Timestamp {
        if self.agents.is_empty() {
            self.no_agent_since.or(cluster.supplied_at).unwrap_or(cluster.added_at)
        } else {
            self.reported_at
        }
    }

    /// Whether the cluster is known to give these subjects nothing that `revision` refuses.
    pub fn is_clear_of(&self, subjects: &[Subject], revision: i64) -> bool {
        let Owed::To(owed) = &self.owed else { return false };
        let has_expired = self.planned_until.is_some_and(|until| Timestamp::now() >= until);
        self.planned >= revision && !has_expired && subjects.iter().all(|subject| !owed.contains(subject))
    }
}

#[cfg(test)]
mod tests {
    use keelward_authority::testing::cluster;
    use keelward_lab::check_each;

    use super::*;
    use crate::fixtures::user;

    const HOUR: Duration = Duration::from_secs(3600);

    /// A fresh report of revision 5, at which only Ben is owed a revocation.
    fn report() -> Status {
        Status {
            health: Health::InSync,
            planned: 5,
            owed: Owed::To([user("ben")].into()),
            planned_until: Some(Timestamp::now() + HOUR),
            reported_at: Timestamp::now(),
            ..Status::default()
        }
    }

    #[test]
    fn a_report_is_believed_only_while_it_is_fresh() {
        let fresh = report();
        assert_eq!(Status::as_of_now(Some(fresh.clone()), &cluster("prod")), fresh);

        let old = Status { reported_at: Timestamp::now() - Status::LONGEST_SILENCE, ..report() };
        let status = Status::as_of_now(Some(old), &cluster("prod"));
        assert_eq!(status.health, Health::Unreachable);
        assert_eq!(status.owed, Owed::Unknown);
        assert!(status.is_blocked);
    }

    #[test]
    fn a_cluster_with_no_report_is_syncing_only_while_it_is_new() {
        let new = Cluster { added_at: Timestamp::now(), ..cluster("prod") };
        assert_eq!(Status::as_of_now(None, &new).health, Health::Syncing);

        let old = Cluster { added_at: Timestamp::now() - HOUR, ..cluster("prod") };
        assert_eq!(Status::as_of_now(None, &old).health, Health::Unreachable);
    }

    #[test]
    fn a_report_from_before_new_credentials_says_nothing_of_them() {
        let now = Timestamp::now();
        let cases = [
            ("they were tried", now, now, Health::InSync),
            ("they are new", now, now - HOUR, Health::Syncing),
            ("they are overdue", now - HOUR, now - 2 * HOUR, Health::Unreachable),
        ];
        check_each(cases, |(_, supplied_at, tried, expected)| {
            let cluster = Cluster { supplied_at: Some(supplied_at), ..cluster("prod") };
            let status = Status::as_of_now(Some(Status { credentials_generation: Some(tried), ..report() }), &cluster);
            assert_eq!(status.health, expected);
            assert_eq!(status.is_blocked, expected == Health::Unreachable);
        });
    }

    #[test]
    fn a_cluster_is_clear_of_someone_only_when_that_is_known() {
        let cases = [
            ("nothing is owed to her", report(), true),
            ("a later revision was planned", Status { planned: 6, ..report() }, true),
            ("the revision was not planned yet", Status { planned: 4, ..report() }, false),
            ("she is owed a revocation", Status { owed: Owed::To([user("ana")].into()), ..report() }, false),
            ("her team is", Status { owed: Owed::To([Subject::Group("team:a".into())].into()), ..report() }, false),
            ("what is owed is unknown", Status { owed: Owed::Unknown, ..report() }, false),
            ("a right has expired since", Status { planned_until: Some(Timestamp::now() - HOUR), ..report() }, false),
        ];
        check_each(cases, |(_, status, expected)| {
            assert_eq!(status.is_clear_of(&[user("ana"), Subject::Group("team:a".into())], 5), expected);
        });
    }
}
