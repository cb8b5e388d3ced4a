//! An exec or an attach. Its bytes pass unchanged, and each is first shown to an [`Observer`].

use std::{io, time::Duration};

use http::Response;
use hyper::upgrade::{OnUpgrade, Upgraded};
use hyper_util::rt::TokioIo;
use keelward_authority::Error;
use keelward_fleet::Body;
use keelward_shells::{Observer, Unreadable, Wire};
use parking_lot::Mutex;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, split},
    time::{Instant, timeout},
};

use super::{guard::StreamGuard, upgrade::SPLICE_BUFFER};

/// How long a client has to take the reason why its shell was closed.
const FAREWELL_TIMEOUT: Duration = Duration::from_millis(200);

type Connection = TokioIo<Upgraded>;

/// Hands the client a shell that the cluster has opened.
pub(crate) fn deliver(mut response: Response<Body>, client: OnUpgrade, guard: StreamGuard) -> Response<Body> {
    let observer = Observer::new(Wire::chosen_in(response.headers()), None);
    let shell = Shell { observer: Mutex::new(observer), opened_at: Instant::now() };
    tokio::spawn(shell.run(client, hyper::upgrade::on(&mut response), guard));
    response
}

struct Shell {
    observer: Mutex<Observer>,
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
            guard.end.cut = self.splice(TokioIo::new(client), TokioIo::new(cluster), &guard).await;
        }
        // The status of an attach says nothing of the container's process.
        if guard.attributes().subresource() == "exec" {
            guard.end.exit_status = self.observer.lock().exit_status();
        }
    }

    /// Joins the two connections until they close. If the shell is cut first, it returns why.
    async fn splice(&self, client: Connection, cluster: Connection, guard: &StreamGuard) -> Option<Error> {
        let (from_client, mut to_client) = split(client);
        let mut unsent = Vec::new();
        let copying = async {
            let (from_cluster, to_cluster) = split(cluster);
            tokio::try_join!(
                self.copy_input(from_client, to_cluster),
                self.copy_output(from_cluster, &mut to_client, &mut unsent)
            )
        };
        let why = tokio::select! {
            biased;
            end = guard.wait_for_end() => end.reason(),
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

    async fn copy_input(&self, mut from: impl AsyncRead + Unpin, mut to: impl AsyncWrite + Unpin) -> Result<(), Stop> {
        let mut unsent = Vec::with_capacity(SPLICE_BUFFER);
        while from.read_buf(&mut unsent).await? > 0 {
            self.observer.lock().client_sent(&unsent, self.opened_at.elapsed())?;
            send(&mut to, &mut unsent).await?;
        }
        Ok(to.shutdown().await?)
    }

    /// Whenever this is stopped, `unsent` has what the observer has seen and the client has not.
    async fn copy_output(
        &self,
        mut from: impl AsyncRead + Unpin,
        mut to: impl AsyncWrite + Unpin,
        unsent: &mut Vec<u8>,
    ) -> Result<(), Stop> {
        unsent.reserve(SPLICE_BUFFER);
        while from.read_buf(unsent).await? > 0 {
            self.observer.lock().cluster_sent(unsent, self.opened_at.elapsed())?;
            send(&mut to, unsent).await?;
        }
        Ok(to.shutdown().await?)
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
