//! What the switchboard needs from the control plane.

use std::net::IpAddr;

use async_trait::async_trait;
use jiff::Timestamp;
use keelward_authority::{AgentKey, Cluster, Permit, Result, actions::ConnectAgent};
use keelward_tunnel::{Socket, protocol::Hello};
use serde::{Deserialize, Serialize};

use crate::body::BoxError;

/// One process that agents can connect to. Replicas of two releases run together, so this is a stored format.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Replica {
    /// Where the others reach it, as `host:port`.
    pub address: String,
    /// The digest of the token with which it calls them.
    pub token_digest: String,
}

/// The records of agents and replicas.
#[async_trait]
pub trait AgentRegistry: Send + Sync {
    /// Lets an agent connect, after spending its enrolment if that is new. `hello` is `None` if it could not be read.
    async fn admit(&self, cluster: &str, hello: Option<&Hello>, client: IpAddr) -> Result<Permit<ConnectAgent>>;

    /// Stores a connected agent's new key in place of `old`, unless another has replaced that first.
    async fn replace_key(
        &self,
        permit: &Permit<ConnectAgent>,
        old: &AgentKey,
        key: &str,
        generation: Timestamp,
    ) -> Result<()>;

    /// For each cluster, when an agent of it was last known to be connected, or else when it was registered.
    async fn last_attended(&self, clusters: &[&Cluster]) -> Result<Vec<Timestamp>>;

    /// Says that this process runs. That is forgotten unless it is said again within [`Replica::LIFE`].
    async fn announce(&self, own: &Replica) -> Result<()>;

    /// Takes that back, as the process stops.
    async fn withdraw(&self) -> Result<()>;

    /// Every process that has said so, this one included.
    async fn replicas(&self) -> Result<Vec<Replica>>;

    /// Opens a WebSocket to a path on the replica at an address.
    async fn dial_replica(&self, address: &str, path: &str, token: &str) -> Result<Socket, BoxError>;
}

impl Replica {
    /// How long an announcement lasts.
    pub const LIFE: std::time::Duration = std::time::Duration::from_secs(10);
}
