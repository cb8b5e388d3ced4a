//! Connections: TLS, HTTP/1.1 and HTTP/2 on one port, with limits on clients that say too much or too little.

use std::{convert::Infallible, net::IpAddr, pin::pin, sync::Arc, time::Duration};

use hyper::service::service_fn;
use hyper_util::{
    rt::{TokioExecutor, TokioIo, TokioTimer},
    server::conn::auto,
};
use rustls::ServerConfig;
use socket2::{SockRef, TcpKeepalive};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::Notify,
    time::{sleep, timeout},
};
use tokio_rustls::TlsAcceptor;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::front::Front;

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
    http: auto::Builder<TokioExecutor>,
    stopping: CancellationToken,
    connections: TaskTracker,
}

impl Listener {
    pub fn start(socket: TcpListener, tls: Arc<ServerConfig>, front: Arc<Front>) -> Arc<Self> {
        let mut http = auto::Builder::new(TokioExecutor::new());
        http.http1().timer(TokioTimer::new()).header_read_timeout(IDLE_TIMEOUT).max_buf_size(LARGEST_HEADERS as usize);
        http.http2()
            .timer(TokioTimer::new())
            .keep_alive_interval(KEEPALIVE)
            .max_header_list_size(LARGEST_HEADERS)
            .max_concurrent_streams(1000);
        let listener = Arc::new(Self {
            front,
            tls: tls.into(),
            http,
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
        let stream = timeout(GREETING_TIMEOUT, self.tls.accept(stream)).await.ok()?.ok()?;
        let spoke = Notify::new();
        let service = service_fn(|request| {
            spoke.notify_one();
            let front = self.front.clone();
            async move { Ok::<_, Infallible>(front.handle(request, client).await) }
        });
        let mut connection = pin!(self.http.serve_connection_with_upgrades(TokioIo::new(stream), service));
        tokio::select! {
            _ = connection.as_mut() => return None,
            Err(_) = timeout(GREETING_TIMEOUT, spoke.notified()) => return None,
            () = self.stopping.cancelled() => connection.as_mut().graceful_shutdown(),
        }
        connection.await.ok()
    }
}
