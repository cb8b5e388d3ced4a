//! What the records mean for a cluster's agents: whether their key still counts, and whether an enrolment does.

use jiff::Timestamp;
use keelward_kubernetes::installation::SYSTEM_NAMESPACE;

use crate::{AgentKey, Cluster, PendingEnrolment, State, digest_of};

impl Cluster {
    /// The key of its agents, which may have ended.
    pub fn agent_key(&self) -> Option<&AgentKey> {
        self.agent.as_ref()?.key.as_ref()
    }

    /// Whether it is reached through agents, or will be once one has enrolled.
    pub fn has_or_expects_agents(&self) -> bool {
        self.agent.is_some() || self.enrolment.is_some()
    }

    /// Whether its agents refuse every request for the Secrets of this namespace, and so for its Helm releases.
    pub fn withholds_secrets_of(&self, namespace: &str) -> bool {
        self.agent.is_some() && namespace == SYSTEM_NAMESPACE
    }

    /// Whether it was registered for an agent, and none has ever come.
    pub fn awaits_first_agent(&self) -> bool {
        self.agent.is_some() && self.agent_key().is_none()
    }

    /// Whether `cluster rotate` has ended its agents' key, and they have yet to give another.
    pub fn has_rotated_key(&self) -> bool {
        self.agent_key().is_some_and(|key| key.generation < self.credentials_at)
    }
}

impl State {
    /// Whether this token would enrol an agent of the cluster now.
    pub fn enrols(&self, cluster: &Cluster, token: &str, now: Timestamp) -> bool {
        self.live_enrolment(cluster, now).is_some_and(|pending| pending.digest == digest_of(token))
    }

    /// Whether any agent of the cluster could connect now, with a key or with an enrolment.
    pub fn can_admit_an_agent(&self, cluster: &Cluster, now: Timestamp) -> bool {
        let has_key = cluster.agent_key().is_some_and(|key| now < key.expires_at()) && !cluster.has_rotated_key();
        has_key || self.live_enrolment(cluster, now).is_some()
    }

    /// Whether the cluster has an enrolment that does not count, because its maker is locked or has been forgotten.
    pub fn has_blocked_enrolment(&self, cluster: &Cluster) -> bool {
        cluster.enrolment.as_ref().is_some_and(|pending| {
            self.policy.is_locked(&pending.holder) || self.records.generation_of(&pending.holder) > pending.generation
        })
    }

    fn live_enrolment<'a>(&self, cluster: &'a Cluster, now: Timestamp) -> Option<&'a PendingEnrolment> {
        cluster.enrolment.as_ref().filter(|pending| now < pending.expires_at && !self.has_blocked_enrolment(cluster))
    }
}
