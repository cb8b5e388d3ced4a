//! An exec or an attach. Its bytes pass unchanged, and each is first shown to an [`Observer`].

use std::{future::pending, io, time::Duration};

use http::Response;
use hyper::upgrade::{OnUpgrade, Upgraded};
use hyper_util::rt::TokioIo;
use jiff::Timestamp;
use keelward_authority::{Error, StreamEnd};
use keelward_fleet::Body;
use keelward_shells::{Ending, Observer, RecordingState, Transcript, Unreadable, Wire};
use parking_lot::Mutex;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, copy, sink, split},
    time::{Instant, sleep, timeout},
};

use super::{ending_notice::EndingNotices, guard::StreamGuard, recorder::Recorder, upgrade::SPLICE_BUFFER};

/// How long a client has to take the reason why its shell was closed.
const FAREWELL_TIMEOUT: Duration = Duration::from_millis(200);

/// A recording's events are stored this often, or sooner once there are this many bytes of them.
const CHUNK_INTERVAL: Duration = Duration::from_secs(1);
const FULL_CHUNK: usize = 256 << 10;

type Connection = TokioIo<Upgraded>;

/// Hands the client a shell that the cluster has opened.
pub(crate) fn deliver(
    mut response: Response<Body>,
    client: OnUpgrade,
    guard: StreamGuard,
    recorder: Option<Box<Recorder>>,
    has_terminal: bool,
) -> Response<Body> {
    let observer = Observer::new(Wire::chosen_in(response.headers()), recorder.as_deref().map(Recorder::transcript));
    let shell = Shell { observer: Mutex::new(observer), recorder, has_terminal, opened_at: Instant::now() };
    tokio::spawn(shell.run(client, hyper::upgrade::on(&mut response), guard));
    response
}

struct Shell {
    observer: Mutex<Observer>,
    recorder: Option<Box<Recorder>>,
    /// Without one, its output may be data, into which no notice can go.
    has_terminal: bool,
    opened_at: Instant,
}

/// Why the copying stopped, before both sides had finished.
enum Stop {
    /// One side has gone, and there is nobody to tell.
    Gone,
    Cut(Error),
}

impl From<io::Error> for Stop {
    fn from(_: io::Error) -> Self {
        Self::Gone
    }
}

impl From<Unreadable> for Stop {
    fn from(why: Unreadable) -> Self {
        Self::Cut(Error::Refused(format!("the shell cannot be recorded: {why}")))
    }
}

impl Shell {
    async fn run(self, client: OnUpgrade, cluster: OnUpgrade, mut guard: StreamGuard) {
        if let Ok((client, cluster)) = tokio::try_join!(client, cluster) {
            let notices = if self.has_terminal { Some(guard.ending_notices()) } else { None };
            guard.end.cut = self.splice(TokioIo::new(client), TokioIo::new(cluster), &guard, notices).await;
        }
        // The status of an attach says nothing of the container's process.
        if guard.attributes().subresource() == "exec" {
            guard.end.exit_status = self.observer.lock().exit_status();
        }
        self.finish_recording(&mut guard.end).await;
    }

    /// Stores the rest of the recording, and notes its digest for the audit log.
    async fn finish_recording(self, end: &mut StreamEnd) {
        let mut observer = self.observer.into_inner();
        let (Some(recorder), Some(transcript)) = (self.recorder, observer.transcript()) else { return };
        let ending = Ending {
            at: Timestamp::now(),
            duration_ms: self.opened_at.elapsed().as_millis() as u64,
            state: RecordingState::Complete,
            exit_status: end.exit_status,
            reason: end.cut.as_ref().map(Error::to_string).unwrap_or_default(),
            transfers: transcript.finish(self.opened_at.elapsed()),
        };
        end.recording = recorder.id().into();
        recorder.store(|| transcript.take_lines()).await;
        end.recording_digest = recorder.finish(ending).await.unwrap_or_default();
    }

    /// Joins the two connections until they close. If the shell is cut first, it returns why.
    async fn splice(
        &self,
        client: Connection,
        cluster: Connection,
        guard: &StreamGuard,
        notices: Option<EndingNotices>,
    ) -> Option<Error> {
        let (from_client, mut to_client) = split(client);
        let mut unsent = Vec::new();
        let copying = async {
            let (from_cluster, to_cluster) = split(cluster);
            tokio::try_join!(
                self.copy_input(from_client, to_cluster),
                self.copy_output(from_cluster, &mut to_client, &mut unsent, notices)
            )
        };
        let why = tokio::select! {
            biased;
            end = guard.wait_for_end() => end.reason(),
            why = guard.ended_by_hand() => why,
            why = self.store_regularly() => why,
            outcome = copying => match outcome {
                Err(Stop::Cut(why)) => why,
                Ok(_) | Err(Stop::Gone) => return None,
            },
        };

        // The cluster's side is closed by now, so nothing waits on a client that has stopped reading.
        let farewell = self.observer.lock().farewell(&format!("keelward: the shell was closed: {why}"));
        if let Some(farewell) = farewell {
            unsent.extend(farewell);
            let _ = timeout(FAREWELL_TIMEOUT, send(&mut to_client, &mut unsent)).await;
        }
        Some(why)
    }

    /// A cluster takes no more input once its command has ended, while the last of the output may still be on its way. So
    /// that is no reason to stop, and what the client goes on sending is dropped.
    async fn copy_input(&self, mut from: impl AsyncRead + Unpin, mut to: impl AsyncWrite + Unpin) -> Result<(), Stop> {
        let mut unsent = Vec::with_capacity(SPLICE_BUFFER);
        while from.read_buf(&mut unsent).await? > 0 {
            self.observer.lock().client_sent(&unsent, self.opened_at.elapsed())?;
            self.store_if_full().await;
            if send(&mut to, &mut unsent).await.is_err() {
                copy(&mut from, &mut sink()).await?;
                return Ok(());
            }
        }
        let _ = to.shutdown().await;
        Ok(())
    }

    /// Whenever this is stopped, `unsent` has what the observer has seen and the client has not.
    async fn copy_output(
        &self,
        mut from: impl AsyncRead + Unpin,
        mut to: impl AsyncWrite + Unpin,
        unsent: &mut Vec<u8>,
        mut ending_notices: Option<EndingNotices>,
    ) -> Result<(), Stop> {
        unsent.reserve(SPLICE_BUFFER);
        let mut notice = self.recorder.as_deref().and_then(Recorder::notice);
        loop {
            tokio::select! {
                biased;
                Some(line) = async { Some(ending_notices.as_mut()?.next().await) } => {
                    notice = Some(notice.unwrap_or_default() + &line);
                }
                read = from.read_buf(unsent) => {
                    if read? == 0 {
                        break;
                    }
                }
            }
            self.observe_output(unsent, &mut notice)?;
            self.store_if_full().await;
            send(&mut to, unsent).await?;
        }
        Ok(to.shutdown().await?)
    }

    /// Shows the observer the cluster's bytes. The notice is put before them, or else after them, if it can go there.
    fn observe_output(&self, bytes: &mut Vec<u8>, notice: &mut Option<String>) -> Result<(), Unreadable> {
        let mut observer = self.observer.lock();
        let before = observer.take_notice(notice);
        observer.cluster_sent(bytes, self.opened_at.elapsed())?;
        bytes.splice(..0, before);
        bytes.extend(observer.take_notice(notice));
        Ok(())
    }

    /// Stores the events at intervals. It resolves only if they cannot be stored.
    async fn store_regularly(&self) -> Error {
        let Some(recorder) = &self.recorder else { return pending().await };
        loop {
            let store_next = async {
                sleep(CHUNK_INTERVAL).await;
                recorder.store(|| self.take_lines()).await;
            };
            tokio::select! {
            biased;
            why = recorder.failure() => return why,
            () = store_next => {}
            }
        }
    }

    /// A shell that writes faster than its recording can be stored is held back here.
    async fn store_if_full(&self) {
        let is_full =
            self.observer.lock().transcript().is_some_and(|transcript| transcript.waiting_bytes() >= FULL_CHUNK);
        if is_full && let Some(recorder) = &self.recorder {
            recorder.store(|| self.take_lines()).await;
        }
    }

    fn take_lines(&self) -> Vec<u8> {
        self.observer.lock().transcript().map(Transcript::take_lines).unwrap_or_default()
    }
}

/// Sends the bytes, and takes each out as it goes.
async fn send(to: &mut (impl AsyncWrite + Unpin), bytes: &mut Vec<u8>) -> io::Result<()> {
    while !bytes.is_empty() {
        match to.write(bytes).await? {
            0 => return Err(io::ErrorKind::WriteZero.into()),
            written => bytes.drain(..written),
        };
    }
    to.flush().await
}
