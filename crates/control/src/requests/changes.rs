//! Making and answering requests.

use keelward_authority::{Draft, NewAccessRequest, Operation, RequestAnswer, Result};
use keelward_policy::{Narrowing, object::Key, syntax::Duration};

use super::{listing::RequestStatus, narrowing::check_gives_something};
use crate::control::Control;

/// Asks for what an AccessPolicy offers. With no `duration`, it is for the longest that is offered.
pub async fn create(
    control: &Control,
    operation: &Operation,
    policy: Key,
    duration: Option<Duration>,
    reason: String,
    narrowing: Narrowing,
) -> Result<RequestStatus> {
    let requester = operation.principal()?;

    // This check names clusters and namespaces, so it is only for someone who is eligible. The draft refuses the rest.
    let before = control.authority().state()?;
    let offer = before.policy.offers_to(requester).into_iter().find(|offer| *offer.key() == policy);
    if let Some(offer) = offer {
        check_gives_something(control, &before, offer, &narrowing).await?;
    }

    let id = hex::encode(rand::random::<[u8; 6]>());
    let new = NewAccessRequest { id, policy, duration, reason, narrowing };
    let (after, request) = control.ledger().change(operation, |draft| draft.request_access(&new)).await?;

    let is_active_at_once = request.ends_at.is_some();
    if is_active_at_once {
        tracing::warn!(
            %requester,
            policy = %request.policy,
            reason = ?request.reason,
            "on-call access was taken without approval"
        );
    }
    RequestStatus::new(operation, &after, request)
}

/// Approves, denies or revokes a request.
pub async fn answer(
    control: &Control,
    operation: &Operation,
    id: &str,
    answer: RequestAnswer,
) -> Result<RequestStatus> {
    let edit = |draft: &mut Draft| draft.answer_request(id, &answer);
    let (after, request) = match answer {
        RequestAnswer::Revoke(_) => control.ledger().change_urgently(operation, edit).await?,
        RequestAnswer::Approve | RequestAnswer::Deny(_) => control.ledger().change(operation, edit).await?,
    };
    RequestStatus::new(operation, &after, request)
}
