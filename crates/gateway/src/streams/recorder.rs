//! Handing a shell's events to where they are kept. A shell that must be recorded opens only once its recording exists,
//! and is closed as soon as a part of that cannot be stored.

use std::time::Duration;

use async_trait::async_trait;
use http::{Request, header};
use http_body::Body;
use jiff::Timestamp;
use keelward_authority::{
    Error, Permit, Result,
    actions::{RecordShell, ResourceRequest},
};
use keelward_kubernetes::request::{is_true, only_value};
use keelward_shells::{Ending, Recording, RecordingState, Transcript};
use tokio::{sync::mpsc, task::JoinHandle, time::timeout};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use crate::request_body::RequestBody;

/// The longest that one write may take.
const WRITE_TIMEOUT: Duration = Duration::from_secs(5);
/// A recording in which nothing happens is touched this often, which tells it from one whose server has died.
const TOUCH_INTERVAL: Duration = Duration::from_secs(5);

const CANNOT_STORE: &str = "shells here must be recorded, and the recording cannot be stored";

/// Where recordings are kept.
#[async_trait]
pub trait RecordingStore: Send + Sync {
    /// Stores a recording that has no events yet.
    async fn begin(&self, permit: &Permit<RecordShell>, recording: Recording) -> Result<Box<dyn RecordingWriter>>;
}

/// Adds to one recording.
#[async_trait]
pub trait RecordingWriter: Send {
    /// Stores whole lines of events. With none, it only notes that the shell goes on.
    async fn append(&mut self, lines: &[u8]) -> Result<()>;

    /// Stores how the shell ended, and returns the digest of the recording.
    async fn finish(&mut self, ending: Ending) -> Result<String>;
}

/// The recording of one shell. Its writes have a task of their own, so that none is cut short with the shell.
pub(crate) struct Recorder {
    recording: Recording,
    messages: mpsc::Sender<Message>,
    has_failed: CancellationToken,
    /// Gives the digest, if the ending could be stored.
    writing: JoinHandle<Option<String>>,
}

enum Message {
    Lines(Vec<u8>),
    End(Ending),
}

impl Recorder {
    /// Begins the recording of a shell that is about to be sent, if it must have one. A refusal is recorded.
    pub async fn begin(
        store: &dyn RecordingStore,
        permit: &Permit<ResourceRequest>,
        request: &mut Request<RequestBody>,
    ) -> Result<Option<Self>> {
        let Some(recording_permit) = permit.recording() else { return Ok(None) };
        // The cluster would take a body for the shell's first frames, which nobody here would see.
        if !request.body().is_end_stream() {
            return Err(permit.refuse_after_all("the request for a recorded shell cannot have a body".into()));
        }
        request.headers_mut().remove(header::SEC_WEBSOCKET_EXTENSIONS);

        let recording = describe(permit, &recording_permit)?;
        let Some(writer) = in_time(store.begin(&recording_permit, recording.clone())).await else {
            permit.refuse_after_all(CANNOT_STORE.into());
            return Err(Error::Unavailable(CANNOT_STORE.into()));
        };
        // One chunk waits while another is written. Past that, the shell waits.
        let (messages, received) = mpsc::channel(1);
        let has_failed = CancellationToken::new();
        let writing = tokio::spawn(write(writer, received, has_failed.clone()).in_current_span());
        recording_permit.record_beginning().await?;
        Ok(Some(Self { recording, messages, has_failed, writing }))
    }

    pub fn id(&self) -> &str {
        &self.recording.id
    }

    pub fn transcript(&self) -> Transcript {
        Transcript::new(&self.recording)
    }

    /// The line with which a terminal is told of the recording.
    pub fn notice(&self) -> Option<String> {
        if !self.recording.has_terminal {
            return None;
        }
        Some(format!("keelward: this session is recorded as {}", self.id()))
    }

    /// Waits until there is room for another chunk, and only then takes it. So giving up on this loses nothing.
    pub async fn store(&self, take_lines: impl FnOnce() -> Vec<u8>) {
        if let Ok(room) = self.messages.reserve().await {
            let lines = take_lines();
            if !lines.is_empty() {
                room.send(Message::Lines(lines));
            }
        }
    }

    /// Resolves, with the reason, when the shell must be closed.
    pub async fn failure(&self) -> Error {
        self.has_failed.cancelled().await;
        Error::Unavailable(CANNOT_STORE.into())
    }

    /// Stores the ending, and returns the digest of the recording if that could be done.
    pub async fn finish(self, ending: Ending) -> Option<String> {
        self.messages.send(Message::End(ending)).await.ok()?;
        self.writing.await.ok()?
    }
}

fn describe(permit: &Permit<ResourceRequest>, recording: &Permit<RecordShell>) -> Result<Recording> {
    let attributes = permit.request.attributes().ok_or_else(|| Error::internal("a shell of no resource"))?;
    // Input is left out only where a terminal's output shows it, so the cluster must not read these in another way.
    let is_set = |parameter| match only_value(permit.request.query().unwrap_or_default(), parameter) {
        Ok(value) => Ok(value.is_some_and(|value| is_true(&value))),
        Err(why) => Err(permit.refuse_after_all(format!("the shell cannot be recorded: {why}"))),
    };
    let has_terminal = is_set("tty")? && is_set("stdout")?;
    let shell = recording.shell.clone();
    Ok(Recording {
        id: recording.id.clone(),
        request_id: shell.request_id,
        principal: shell.principal,
        cluster: shell.cluster,
        namespace: shell.namespace,
        pod: shell.name,
        container: shell.container,
        kind: attributes.subresource().into(),
        command: shell.command,
        has_terminal,
        access_request: shell.access_request,
        started_at: shell.time,
        ending: None,
    })
}

/// After a write has failed, no more chunks are tried: it may still land, and would stand in the next one's place.
async fn write(
    mut writer: Box<dyn RecordingWriter>,
    mut messages: mpsc::Receiver<Message>,
    has_failed: CancellationToken,
) -> Option<String> {
    let mut ending = loop {
        let lines = match timeout(TOUCH_INTERVAL, messages.recv()).await {
            Ok(Some(Message::Lines(lines))) => lines,
            Ok(Some(Message::End(ending))) => break ending,
            Ok(None) => break unopened(),
            Err(_quiet) => Vec::new(),
        };
        if !has_failed.is_cancelled() && in_time(writer.append(&lines)).await.is_none() {
            has_failed.cancel();
        }
    };
    if has_failed.is_cancelled() {
        ending.state = RecordingState::Interrupted;
    }
    in_time(writer.finish(ending)).await
}

fn unopened() -> Ending {
    Ending {
        at: Timestamp::now(),
        duration_ms: 0,
        state: RecordingState::Unopened,
        exit_status: None,
        reason: "the cluster did not open it, or its client left first".into(),
        transfers: Vec::new(),
    }
}

/// What a write gives, unless it fails or takes too long. The cause goes to the log.
async fn in_time<T>(write: impl Future<Output = Result<T>>) -> Option<T> {
    let outcome = timeout(WRITE_TIMEOUT, write).await;
    let outcome = outcome.unwrap_or_else(|_| Err(Error::Unavailable("its store does not answer".into())));
    outcome.inspect_err(|error| tracing::error!(%error, "a recording cannot be stored")).ok()
}
