//! The tokens with which the control plane goes to the gateway on a caller's behalf. Such a token says who is asking,
//! and never what is allowed: the gateway decides each request again.

use std::time::Duration;

use jiff::Timestamp;
use jsonwebtoken::{Algorithm, Header};
use keelward_authority::{
    CallerClaims, Cluster, Operation, Permit, Result,
    actions::{ChangeRelease, Relayed},
};
use keelward_store::Lease;

use crate::{
    identity::Identity,
    relay_key::{self, RelayClaims, not_valid_here},
};

const RELAY_TOKEN_LIFE: Duration = Duration::from_secs(60);

impl Identity {
    /// A token that opens requests to the permit's cluster for a minute. Streams that are opened with it end with the
    /// caller's own credential.
    pub async fn relay_token(&self, permit: &Permit<Relayed>) -> Result<String> {
        let claims = relayed_claims(permit.operation())?;
        self.sign_relay_token(claims, &permit.cluster, RELAY_TOKEN_LIFE).await
    }

    /// A token for Helm to reach the permit's cluster with. It lasts for `life`, and counts only while `holder` has the
    /// lease, so that it is worth nothing once the job has ended.
    pub async fn job_token(
        &self,
        permit: &Permit<ChangeRelease>,
        lease: &Lease,
        holder: &str,
        life: Duration,
    ) -> Result<String> {
        let mut claims = relayed_claims(permit.operation())?;
        claims.job = Some((lease.name().into(), holder.into()));
        self.sign_relay_token(claims, &permit.cluster, life).await
    }

    /// The stored key serves for a cluster that is reached directly, because a gateway of 0.1.0 knows no other.
    async fn sign_relay_token(&self, caller: CallerClaims, cluster: &str, life: Duration) -> Result<String> {
        let claims = RelayClaims::new(caller, cluster, Timestamp::now() + life);
        if self.authority().last_known().records.clusters.get(cluster).is_some_and(Cluster::has_or_expects_agents) {
            return self.process_keys.sign(self.store(), &claims).await;
        }
        self.relay_key.sign(&claims)
    }

    /// The claims of a relay token that is genuine, unexpired, and meant for this cluster.
    pub(crate) async fn verify_relay_token(&self, token: &str, cluster: &str) -> Result<CallerClaims> {
        if let Ok(Header { kid: Some(id), .. }) = jsonwebtoken::decode_header(token) {
            let key = self.process_keys.find(self.store(), &id).await?.ok_or_else(not_valid_here)?;
            return relay_key::verify(token, cluster, &key, Algorithm::ES256);
        }
        if self.authority().last_known().records.clusters.get(cluster).is_some_and(|cluster| cluster.agent.is_some()) {
            return Err(not_valid_here());
        }
        self.relay_key.verify(token, cluster)
    }
}

/// The caller's claims with the operation's request ID, which the gateway's records then carry too.
fn relayed_claims(operation: &Operation) -> Result<CallerClaims> {
    let caller: &CallerClaims = operation.caller()?;
    Ok(CallerClaims { request_id: Some(operation.request_id().into()), ..caller.clone() })
}
