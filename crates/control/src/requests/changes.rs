//! Making, extending and answering requests.
use jiff::Timestamp;
use keelward_authority::{
    Draft, Error, NewAccessRequest, Operation, Phase, RequestAnswer, Result, actions::ReadGrantUse,
};
use keelward_policy::{Narrowing, object::Key, syntax::Duration};

use super::{narrowing::check_gives_something, status::RequestStatus};
use crate::control::Control;

/// Asks for what an AccessPolicy offers. With no `duration`, it is for the longest that is offered. If the caller has
/// an open request for the same or more, that is returned.
pub async fn create(
    control: &Control,
    operation: &Operation,
    policy: Key,
    duration: Option<Duration>,
    reason: String,
    narrowing: Narrowing,
) -> Result<RequestStatus> {
    let requester = operation.principal()?;
    // This check names clusters and namespaces, so it is only for someone who may ask. The draft refuses the rest.
    let before = control.authority().state()?;
    let offer = before.policy.offers_to(requester).into_iter().find(|offer| *offer.key() == policy);
    if let Some(offer) = offer
        && requester.limit().is_none()
    {
        check_gives_something(control, &before, offer, &narrowing).await?;
    }
    ask(control, operation, NewAccessRequest { id: new_id(), policy, duration, reason, narrowing, extends: None }).await
}

/// Asks for more time under one of the caller's grants. That is a new request, which takes over once it is approved.
/// With no `reason`, the grant's own is given again.
pub async fn extend(
    control: &Control,
    operation: &Operation,
    id: &str,
    duration: Option<Duration>,
    reason: Option<String>,
) -> Result<RequestStatus> {
    let state = control.authority().state()?;
    let permit = ReadGrantUse::permit(operation, &state, id)?;
    let grant = state.latest_request(id).unwrap_or(&permit.request);
    if grant.requester != *operation.principal()? {
        return Err(Error::bad_input(format!("only {} can ask to extend the request {id}", grant.requester)));
    }
    let new = NewAccessRequest {
        id: new_id(),
        policy: grant.policy.clone(),
        duration: duration.or(Some(grant.duration)),
        reason: reason.unwrap_or_else(|| grant.reason.clone()),
        narrowing: grant.narrowing.clone(),
        extends: Some(grant.id.clone()),
    };
    ask(control, operation, new).await
}

fn new_id() -> String {
    hex::encode(rand::random::<[u8; 6]>())
}

async fn ask(control: &Control, operation: &Operation, new: NewAccessRequest) -> Result<RequestStatus> {
    let (after, request) = control.ledger().change(operation, |draft| draft.request_access(&new)).await?;
    if request.id != new.id {
        let permit = ReadGrantUse::permit(operation, &control.authority().state()?, &request.id)?;
        let mut status = RequestStatus::new(operation, &after, permit.request.clone())?;
        let mut repeated =
            format!("this is the request that you made at {:.0}, for {}", request.created_at, request.duration);
        if status.phase == Phase::Active {
            repeated += &format!("; for more time: keelward request extend {}", request.id);
        }
        status.warnings.insert(0, repeated);
        return Ok(status);
    }

    let is_active_at_once = request.ends_at.is_some();
    if is_active_at_once {
        tracing::warn!(
            requester = %request.requester,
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
    let mut status = RequestStatus::new(operation, &after, request.clone())?;
    if request.closed.is_some() {
        // Whoever ends one request means to end the access, and another may be for another cluster or namespace.
        for other in after.open_requests_of(&request.requester, Timestamp::now()) {
            if other.policy == request.policy && other.ends_at.is_some() {
                status
                    .warnings
                    .push(format!("{} still has {} by the request {}", other.requester, other.policy, other.id));
            }
        }
    }
    Ok(status)
}
