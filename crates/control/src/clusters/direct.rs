//! Tokens with which someone goes straight to a cluster's API server.

use std::time::Duration;

use keelward_authority::{
    Result,
    actions::{IssueDirectToken, Look},
};
use keelward_identity::DirectToken;
use keelward_projector::Status;

use super::enforcement::await_status;
use crate::relay::Relay;

const REVOCATION_TIMEOUT: Duration = Duration::from_secs(3);

/// A token for the caller. There only the cluster's RBAC decides, so it is refused while that may still give them
/// something that was revoked.
pub async fn direct_token(relay: &Relay) -> Result<DirectToken> {
    let operation = relay.operation();
    let state = relay.state();
    operation.look(state, Look::DirectReadiness(relay.cluster()))?;

    let subjects = state.policy.direct_subjects(operation.principal()?, &operation.authority().settings().user_prefix);
    let is_clear = |status: &Status| status.is_clear_of(&subjects, state.revision);
    let status = await_status(relay.control(), relay.cluster(), REVOCATION_TIMEOUT, is_clear).await?;
    // A lock may have come during the wait, so the newest state decides.
    let permit = IssueDirectToken::permit(operation, &operation.state()?, relay.cluster(), is_clear(&status)).await?;
    relay.control().identity().direct_token(&permit, state).await
}
