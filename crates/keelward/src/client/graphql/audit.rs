//! Reading and verifying the audit log.

use anyhow::Result;
use serde::Serialize;

use super::{
    scalars::{Count, DateTime, Int},
    schema,
};
use crate::client::Client;

/// One entry of the audit log. A field that does not apply is empty.
#[derive(cynic::QueryFragment, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AuditRecord {
    /// Its place in the log. Later records have higher IDs.
    pub id: Int,
    /// When it happened.
    pub time: DateTime,
    /// Who acted.
    pub principal: String,
    /// On whose behalf, when automation acted.
    pub acting_for: String,
    /// The call that led to the record, such as `mutation lock`.
    pub operation: String,
    /// The action that was decided, such as `k8s/pods/exec`.
    pub action: String,
    /// The cluster that was acted in.
    pub cluster: String,
    /// The type of the thing that was acted on.
    pub resource: String,
    /// The namespace of that thing.
    pub namespace: String,
    /// The name of that thing.
    pub name: String,
    /// The command that was run in a container.
    pub command: Vec<String>,
    /// `allowed` or `refused`. At the end of a stream, `ended` if it was cut, and otherwise `closed`.
    pub outcome: String,
    /// The binding that decided.
    pub binding: String,
    /// Why the outcome was what it was.
    pub reason: String,
    /// The revision under which it was decided.
    pub policy_version: Int,
    /// The ID of the request, which is also the `auditID` in the cluster's own log.
    pub request_id: String,
    /// Which credential the principal came with.
    pub credential: String,
    /// What that token is for, if it is a narrowed one.
    pub credential_description: String,
    /// The address that the request came from.
    pub client: String,
    /// How many refusals it stands for, if repeats were folded into it.
    pub count: Int,
    /// The container of a shell or a log, or the one that `kubectl debug` added.
    pub container: String,
    /// The image of a container that was added.
    pub image: String,
    /// The access request whose grant decided, or that the record is about.
    pub access_request: String,
    /// At the end of a stream, for how long it was open.
    pub duration_seconds: Option<f64>,
    /// At the end of an exec, the exit status of its command.
    pub exit_status: Option<i32>,
    /// The ID of a recording.
    pub recording: String,
    /// At the end of a recorded shell, the digest of its recording.
    pub recording_digest: String,
}

/// Which records to list. A record must match every field that is set.
#[derive(cynic::InputObject)]
pub struct AuditFilter {
    /// The start of the period.
    pub since: Option<DateTime>,
    /// The end of the period.
    pub until: Option<DateTime>,
    /// Who acted.
    pub principal: Option<String>,
    /// The cluster that was acted in.
    pub cluster: Option<String>,
    /// The namespace that was acted in.
    pub namespace: Option<String>,
    /// The name of the object that was acted on.
    pub name: Option<String>,
    /// The ID of an access request.
    #[cynic(skip_serializing_if = "Option::is_none")]
    pub access_request: Option<String>,
    /// A pattern for the action, in which `*` matches any run of characters.
    pub action: Option<String>,
    /// `allowed`, `refused`, `ended` or `closed`.
    pub outcome: Option<String>,
}

/// The result of checking the log's chain of hashes.
#[derive(cynic::QueryFragment, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AuditVerification {
    /// How many records were checked.
    pub records: Count,
    /// The end of the chain, to keep elsewhere and pass to a later check.
    pub head: String,
    /// Each sign that the log was altered. There is none if it is whole.
    pub faults: Vec<String>,
}

/// Which page of the log to read.
#[derive(Clone, Copy, cynic::QueryVariables)]
pub struct AuditPage<'a> {
    /// Which records count.
    pub filter: &'a AuditFilter,
    /// The page begins after the record with this ID. Without it, the page holds the newest records.
    pub after: Option<Int>,
    /// The most records that the page may hold.
    pub first: Count,
    /// Whether the server should wait a while for a new record, if there is none yet.
    pub wait: bool,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Query", variables = "AuditPage")]
struct AuditQuery {
    #[arguments(filter: $filter, after: $after, first: $first, wait: $wait)]
    audit: Vec<AuditRecord>,
}

#[derive(cynic::QueryVariables)]
struct VerifyVariables<'a> {
    head: Option<&'a str>,
}

#[derive(cynic::QueryFragment)]
#[cynic(graphql_type = "Query", variables = "VerifyVariables")]
struct VerifyAuditQuery {
    #[arguments(head: $head)]
    verify_audit: AuditVerification,
}

impl Client {
    /// Reads one page of records, oldest first.
    pub async fn audit_records(&self, page: AuditPage<'_>) -> Result<Vec<AuditRecord>> {
        let answer: AuditQuery = self.query(page).await?;
        Ok(answer.audit)
    }

    /// Checks the whole chain, and that it still passes through the `head` of an earlier check.
    pub async fn verify_audit(&self, head: Option<&str>) -> Result<AuditVerification> {
        let answer: VerifyAuditQuery = self.query(VerifyVariables { head }).await?;
        Ok(answer.verify_audit)
    }
}
