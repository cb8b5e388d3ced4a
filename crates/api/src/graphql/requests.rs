//! Just-in-time access.

use async_graphql::{Context, Enum, Object, SimpleObject};
use jiff::Timestamp;
use keelward_authority::{RequestAnswer, Result};
use keelward_control::requests::{self, RequestStatus};
use keelward_policy::{Narrowing, object::Kind};

use super::context::{Begin, key, parse};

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

impl From<RequestStatus> for AccessRequest {
    fn from(status: RequestStatus) -> Self {
        let request = &status.request;
        let offer = status.offer.as_ref();
        Self {
            id: request.id.clone(),
            policy: request.policy.reference().to_string(),
            role: offer.map(|offer| offer.role.reference().to_string()),
            scope: offer.map(|offer| offer.scope.to_string()),
            requester: request.requester.to_string(),
            reason: request.reason.clone(),
            duration: request.duration.to_string(),
            cluster: request.narrowing.cluster.as_ref().map(ToString::to_string),
            namespace: request.narrowing.namespace.as_ref().map(ToString::to_string),
            state: status.phase.into(),
            created_at: request.created_at,
            approved_by: request.approved_by.iter().map(ToString::to_string).collect(),
            approvals_needed: offer.map_or(0, |offer| offer.approvals_needed),
            ends_at: request.ends_at,
            closed_by: request.closed.as_ref().map(|closure| closure.by.clone()),
            closed_reason: request.closed.as_ref().map(|closure| closure.reason.clone()),
            can_answer: status.can_answer,
            can_revoke: status.can_revoke,
        }
    }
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

impl From<requests::Offer> for Offer {
    fn from(offer: requests::Offer) -> Self {
        Self {
            policy: offer.policy.reference().to_string(),
            description: offer.description,
            role: offer.role.reference().to_string(),
            scope: offer.scope.to_string(),
            max_duration: offer.max_duration.to_string(),
            approvals_needed: offer.approvals_needed,
        }
    }
}

#[derive(Default)]
pub struct RequestQuery;

#[Object]
impl RequestQuery {
    /// The caller's own requests and those that they may act on, newest first. A reviewer sees all.
    async fn access_requests(&self, context: &Context<'_>) -> Result<Vec<AccessRequest>> {
        let requests = requests::list(context.control()?, &context.operation()?)?;
        Ok(requests.into_iter().map(AccessRequest::from).collect())
    }

    /// What the caller may ask for.
    async fn offers(&self, context: &Context<'_>) -> Result<Vec<Offer>> {
        let offers = requests::offers(context.control()?, &context.operation()?)?;
        Ok(offers.into_iter().map(Offer::from).collect())
    }
}

async fn answer(context: &Context<'_>, id: &str, answer: RequestAnswer) -> Result<AccessRequest> {
    let request = requests::answer(context.control()?, &context.operation()?, id, answer).await?;
    Ok(request.into())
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
        let policy = key(Kind::AccessPolicy, &policy)?;
        let narrowing = Narrowing { cluster: parse(cluster)?, namespace: parse(namespace)? };
        let duration = parse(duration)?;
        let request = requests::create(context.control()?, &operation, policy, duration, reason, narrowing).await?;
        Ok(request.into())
    }

    async fn approve_request(&self, context: &Context<'_>, id: String) -> Result<AccessRequest> {
        answer(context, &id, RequestAnswer::Approve).await
    }

    async fn deny_request(
        &self,
        context: &Context<'_>,
        id: String,
        #[graphql(default)] reason: String,
    ) -> Result<AccessRequest> {
        answer(context, &id, RequestAnswer::Deny(reason)).await
    }

    /// Withdraws a pending request, or ends a grant.
    async fn revoke_request(
        &self,
        context: &Context<'_>,
        id: String,
        #[graphql(default)] reason: String,
    ) -> Result<AccessRequest> {
        answer(context, &id, RequestAnswer::Revoke(reason)).await
    }
}
