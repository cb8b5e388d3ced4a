//! Just-in-time access.

use async_graphql::{Context, Enum, Object, SimpleObject};
use jiff::Timestamp;
use keelward_authority::{RequestAnswer, Result, actions::WriteResult};
use keelward_control::requests::{self, RequestStatus};
use keelward_policy::{Narrowing, object::Kind};

use super::context::{Begin, COSTLY, key, parse};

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
    /// A longer grant has taken over from it: see `extendedBy`.
    Extended,
}

#[derive(SimpleObject)]
pub struct AccessRequest {
    id: String,
    policy: String,
    /// What its AccessPolicy gives, and where. Null once that is gone.
    role: Option<String>,
    scope: Option<String>,
    /// The Scopes that constrain it further, in words.
    within: Vec<String>,
    requester: String,
    reason: String,
    duration: String,
    cluster: Option<String>,
    namespace: Option<String>,
    state: RequestState,
    created_at: Timestamp,
    approved_by: Vec<String>,
    approvals_needed: usize,
    /// When its grant began, and when that would end by itself.
    started_at: Option<Timestamp>,
    ends_at: Option<Timestamp>,
    closed_at: Option<Timestamp>,
    closed_by: Option<String>,
    closed_reason: Option<String>,
    /// Whether the caller may approve or deny it now.
    can_answer: bool,
    can_revoke: bool,
    /// Whether it is the caller's own grant, and is active.
    can_extend: bool,
    /// The ID of the grant that it takes over from once it is approved.
    extends: Option<String>,
    extended_by: Option<String>,
    /// While it is pending, who can still approve it. A `team:` or a `*` stands for those who have not signed in yet.
    approvers: Vec<String>,
    /// What its requester and its approvers should know, such as that a deny will take some of it away.
    warnings: Vec<String>,
    /// Set if the caller must sign in again before they approve or extend it.
    sign_in_needed: Option<SignInNeeded>,
    /// The revision that this is as of, for `enforcement`.
    revision: i64,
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
            within: offer.map(|offer| offer.within.clone()).unwrap_or_default(),
            requester: request.requester.to_string(),
            reason: request.reason.clone(),
            duration: request.duration.to_string(),
            cluster: request.narrowing.cluster.as_ref().map(ToString::to_string),
            namespace: request.narrowing.namespace.as_ref().map(ToString::to_string),
            state: status.phase.into(),
            created_at: request.created_at,
            approved_by: request.approved_by.iter().map(ToString::to_string).collect(),
            approvals_needed: offer.map_or(0, |offer| offer.approvals_needed),
            started_at: request.started_at(),
            ends_at: request.ends_at,
            closed_at: request.closed.as_ref().map(|closure| closure.at),
            closed_by: request.closed.as_ref().map(|closure| closure.by.clone()),
            closed_reason: request.closed.as_ref().map(|closure| closure.reason.clone()),
            can_answer: status.can_answer,
            can_revoke: status.can_revoke,
            can_extend: status.can_extend,
            extends: request.extends.clone(),
            extended_by: request.extended_by.clone(),
            sign_in_needed: offer.and_then(|offer| offer.sign_in_needed.clone()).map(SignInNeeded::from),
            revision: status.revision,
            approvers: status.approvers,
            warnings: status.warnings,
        }
    }
}

/// A request, and what was changed under its grant through Keelward. What was done by direct sign-in is not known.
#[derive(SimpleObject)]
pub struct GrantUse {
    request: AccessRequest,
    /// Changes and shells, the oldest first. Those that were refused or failed are left out.
    changes: Vec<GrantChange>,
    /// Why there may be more changes than these. Null when the list is whole.
    incomplete: Option<String>,
}

#[derive(SimpleObject)]
pub struct GrantChange {
    time: Timestamp,
    /// Null for a change to Keelward itself.
    cluster: Option<String>,
    /// Such as `create`, `patch` or `exec`.
    verb: String,
    resource: String,
    namespace: Option<String>,
    /// Null for a whole collection, and for a new object whose result is not known.
    name: Option<String>,
    /// A shell's command.
    command: Vec<String>,
    result: ChangeResult,
    /// What it may have left that goes on working after the grant. Whether that is still there is not checked.
    outlives: Option<Remnant>,
    /// When the token that it made expires.
    token_expires: Option<Timestamp>,
}

#[derive(Clone, Copy, PartialEq, Eq, Enum)]
#[graphql(rename_items = "PascalCase")]
pub enum ChangeResult {
    Done,
    DryRun,
    /// It was allowed, and no answer is on record.
    Unknown,
}

#[derive(Clone, Copy, PartialEq, Eq, Enum)]
#[graphql(remote = "requests::Remnant", rename_items = "PascalCase")]
pub enum Remnant {
    /// A role, a binding, or anything else that says who may do what.
    Binding,
    /// A token or a certificate.
    Token,
    /// A pod, what makes pods, or a process that a shell started.
    Workload,
    /// A webhook or an admission policy.
    Admission,
}

impl From<requests::GrantChange> for GrantChange {
    fn from(change: requests::GrantChange) -> Self {
        let requests::GrantChange { record, verb, resource, result, remnant } = change;
        let given = |text: String| Some(text).filter(|text| !text.is_empty());
        Self {
            time: record.time,
            cluster: given(record.cluster),
            verb,
            resource,
            namespace: given(record.namespace),
            name: given(record.name),
            command: record.command,
            result: match result {
                Some(WriteResult::Done | WriteResult::Token(_)) => ChangeResult::Done,
                Some(WriteResult::DryRun) => ChangeResult::DryRun,
                Some(WriteResult::NotDone) | None => ChangeResult::Unknown,
            },
            outlives: remnant.map(Remnant::from),
            token_expires: if let Some(WriteResult::Token(end)) = result { Some(end) } else { None },
        }
    }
}

/// An AccessPolicy takes a more recent or a stronger sign-in. Pass these to `/auth/login`, with `fresh=true`.
#[derive(SimpleObject)]
pub struct SignInNeeded {
    provider: Option<String>,
    acr: Option<String>,
    why: String,
}

impl From<keelward_authority::SignInNeeded> for SignInNeeded {
    fn from(needed: keelward_authority::SignInNeeded) -> Self {
        Self { provider: needed.provider.map(|name| name.to_string()), acr: needed.acr, why: needed.why }
    }
}

/// An AccessPolicy that the caller is eligible for.
#[derive(SimpleObject)]
pub struct Offer {
    policy: String,
    description: Option<String>,
    role: String,
    scope: String,
    /// The Scopes that constrain it further, in words.
    within: Vec<String>,
    max_duration: String,
    /// With none, a request is active at once.
    approvals_needed: usize,
    /// Set if the caller must sign in again before they ask for it.
    sign_in_needed: Option<SignInNeeded>,
}

impl From<requests::Offer> for Offer {
    fn from(offer: requests::Offer) -> Self {
        Self {
            policy: offer.policy.reference().to_string(),
            description: offer.description,
            role: offer.role.reference().to_string(),
            scope: offer.scope.to_string(),
            within: offer.within,
            max_duration: offer.max_duration.to_string(),
            approvals_needed: offer.approvals_needed,
            sign_in_needed: offer.sign_in_needed.map(SignInNeeded::from),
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

    /// One request, for whoever may end it, and for reviewers and auditors. With `wait`, a pending one is returned when somebody answers it, or after 25 seconds.
    #[graphql(complexity = "COSTLY + child_complexity")]
    async fn access_request(
        &self,
        context: &Context<'_>,
        id: String,
        #[graphql(default)] wait: bool,
    ) -> Result<AccessRequest> {
        Ok(requests::find(context.control()?, &context.operation()?, &id, wait).await?.into())
    }

    /// The same request, with what was changed under it.
    #[graphql(complexity = "COSTLY + child_complexity")]
    async fn grant_use(&self, context: &Context<'_>, id: String) -> Result<GrantUse> {
        let requests::GrantUse { status, changes, gap } =
            requests::show(context.control()?, &context.operation()?, &id).await?;
        let changes = changes.into_iter().map(GrantChange::from).collect();
        Ok(GrantUse { request: status.into(), changes, incomplete: gap.map(Into::into) })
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
    /// `policy` is `name` or `namespace/name`. `duration` defaults to its longest; `cluster` and `namespace` narrow the grant. An open request for the same or more is returned in place of a new one.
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

    /// Asks for more time under an active grant, as a new request that takes over once it is approved. `duration` and `reason` default to the grant's.
    async fn extend_request(
        &self,
        context: &Context<'_>,
        id: String,
        duration: Option<String>,
        reason: Option<String>,
    ) -> Result<AccessRequest> {
        let operation = context.operation()?;
        Ok(requests::extend(context.control()?, &operation, &id, parse(duration)?, reason).await?.into())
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
