//! Letting an agent speak for a cluster.

use crate::{
    AgentKey, Cluster, Error, Operation, Permit, Result, Snapshot, SystemJob,
    judge::{Entry, Judge},
};

/// To be sent a cluster's requests, and to be believed about that cluster.
pub struct ConnectAgent {
    /// The cluster, as it was when the agent connected.
    pub cluster: Cluster,
    /// The key that the agent showed.
    pub key: AgentKey,
}

impl ConnectAgent {
    /// For an agent that has the cluster's key among `keys`, and that runs in that very cluster.
    ///
    /// A failure is not recorded here. It is a failure to authenticate, and those are counted for each address.
    pub fn permit(
        operation: &Operation,
        state: &Snapshot,
        name: &str,
        keys: &[String],
        cluster_uid: &str,
        host: &str,
    ) -> Result<Permit<Self>> {
        let judge = Judge::new(operation, state);
        // A cluster that is being removed still needs its agent, to take Keelward's objects out.
        let Some(cluster) = state.records.clusters.get(name) else { return Err(Self::unknown(name)) };
        let Some(key) = cluster.agent_key().filter(|key| key.is_among(keys)) else { return Err(Self::unknown(name)) };
        if cluster.has_rotated_key() || judge.now >= key.expires_at() {
            return Err(Error::Unauthenticated(format!(
                "the key of the agents of {name} has expired or was rotated; `keelward cluster apply {name}` enrols \
                 them again"
            )));
        }
        if cluster.uid != cluster_uid {
            return Err(Self::in_another_cluster(name));
        }
        let allowance = judge.for_job(&SystemJob::Agents, Entry::new("agent/connect").in_cluster(name).named(host))?;
        judge.permit_and_queue_record(allowance, Self { cluster: cluster.clone(), key: key.clone() })
    }

    /// The words are the same whether or not the cluster exists, so that strangers cannot list clusters.
    pub fn unknown(name: &str) -> Error {
        Error::Unauthenticated(format!(
            "this is no agent of a cluster named {name:?}: its enrolment was used or has ended, its key was \
             replaced, or the cluster was removed"
        ))
    }

    pub(crate) fn in_another_cluster(name: &str) -> Error {
        Error::Unauthenticated(format!("this agent runs in another cluster than {name}"))
    }
}
