//! The two ends of a tunnel.

use std::{
    future::poll_fn,
    io,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use futures::future::BoxFuture;
use tokio::{
    io::DuplexStream,
    sync::{Notify, Semaphore, mpsc, oneshot, watch},
    time::timeout,
};
use tokio_util::{
    compat::{Compat, TokioAsyncReadCompatExt},
    sync::CancellationToken,
};
use yamux::{ConnectionError, Mode};

use crate::{
    handshake::Socket,
    health::Health,
    messages::{self, BATCH},
    stream::{IncomingStream, Stream},
};

/// One stream more than yamux's own limit would end the whole tunnel, so ours is lower.
const MOST_STREAMS: usize = 60_000;
const MOST_STREAMS_IN_YAMUX: usize = 65_536;
/// Each stream has a window of 256 KiB. Those that are read quickly share this much more, for long distances.
const SPARE_WINDOW: usize = 64 << 20;
/// An end that is dead closes the tunnel sooner, so this is only for one that is very busy.
const OPEN_TIMEOUT: Duration = Duration::from_secs(30);

/// One end of a tunnel. Dropping it closes the tunnel.
pub struct Tunnel {
    openings: mpsc::UnboundedSender<Opening>,
    slots: Arc<Semaphore>,
    health: watch::Receiver<Health>,
    leaving: Arc<Notify>,
    closing: CancellationToken,
}

/// Where a new stream is to be sent.
type Opening = oneshot::Sender<yamux::Stream>;
type Server = Arc<dyn Fn(IncomingStream) -> BoxFuture<'static, io::Result<()>> + Send + Sync>;

impl Tunnel {
    /// The end that opens streams. It takes none.
    pub fn calling(socket: Socket) -> Self {
        Self::start(socket, None)
    }

    /// The end that serves streams, each in a task of its own.
    pub fn serving<F>(socket: Socket, serve: impl Fn(IncomingStream) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = io::Result<()>> + Send + 'static,
    {
        Self::start(socket, Some(Arc::new(move |stream| Box::pin(serve(stream)))))
    }

    fn start(socket: Socket, server: Option<Server>) -> Self {
        let (openings, requested) = mpsc::unbounded_channel();
        let (health_sender, health) = watch::channel(Health::Answering);
        let leaving = Arc::new(Notify::new());
        let closing = CancellationToken::new();
        let tunnel = Self {
            openings,
            slots: Arc::new(Semaphore::new(MOST_STREAMS)),
            health,
            leaving: leaving.clone(),
            closing: closing.clone(),
        };

        let (near, far) = tokio::io::duplex(2 * BATCH);
        let mut multiplexer = Multiplexer {
            connection: connection_over(near, if server.is_some() { Mode::Server } else { Mode::Client }),
            requested,
            waiting: None,
            slots: tunnel.slots.clone(),
            server,
        };
        tokio::spawn(async move {
            let outcome = tokio::select! {
                biased;
                () = closing.cancelled() => Ok(()),
                outcome = poll_fn(|context| multiplexer.poll(context)) => outcome.map_err(Into::into),
                outcome = messages::carry(socket, far, &health_sender, &leaving) => outcome,
            };
            if let Err(error) = outcome {
                tracing::debug!(%error, "a tunnel broke");
            }
            health_sender.send_replace(Health::Closed);
        });
        tunnel
    }

    /// Opens a stream, and waits until the other end has accepted it. `target` tells that end what it is for.
    pub async fn open(&self, target: u64) -> io::Result<Stream> {
        let closed = || io::Error::new(io::ErrorKind::NotConnected, "the tunnel has closed");
        let slot = self.slots.clone().try_acquire_owned();
        let slot = slot.map_err(|_| io::Error::other(format!("the tunnel has {MOST_STREAMS} streams already")))?;
        let (opening, opened) = oneshot::channel();
        self.openings.send(opening).map_err(|_| closed())?;
        timeout(OPEN_TIMEOUT, async { Stream::open(opened.await.map_err(|_| closed())?, target, slot).await }).await?
    }

    /// What is known of the other end, now and after each change.
    pub fn health(&self) -> watch::Receiver<Health> {
        self.health.clone()
    }

    /// How many streams are open at this end.
    pub fn open_streams(&self) -> usize {
        MOST_STREAMS - self.slots.available_permits()
    }

    /// Returns when the tunnel has ended.
    pub async fn closed(&self) {
        let _ = self.health().wait_for(|health| *health == Health::Closed).await;
    }

    /// Asks the other end to open no more streams. Those that are open go on.
    pub fn announce_leaving(&self) {
        self.leaving.notify_one();
    }

    /// Ends the tunnel and all of its streams, whoever else still holds it.
    pub fn close(&self) {
        self.closing.cancel();
    }
}

impl Drop for Tunnel {
    fn drop(&mut self) {
        self.close();
    }
}

fn connection_over(pipe: DuplexStream, mode: Mode) -> yamux::Connection<Compat<DuplexStream>> {
    let all_windows = MOST_STREAMS_IN_YAMUX * yamux::DEFAULT_CREDIT as usize + SPARE_WINDOW;
    let mut config = yamux::Config::default();
    config.set_max_connection_receive_window(Some(all_windows)).set_max_num_streams(MOST_STREAMS_IN_YAMUX);
    yamux::Connection::new(pipe.compat(), config, mode)
}

/// Drives yamux, which does nothing unless it is polled.
struct Multiplexer {
    connection: yamux::Connection<Compat<DuplexStream>>,
    requested: mpsc::UnboundedReceiver<Opening>,
    /// An opening that waits for the other end to catch up.
    waiting: Option<Opening>,
    slots: Arc<Semaphore>,
    server: Option<Server>,
}

impl Multiplexer {
    /// It is ready when the connection has ended.
    fn poll(&mut self, context: &mut Context) -> Poll<Result<(), ConnectionError>> {
        self.open_requested_streams(context)?;
        loop {
            match std::task::ready!(self.connection.poll_next_inbound(context)) {
                Some(stream) => self.serve(stream?),
                None => return Poll::Ready(Ok(())),
            }
        }
    }

    fn open_requested_streams(&mut self, context: &mut Context) -> Result<(), ConnectionError> {
        loop {
            if self.waiting.is_none() {
                let Poll::Ready(Some(opening)) = self.requested.poll_recv(context) else { return Ok(()) };
                self.waiting = Some(opening);
            }
            let Poll::Ready(stream) = self.connection.poll_new_outbound(context)? else { return Ok(()) };
            if let Some(opening) = self.waiting.take() {
                // If nobody waits for it any more, it is dropped.
                let _ = opening.send(stream);
            }
        }
    }

    fn serve(&self, stream: yamux::Stream) {
        let Some(server) = self.server.clone() else { return };
        let Ok(slot) = self.slots.clone().try_acquire_owned() else { return };
        tokio::spawn(async move {
            let served = async { server(IncomingStream::read(stream, slot).await?).await };
            if let Err(error) = served.await {
                tracing::debug!(%error, "a stream of a tunnel broke");
            }
        });
    }
}
