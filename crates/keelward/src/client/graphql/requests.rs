//! Requests for just-in-time access.

use std::fmt;

use anyhow::Result;
use serde::Serialize;

use super::{
    scalars::{Count, DateTime, Int},
    schema,
    variables::{ById, ByIdFields, ByIdWithReason, ByIdWithReasonFields},
};
use crate::client::Client;

/// A request for what an AccessPolicy offers. Once it is approved, it is also the grant.
#[derive(cynic::QueryFragment, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AccessRequest {
    /// What to approve, deny or revoke it by.
    pub id: String,
    /// The AccessPolicy that it was made under.
    pub policy: String,
    /// The role that the AccessPolicy gives, unless that policy is gone.
    pub role: Option<String>,
    /// Where the AccessPolicy gives the role, unless that policy is gone.
    pub scope: Option<String>,
    /// Who asked.
    pub requester: String,
    /// Why they asked.
    pub reason: String,
    /// How long the grant lasts from its approval, such as `1h`.
    pub duration: String,
    /// The one cluster that the grant is narrowed to.
    pub cluster: Option<String>,
    /// The one namespace that the grant is narrowed to.
    pub namespace: Option<String>,
    /// What has become of it.
    pub state: RequestState,
    /// When it was made.
    pub created_at: DateTime,
    /// Those who have approved it so far.
    pub approved_by: Vec<String>,
    /// How many approvals it takes in all.
    pub approvals_needed: Count,
    /// When the grant began.
    pub started_at: Option<DateTime>,
    /// When the grant ends.
    pub ends_at: Option<DateTime>,
    /// When it was denied or revoked.
    pub closed_at: Option<DateTime>,
    /// Who denied or revoked it.
    pub closed_by: Option<String>,
    /// Why it was denied or revoked.
    pub closed_reason: Option<String>,
    /// The grant that it takes over from once it is approved.
    pub extends: Option<String>,
    /// The request that has taken over from it.
    pub extended_by: Option<String>,
    /// While it is pending, who can still approve it.
    pub approvers: Vec<String>,
    /// What its requester and its approvers should know.
    pub warnings: Vec<String>,
    /// Set if the caller must sign in again before they approve or extend it.
    #[serde(skip)]
    pub sign_in_needed: Option<SignInNeeded>,
    /// Whether the caller may approve or deny it.
    #[serde(skip)]
    pub can_answer: bool,
    /// What to pass to [`Client::enforcement`].
    #[serde(skip)]
    pub revision: Int,
}

/// What to ask the provider for, when an AccessPolicy takes a more recent or a stronger sign-in.
#[derive(cynic::QueryFragment)]
pub struct SignInNeeded {
    /// The caller's provider.
    pub provider: Option<String>,
    /// The strength.
    pub acr: Option<String>,
    /// Why it is needed.
    pub why: String,
}

/// What has become of a request.
#[derive(cynic::Enum)]
#[cynic(rename_all = "PascalCase")]
pub enum RequestState {
    /// It waits for approvals.
    Pending,
    /// It was approved, and gives access.
    Active,
    /// An approver turned it down.
    Denied,
    /// It was withdrawn, or its grant was ended early.
    Revoked,
    /// Nobody answered within 24 hours.
    Lapsed,
    /// Its grant ran out.
    Expired,
    /// A longer grant has taken over from it.
    Extended,
    /// A state that only a newer server knows.
    #[cynic(fallback)]
    Other(String),
}

impl RequestState {
    /// Whether the request gives access, or still may.
    pub fn is_open(&self) -> bool {
        matches!(self, Self::Pending | Self::Active)
    }
}

/// Writes the state as the server spells it.
impl fmt::Display for RequestState {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// A request, and what was changed under its grant.
#[derive(cynic::QueryFragment, Serialize)]
pub struct GrantUse {
    /// The request.
    #[serde(flatten)]
    pub request: AccessRequest,
    /// The oldest first.
    pub changes: Vec<GrantChange>,
    /// Why there may be more changes than these.
    pub incomplete: Option<String>,
}

/// One change or one shell under a grant.
#[derive(cynic::QueryFragment, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct GrantChange {
    /// When it was allowed.
    pub time: DateTime,
    /// There is none for a change to Keelward itself.
    pub cluster: Option<String>,
    /// Such as `create` or `exec`.
    pub verb: String,
    /// What it was done to.
    pub resource: String,
    /// The object's namespace.
    pub namespace: Option<String>,
    /// The object's name, if it has one that is known.
    pub name: Option<String>,
    /// A shell's command.
    pub command: Vec<String>,
    /// Whether it was carried out.
    pub result: ChangeResult,
    /// What it may have left that goes on working.
    pub outlives: Option<Remnant>,
    /// When the token that it made expires.
    pub token_expires: Option<DateTime>,
}

/// Whether a change was carried out.
#[derive(cynic::Enum)]
#[cynic(rename_all = "PascalCase")]
pub enum ChangeResult {
    /// It was.
    Done,
    /// It was only tried.
    DryRun,
    /// No answer is on record.
    Unknown,
    /// A result that only a newer server knows.
    #[cynic(fallback)]
    Other(String),
}

/// Something that goes on working when a grant has ended.
#[derive(cynic::Enum)]
#[cynic(rename_all = "PascalCase")]
pub enum Remnant {
    /// A role or a binding.
    Binding,
    /// A token or a certificate.
    Token,
    /// A pod, or a process in one.
    Workload,
    /// A webhook or an admission policy.
    Admission,
    /// A sort that only a newer server knows.
    #[cynic(fallback)]
    Other(String),
}

/// Writes it as the server spells it.
impl fmt::Display for Remnant {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// An AccessPolicy under which the caller may ask for access.
#[derive(cynic::QueryFragment, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Offer {
    /// What to name in a request.
    pub policy: String,
    /// What its author says that it is for.
    pub description: Option<String>,
    /// The role that it gives.
    pub role: String,
    /// Where it gives the role.
    pub scope: String,
    /// The longest grant that it gives, such as `4h`.
    pub max_duration: String,
    /// How many approvals a request takes. With none, a request is active at once.
    pub approvals_needed: Count,
    /// Set if the caller must sign in again before they ask for it.
    #[serde(skip)]
    pub sign_in_needed: Option<SignInNeeded>,
}

/// A request that is about to be made.
#[derive(Clone, cynic::QueryVariables)]
pub struct NewRequest<'a> {
    /// The AccessPolicy, as `name` or `namespace/name`.
    pub policy: String,
    /// Why the access is needed.
    pub reason: &'a str,
    /// How long it is needed for. By default, the longest that the policy gives.
    pub duration: Option<String>,
    /// Narrows the grant to one cluster.
    pub cluster: Option<&'a str>,
    /// Narrows the grant to one namespace.
    pub namespace: Option<&'a str>,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Mutation", variables = "NewRequest")]
struct RequestMutation {
    #[arguments(policy: $policy, reason: $reason, duration: $duration, cluster: $cluster, namespace: $namespace)]
    request_access: AccessRequest,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Mutation", variables = "ById")]
struct ApproveMutation {
    #[arguments(id: $id)]
    approve_request: AccessRequest,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Mutation", variables = "ByIdWithReason")]
struct DenyMutation {
    #[arguments(id: $id, reason: $reason)]
    deny_request: AccessRequest,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Mutation", variables = "ByIdWithReason")]
struct RevokeMutation {
    #[arguments(id: $id, reason: $reason)]
    revoke_request: AccessRequest,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Query")]
struct RequestsQuery {
    access_requests: Vec<AccessRequest>,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Query", variables = "ById")]
struct GrantUseQuery {
    #[arguments(id: $id)]
    grant_use: GrantUse,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Query")]
struct OffersQuery {
    offers: Vec<Offer>,
}

/// An extension that is about to be asked for.
#[derive(Clone, cynic::QueryVariables)]
pub struct NewExtension<'a> {
    /// The grant to extend.
    pub id: &'a str,
    /// How long it is to last from its approval. By default, as long as the grant was asked for.
    pub duration: Option<String>,
    /// Why more time is needed. By default, the grant's own reason.
    pub reason: Option<&'a str>,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Mutation", variables = "NewExtension")]
struct ExtendMutation {
    #[arguments(id: $id, duration: $duration, reason: $reason)]
    extend_request: AccessRequest,
}

#[derive(cynic::QueryVariables)]
struct RequestVariables<'a> {
    id: &'a str,
    wait: bool,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Query", variables = "RequestVariables")]
struct RequestQuery {
    #[arguments(id: $id, wait: $wait)]
    access_request: AccessRequest,
}

impl Client {
    /// Asks for more time under a grant.
    pub async fn extend_request(&self, extension: NewExtension<'_>) -> Result<AccessRequest> {
        let answer: ExtendMutation = self.mutate(extension).await?;
        Ok(answer.extend_request)
    }

    /// One request. With `wait`, a pending one comes when somebody answers it, or after a while.
    pub async fn access_request(&self, id: &str, wait: bool) -> Result<AccessRequest> {
        let answer: RequestQuery = self.query(RequestVariables { id, wait }).await?;
        Ok(answer.access_request)
    }

    /// Asks for what an AccessPolicy offers.
    pub async fn request_access(&self, request: NewRequest<'_>) -> Result<AccessRequest> {
        let answer: RequestMutation = self.mutate(request).await?;
        Ok(answer.request_access)
    }

    /// Adds the caller's approval to someone else's request.
    pub async fn approve_request(&self, id: &str) -> Result<AccessRequest> {
        let answer: ApproveMutation = self.mutate(ById { id }).await?;
        Ok(answer.approve_request)
    }

    /// Turns down someone else's request.
    pub async fn deny_request(&self, id: &str, reason: &str) -> Result<AccessRequest> {
        let answer: DenyMutation = self.mutate(ByIdWithReason { id, reason }).await?;
        Ok(answer.deny_request)
    }

    /// Withdraws a pending request, or ends a grant.
    pub async fn revoke_request(&self, id: &str, reason: &str) -> Result<AccessRequest> {
        let answer: RevokeMutation = self.mutate(ByIdWithReason { id, reason }).await?;
        Ok(answer.revoke_request)
    }

    /// The caller's own requests and those that they may act on, newest first.
    pub async fn access_requests(&self) -> Result<Vec<AccessRequest>> {
        let answer: RequestsQuery = self.query(()).await?;
        Ok(answer.access_requests)
    }

    /// One request, with what was changed under it.
    pub async fn grant_use(&self, id: &str) -> Result<GrantUse> {
        let answer: GrantUseQuery = self.query(ById { id }).await?;
        Ok(answer.grant_use)
    }

    /// What the caller may ask for.
    pub async fn offers(&self) -> Result<Vec<Offer>> {
        let answer: OffersQuery = self.query(()).await?;
        Ok(answer.offers)
    }
}
