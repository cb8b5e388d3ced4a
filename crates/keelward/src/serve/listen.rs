//! Connections: TLS, HTTP/1.1 and HTTP/2 on one port, with limits on clients that say too much or too little.

use std::{convert::Infallible, net::IpAddr, pin::Pin, sync::Arc, time::Duration};

use futures::future::BoxFuture;
use hyper::{
    server::conn::{http1, http2},
    service::service_fn,
};
use hyper_util::rt::{TokioIo, TokioTimer};
use rustls::ServerConfig;
use socket2::{SockRef, TcpKeepalive};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::Notify,
    time::{sleep, timeout},
};
use tokio_rustls::TlsAcceptor;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{
    front::Front,
    hangup::{StreamExecutor, until_hung_up},
};

/// For the handshake, and then for the first request's headers.
const GREETING_TIMEOUT: Duration = Duration::from_secs(10);
/// For each later request on HTTP/1.1. Longer than Go keeps an idle connection, so that the client closes first.
const IDLE_TIMEOUT: Duration = Duration::from_secs(120);
const LARGEST_HEADERS: u32 = 64 << 10;
/// A peer that has vanished is found out by silence to these, however long its stream is meant to be quiet.
const KEEPALIVE: Duration = Duration::from_secs(30);

pub struct Listener {
    front: Arc<Front>,
    tls: TlsAcceptor,
    http1: http1::Builder,
    http2: http2::Builder<StreamExecutor>,
    stopping: CancellationToken,
    connections: TaskTracker,
}

impl Listener {
    pub fn start(socket: TcpListener, tls: Arc<ServerConfig>, front: Arc<Front>) -> Arc<Self> {
        let (mut http1, mut http2) = (http1::Builder::new(), http2::Builder::new(StreamExecutor));
        http1.timer(TokioTimer::new()).header_read_timeout(IDLE_TIMEOUT).max_header_size(LARGEST_HEADERS as usize);
        http2
            .timer(TokioTimer::new())
            .keep_alive_interval(KEEPALIVE)
            .max_header_list_size(LARGEST_HEADERS)
            .max_concurrent_streams(1000);
        let listener = Arc::new(Self {
            front,
            tls: tls.into(),
            http1,
            http2,
            stopping: CancellationToken::new(),
            connections: TaskTracker::new(),
        });
        tokio::spawn(listener.clone().accept(socket));
        listener
    }

    /// Takes no new connection, and gives requests under way a moment. Streams never finish, and are not waited for long.
    pub async fn stop(&self, grace: Duration) {
        self.stopping.cancel();
        self.connections.close();
        let _ = timeout(grace, self.connections.wait()).await;
    }

    async fn accept(self: Arc<Self>, socket: TcpListener) {
        while let Some(accepted) = self.stopping.run_until_cancelled(socket.accept()).await {
            match accepted {
                Ok((stream, peer)) => {
                    drop(self.connections.spawn(self.clone().converse(stream, peer.ip().to_canonical())))
                }
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    sleep(Duration::from_millis(100)).await;
                }
            }
        }
    }

    async fn converse(self: Arc<Self>, stream: TcpStream, client: IpAddr) -> Option<()> {
        stream.set_nodelay(true).ok()?;
        SockRef::from(&stream)
            .set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE).with_interval(KEEPALIVE / 3))
            .ok()?;
        // The large parts are boxed, so that a connection carries only the one that it is in.
        let stream = timeout(GREETING_TIMEOUT, Box::pin(self.tls.accept(stream))).await.ok()?.ok()?;
        let is_http2 = stream.get_ref().1.alpn_protocol() == Some(b"h2");
        let stream = TokioIo::new(Box::new(stream));
        let spoke = Notify::new();
        let service = service_fn(|request| {
            spoke.notify_one();
            let front = self.front.clone();
            // hyper keeps room for this future for as long as the connection lasts.
            Box::pin(async move { Ok::<_, Infallible>(front.handle(request, client).await) })
        });
        if is_http2 {
            self.attend(self.http2.serve_connection(stream, service), &spoke, |open| open.graceful_shutdown()).await;
        } else {
            let connection = self.http1.serve_connection(stream, service).with_upgrades();
            until_hung_up(self.attend(connection, &spoke, |open| open.graceful_shutdown())).await;
        }
        Some(())
    }

    /// Serves a connection until it ends, turns out to be silent, or has been wound down.
    fn attend<'a, C>(&'a self, connection: C, spoke: &'a Notify, wind_down: fn(Pin<&mut C>)) -> BoxFuture<'a, ()>
    where
        C: Future<Output = hyper::Result<()>> + Send + 'a,
    {
        let mut connection = Box::pin(connection);
        Box::pin(async move {
            tokio::select! {
                _ = connection.as_mut() => return,
                Err(_) = timeout(GREETING_TIMEOUT, spoke.notified()) => return,
                () = self.stopping.cancelled() => wind_down(connection.as_mut()),
            }
            let _ = connection.await;
        })
    }
}
