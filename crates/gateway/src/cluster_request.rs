//! Who is calling, and which cluster they are calling.

use std::sync::Arc;

use keelward_authority::{Cluster, Error, Operation, Result, Snapshot, State, routing::Routed};
use keelward_fleet::Link;
use keelward_kubernetes::request::Attributes;
use tokio_util::sync::CancellationToken;

use crate::gateway::Gateway;

/// One authenticated request to one cluster.
pub(crate) struct ClusterRequest {
    pub gateway: Arc<Gateway>,
    pub operation: Operation,
    pub link: Arc<Link>,
    /// Cancelling it cuts off the response.
    pub hangup: CancellationToken,
}

impl ClusterRequest {
    /// The record of the cluster that the link leads to. It is a refusal if that cluster is being removed, or if
    /// another has taken its name. Nothing is recorded.
    pub fn cluster<'a>(&self, state: &'a State) -> Result<&'a Cluster> {
        match state.cluster(self.link.name()) {
            Some(cluster) if self.link.is_for(cluster) => Ok(cluster),
            _ => Err(Error::no_right_in(&self.operation.actor_name(), self.link.name())),
        }
    }

    /// Records a refusal that is the gateway's own and not the policy's, and hands the error back.
    pub fn refuse(&self, error: Error) -> Error {
        self.operation.refuse_at_gateway(self.link.name(), error)
    }

    /// As [`ClusterRequest::cluster`], and a refusal is recorded.
    pub fn cluster_or_refuse<'a>(&self, state: &'a State) -> Result<&'a Cluster> {
        self.cluster(state).map_err(|error| self.refuse(error))
    }

    /// Finds a request's action, and records a refusal if the cluster is gone.
    pub async fn route_or_refuse<'a>(&self, state: &'a Snapshot, attributes: &'a Attributes) -> Result<Routed<'a>> {
        let cluster = self.cluster_or_refuse(state)?;
        self.link.route(state, cluster, attributes).await.map_err(|error| self.refuse(error))
    }
}
