//! Just-in-time access.

use async_graphql::{Context, Enum, Object, SimpleObject};
use jiff::Timestamp;
use keelward_authority::{Ask, Operation, Result, State};
use keelward_policy::{Narrowing, object::Kind};

use super::{Begin, automation::key, parse};
use crate::service::requests::{self, Answer};

#[derive(Clone, Copy, PartialEq, Eq, Enum)]
#[graphql(remote = "keelward_authority::Phase", rename_items = "PascalCase")]
pub enum RequestState {
    Pending,
    Active,
    Denied,
    Revoked,
    /// Nobody answered within 24 hours.
    Lapsed,
    Expired,
}

#[derive(SimpleObject)]
pub struct AccessRequest {
    id: String,
    policy: String,
    /// What its AccessPolicy gives, and where. Null once that is gone.
    role: Option<String>,
    scope: Option<String>,
    requester: String,
    reason: String,
    duration: String,
    cluster: Option<String>,
    namespace: Option<String>,
    state: RequestState,
    created_at: Timestamp,
    approved_by: Vec<String>,
    approvals_needed: usize,
    ends_at: Option<Timestamp>,
    closed_by: Option<String>,
    closed_reason: Option<String>,
    /// Whether the caller may approve or deny it now.
    can_answer: bool,
    can_revoke: bool,
}

/// An AccessPolicy that the caller is eligible for.
#[derive(SimpleObject)]
pub struct Offer {
    policy: String,
    description: Option<String>,
    role: String,
    scope: String,
    max_duration: String,
    /// With none, a request is active at once.
    approvals_needed: usize,
}

fn shown(operation: &Operation, state: &State, request: &keelward_authority::AccessRequest) -> Result<AccessRequest> {
    let (who, now, offer) = (operation.principal()?, Timestamp::now(), requests::offer(state, &request.policy));
    Ok(AccessRequest {
        id: request.id.clone(),
        policy: request.policy.reference().to_string(),
        role: offer.map(|offer| request.policy.resolve(Kind::Role, &offer.role).reference().to_string()),
        scope: offer.map(|offer| offer.scope.to_string()),
        requester: request.requester.to_string(),
        reason: request.reason.clone(),
        duration: request.duration.to_string(),
        cluster: request.narrowing.cluster.as_ref().map(ToString::to_string),
        namespace: request.narrowing.namespace.as_ref().map(ToString::to_string),
        state: request.phase(now).into(),
        created_at: request.created_at,
        approved_by: request.approved_by.iter().map(ToString::to_string).collect(),
        approvals_needed: offer.map_or(0, |offer| offer.approvals_needed()),
        ends_at: request.ends_at,
        closed_by: request.closed.as_ref().map(|closure| closure.by.clone()),
        closed_reason: request.closed.as_ref().map(|closure| closure.reason.clone()),
        can_answer: requests::bar_to_answering(state, request, who).is_none() && !request.approved_by.contains(who),
        can_revoke: request.is_open(now) && requests::may_revoke(operation, state, request),
    })
}

#[derive(Default)]
pub struct RequestQuery;

#[Object]
impl RequestQuery {
    /// The caller's own requests and those that they may act on, newest first. A reviewer sees all.
    async fn access_requests(&self, context: &Context<'_>) -> Result<Vec<AccessRequest>> {
        let (operation, state) = context.begin()?;
        requests::list(&operation, &state)?.iter().map(|request| shown(&operation, &state, request)).collect()
    }

    /// What the caller may ask for.
    async fn offers(&self, context: &Context<'_>) -> Result<Vec<Offer>> {
        let (operation, state) = context.begin()?;
        let _permit = operation.read(&state, Ask::own("request/offers", ""))?;
        let offers = state.policy.offers_to(operation.principal()?).into_iter().filter_map(|binding| {
            requests::offer(&state, binding.key()).map(|spec| Offer {
                policy: binding.key().reference().to_string(),
                description: spec.description.clone(),
                role: binding.role().reference().to_string(),
                scope: spec.scope.to_string(),
                max_duration: spec.max_duration.to_string(),
                approvals_needed: spec.approvals_needed(),
            })
        });
        Ok(offers.collect())
    }
}

async fn answer(context: &Context<'_>, id: &str, answer: Answer) -> Result<AccessRequest> {
    let operation = context.operation()?;
    requests::answer(&operation, id, answer).await.and_then(|(state, request)| shown(&operation, &state, &request))
}

#[derive(Default)]
pub struct RequestMutation;

#[Object]
impl RequestMutation {
    /// `policy` is `name` or `namespace/name`. `duration` defaults to its longest; `cluster` and `namespace` narrow the grant.
    async fn request_access(
        &self,
        context: &Context<'_>,
        policy: String,
        reason: String,
        duration: Option<String>,
        cluster: Option<String>,
        namespace: Option<String>,
    ) -> Result<AccessRequest> {
        let operation = context.operation()?;
        let (policy, narrowing) =
            (key(Kind::AccessPolicy, &policy)?, Narrowing { cluster: parse(cluster)?, namespace: parse(namespace)? });
        requests::create(&operation, policy, parse(duration)?, reason, narrowing)
            .await
            .and_then(|(state, request)| shown(&operation, &state, &request))
    }

    async fn approve_request(&self, context: &Context<'_>, id: String) -> Result<AccessRequest> {
        answer(context, &id, Answer::Approve).await
    }

    async fn deny_request(
        &self,
        context: &Context<'_>,
        id: String,
        #[graphql(default)] reason: String,
    ) -> Result<AccessRequest> {
        answer(context, &id, Answer::Deny(reason)).await
    }

    /// Withdraws a pending request, or ends a grant.
    async fn revoke_request(
        &self,
        context: &Context<'_>,
        id: String,
        #[graphql(default)] reason: String,
    ) -> Result<AccessRequest> {
        answer(context, &id, Answer::Revoke(reason)).await
    }
}
