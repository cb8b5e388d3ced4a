//! The tokens with which the control plane goes to the gateway on a caller's behalf. Such a token says who is asking,
//! and never what is allowed: the gateway decides each request again.

use std::time::Duration;

use jiff::Timestamp;
use keelward_authority::{
    CallerClaims, Operation, Permit, Result,
    actions::{ChangeRelease, Relayed},
};
use keelward_store::Lease;

use crate::identity::Identity;

const RELAY_TOKEN_LIFE: Duration = Duration::from_secs(60);

impl Identity {
    /// A token that opens requests to the permit's cluster for a minute. Streams that are opened with it end with the
    /// caller's own credential.
    pub fn relay_token(&self, permit: &Permit<Relayed>) -> Result<String> {
        let claims = relayed_claims(permit.operation())?;
        self.relay_key.sign(claims, &permit.cluster, Timestamp::now() + RELAY_TOKEN_LIFE)
    }

    /// A token for Helm to reach the permit's cluster with. It lasts for `life`, and counts only while `holder` has the
    /// lease, so that it is worth nothing once the job has ended.
    pub fn job_token(
        &self,
        permit: &Permit<ChangeRelease>,
        lease: &Lease,
        holder: &str,
        life: Duration,
    ) -> Result<String> {
        let mut claims = relayed_claims(permit.operation())?;
        claims.job = Some((lease.name().into(), holder.into()));
        self.relay_key.sign(claims, &permit.cluster, Timestamp::now() + life)
    }
}

/// The caller's claims with the operation's request ID, which the gateway's records then carry too.
fn relayed_claims(operation: &Operation) -> Result<CallerClaims> {
    let caller: &CallerClaims = operation.caller()?;
    Ok(CallerClaims { request_id: Some(operation.request_id().into()), ..caller.clone() })
}
