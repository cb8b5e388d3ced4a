//! The audit log, and the streams that are open.

use async_graphql::{Context, InputObject, Object, SimpleObject};
use jiff::Timestamp;
use keelward_authority::Result;
use keelward_control::audit::{self, Entry, Search, Verification};
use keelward_gateway::Stream;

use super::context::{Begin, COSTLY};

/// An empty field does not apply.
#[derive(SimpleObject)]
pub struct AuditRecord {
    id: i64,
    time: Timestamp,
    principal: String,
    acting_for: String,
    operation: String,
    action: String,
    cluster: String,
    resource: String,
    namespace: String,
    name: String,
    container: String,
    /// The image of a container that `kubectl debug` added.
    image: String,
    command: Vec<String>,
    /// `allowed` or `refused`. At the end of a stream, `ended` if Keelward cut it, and otherwise `closed`.
    outcome: String,
    binding: String,
    /// The ID of the access request whose grant decided, or that the record is about.
    access_request: String,
    reason: String,
    policy_version: i64,
    /// Also the `auditID` in the cluster's own log.
    request_id: String,
    credential: String,
    /// What that token is for, if it is a narrowed one.
    credential_description: String,
    client: String,
    /// How many refusals it stands for, if repeats were folded into it. Otherwise 1.
    count: u64,
    /// At the end of a stream, for how long it was open.
    duration_seconds: Option<f64>,
    /// At the end of an exec, the exit status of its command, if the cluster gave one.
    exit_status: Option<i32>,
    /// The ID of a recording.
    recording: String,
    /// At the end of a recorded shell, the digest of all that its recording holds.
    recording_digest: String,
}

impl From<Entry> for AuditRecord {
    fn from(Entry { id, record }: Entry) -> Self {
        Self {
            id,
            time: record.time,
            principal: record.principal,
            acting_for: record.acting_for,
            operation: record.operation,
            action: record.action,
            cluster: record.cluster,
            resource: record.resource,
            namespace: record.namespace,
            name: record.name,
            container: record.container,
            image: record.image,
            command: record.command,
            outcome: record.outcome.as_str().into(),
            binding: record.binding,
            access_request: record.access_request,
            reason: record.reason,
            policy_version: record.policy_version,
            request_id: record.request_id,
            credential: record.credential,
            credential_description: record.credential_description,
            client: record.client,
            count: record.count.unwrap_or(1),
            duration_seconds: record.duration_ms.map(|milliseconds| milliseconds as f64 / 1000.0),
            exit_status: record.exit_status,
            recording: record.recording,
            recording_digest: record.recording_digest,
        }
    }
}

#[derive(SimpleObject)]
pub struct AuditVerification {
    records: u64,
    /// Keep this elsewhere, and pass it back next time.
    head: String,
    faults: Vec<String>,
}

impl From<Verification> for AuditVerification {
    fn from(Verification { records, head, faults }: Verification) -> Self {
        Self { records, head: head.to_string(), faults }
    }
}

#[derive(SimpleObject)]
pub struct OpenStream {
    request_id: String,
    principal: String,
    cluster: String,
    verb: String,
    resource: String,
    namespace: Option<String>,
    name: Option<String>,
    opened_at: Timestamp,
}

impl From<Stream> for OpenStream {
    fn from(stream: Stream) -> Self {
        let Stream { request_id, principal, cluster, verb, resource, namespace, name, opened_at } = stream;
        Self { request_id, principal, cluster, verb, resource, namespace, name, opened_at }
    }
}

#[derive(Default, InputObject)]
pub struct AuditFilter {
    since: Option<Timestamp>,
    until: Option<Timestamp>,
    principal: Option<String>,
    cluster: Option<String>,
    namespace: Option<String>,
    /// The name of the object that was acted on.
    name: Option<String>,
    /// The ID of an access request.
    access_request: Option<String>,
    /// `*` matches any run of characters.
    action: Option<String>,
    outcome: Option<String>,
    /// False leaves out allowed looks at Keelward itself and at discovery.
    routine: Option<bool>,
}

#[derive(Default)]
pub struct AuditQuery;

#[Object]
impl AuditQuery {
    /// Records, oldest first: the newest `first` of them or, with `after`, those that follow that ID. With `wait`
    /// it holds the answer, for up to 30 seconds, until there is more to tell than that the log was read.
    #[graphql(complexity = "COSTLY + child_complexity")]
    async fn audit(
        &self,
        context: &Context<'_>,
        #[graphql(default)] filter: AuditFilter,
        after: Option<i64>,
        before: Option<i64>,
        #[graphql(default = 100, validator(maximum = 5000))] first: u32,
        #[graphql(default)] wait: bool,
    ) -> Result<Vec<AuditRecord>> {
        let search = Search {
            since: filter.since,
            until: filter.until,
            principal: filter.principal,
            cluster: filter.cluster,
            namespace: filter.namespace,
            name: filter.name,
            access_request: filter.access_request,
            action: filter.action,
            outcome: filter.outcome,
            without_routine: filter.routine == Some(false),
            after,
            before,
            limit: first,
            wait,
        };
        let entries = audit::search(context.control()?, &context.operation()?, search).await?;
        Ok(entries.into_iter().map(AuditRecord::from).collect())
    }

    /// Checks the whole chain, and that it still passes through a `head` from an earlier check.
    #[graphql(complexity = "10 * COSTLY")]
    async fn verify_audit(&self, context: &Context<'_>, head: Option<String>) -> Result<AuditVerification> {
        let verification = audit::verify(context.control()?, &context.operation()?, head.as_deref()).await?;
        Ok(verification.into())
    }

    /// The watches, logs, shells and port-forwards that are open, on every replica.
    #[graphql(complexity = "COSTLY + child_complexity")]
    async fn streams(&self, context: &Context<'_>) -> Result<Vec<OpenStream>> {
        let streams = audit::open_streams(context.control()?, &context.operation()?).await?;
        Ok(streams.into_iter().map(OpenStream::from).collect())
    }
}
