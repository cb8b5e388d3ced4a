//! Recorded shells. Their events come from `GET /recordings/{id}`.

use async_graphql::{Context, InputObject, Object, SimpleObject};
use jiff::Timestamp;
use keelward_authority::Result;
use keelward_control::recordings::{self, StoredRecording};
use keelward_shells::Hit;

use super::context::{Begin, COSTLY};

/// One recorded exec or attach. `GET /recordings/{id}` gives its events as asciicast v2.
#[derive(SimpleObject)]
pub struct Recording {
    id: String,
    /// The ID in the audit records of the shell.
    request_id: String,
    principal: String,
    cluster: String,
    namespace: String,
    pod: String,
    /// Empty if the client left it to the cluster.
    container: String,
    /// `exec` or `attach`.
    kind: String,
    command: Vec<String>,
    /// On a terminal, input is not recorded.
    terminal: bool,
    /// The ID of the access request whose grant allowed it, or empty.
    access_request: String,
    started_at: Timestamp,
    ended_at: Option<Timestamp>,
    /// `live`, `complete`, `interrupted` if its last seconds may be missing, `unopened`, or `altered`.
    state: String,
    exit_status: Option<i32>,
    /// Why Keelward closed it, or why it did not open. Empty if it ended by itself.
    end_reason: String,
    /// Its binary channels, of which only the size and the hash are kept.
    transfers: Vec<Transfer>,
}

#[derive(SimpleObject)]
pub struct Transfer {
    /// `stdin`, `stdout` or `stderr`.
    channel: String,
    bytes: u64,
    sha256: String,
}

impl From<StoredRecording> for Recording {
    fn from(StoredRecording { recording, state, .. }: StoredRecording) -> Self {
        let ending = recording.ending.as_ref();
        let transfers = ending.into_iter().flat_map(|ending| ending.transfers.clone());
        Self {
            id: recording.id,
            request_id: recording.request_id,
            principal: recording.principal,
            cluster: recording.cluster,
            namespace: recording.namespace,
            pod: recording.pod,
            container: recording.container,
            kind: recording.kind,
            command: recording.command,
            terminal: recording.has_terminal,
            access_request: recording.access_request,
            started_at: recording.started_at,
            ended_at: ending.map(|ending| ending.at),
            state: state.to_string(),
            exit_status: ending.and_then(|ending| ending.exit_status),
            end_reason: ending.map(|ending| ending.reason.clone()).unwrap_or_default(),
            transfers: transfers
                .map(|it| Transfer { channel: it.channel, bytes: it.bytes, sha256: it.sha256 })
                .collect(),
        }
    }
}

#[derive(SimpleObject)]
pub struct RecordingMatch {
    recording: Recording,
    /// How far into the recording the first line with the text began.
    seconds: f64,
    line: String,
    /// How many lines have the text.
    count: u64,
}

impl From<(StoredRecording, Hit)> for RecordingMatch {
    fn from((stored, Hit { seconds, line, count }): (StoredRecording, Hit)) -> Self {
        Self { recording: stored.into(), seconds, line, count }
    }
}

#[derive(SimpleObject)]
pub struct RecordingSearch {
    matches: Vec<RecordingMatch>,
    /// How many of the recordings that this call went through have a binary channel, which is not searched.
    with_transfers: usize,
    /// What is wrong with each recording that could not be searched to its end.
    faults: Vec<String>,
    /// Pass it as `before` to go on. The search is over once it is null.
    next: Option<String>,
}

#[derive(SimpleObject)]
pub struct RecordingVerification {
    /// How many this call checked.
    recordings: usize,
    faults: Vec<String>,
    /// Pass it as `before` to go on. All have been checked once it is null.
    next: Option<String>,
}

#[derive(Default, InputObject)]
pub struct RecordingFilter {
    /// Shells that were open at some moment from then on.
    since: Option<Timestamp>,
    until: Option<Timestamp>,
    principal: Option<String>,
    cluster: Option<String>,
    namespace: Option<String>,
    pod: Option<String>,
}

impl From<RecordingFilter> for recordings::RecordingFilter {
    fn from(RecordingFilter { since, until, principal, cluster, namespace, pod }: RecordingFilter) -> Self {
        Self { since, until, principal, cluster, namespace, pod }
    }
}

#[derive(Default)]
pub struct RecordingQuery;

#[Object]
impl RecordingQuery {
    /// Newest first. `before` is the ID of the last one on the page before.
    #[graphql(complexity = "COSTLY + child_complexity")]
    async fn recordings(
        &self,
        context: &Context<'_>,
        #[graphql(default)] filter: RecordingFilter,
        before: Option<String>,
        #[graphql(default = 100, validator(maximum = 1000))] first: u32,
    ) -> Result<Vec<Recording>> {
        let found = recordings::list(
            context.control()?,
            &context.operation()?,
            filter.into(),
            before.as_deref(),
            first as usize,
        )
        .await?;
        Ok(found.into_iter().map(Recording::from).collect())
    }

    async fn recording(&self, context: &Context<'_>, id: String) -> Result<Recording> {
        Ok(recordings::get(context.control()?, &context.operation()?, &id).await?.into())
    }

    /// Looks for some text in output, input and commands, in any letter case. Each call goes on for a few seconds.
    #[graphql(complexity = "10 * COSTLY + child_complexity")]
    async fn search_recordings(
        &self,
        context: &Context<'_>,
        text: String,
        #[graphql(default)] filter: RecordingFilter,
        before: Option<String>,
    ) -> Result<RecordingSearch> {
        let scan =
            recordings::search(context.control()?, &context.operation()?, &text, filter.into(), before.as_deref())
                .await?;
        Ok(RecordingSearch {
            matches: scan.matches.into_iter().map(RecordingMatch::from).collect(),
            with_transfers: scan.with_transfers,
            faults: scan.faults,
            next: scan.next,
        })
    }

    /// Checks that each recording's events are as they were written. Each call goes on for a few seconds.
    #[graphql(complexity = "10 * COSTLY")]
    async fn verify_recordings(&self, context: &Context<'_>, before: Option<String>) -> Result<RecordingVerification> {
        let scan = recordings::verify(context.control()?, &context.operation()?, before.as_deref()).await?;
        Ok(RecordingVerification { recordings: scan.count, faults: scan.faults, next: scan.next })
    }
}

#[derive(Default)]
pub struct RecordingMutation;

#[Object]
impl RecordingMutation {
    /// Ends the shell of a live recording, and answers once it has ended.
    async fn end_recording(&self, context: &Context<'_>, id: String) -> Result<Recording> {
        Ok(recordings::end(context.control()?, &context.operation()?, &id).await?.into())
    }
}
