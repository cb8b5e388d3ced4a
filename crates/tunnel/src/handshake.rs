//! From an HTTP request to a WebSocket, at either end.

use std::time::Duration;

use http::{HeaderValue, Request, Response, StatusCode, header};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use serde::Deserialize;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{
        handshake::{client::generate_key, derive_accept_key},
        protocol::{Role, WebSocketConfig},
    },
};

/// The WebSocket subprotocol. A change that an older agent could not follow takes a new one, served beside this.
const SUBPROTOCOL: &str = "v1.tunnel.keelward.dev";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// A busy server may take this long to answer. Giving up sooner would only send it the same work again.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(15);
/// It is far over what is sent, which leaves a later release room to send more.
const LARGEST_MESSAGE: usize = 1 << 20;
/// A server holds one of these for each agent, and it is zeroed before each read.
const READ_BUFFER: usize = 16 << 10;

pub(crate) trait Transport: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Transport for T {}

/// An open WebSocket, of which a [`Tunnel`](crate::Tunnel) is made.
pub struct Socket(pub(crate) WebSocketStream<Box<dyn Transport>>);

impl Socket {
    pub(crate) async fn over(transport: impl Transport + 'static, role: Role) -> Self {
        let config = WebSocketConfig::default()
            .read_buffer_size(READ_BUFFER)
            .max_frame_size(Some(LARGEST_MESSAGE))
            .max_message_size(Some(LARGEST_MESSAGE));
        let transport: Box<dyn Transport> = Box::new(transport);
        Self(WebSocketStream::from_raw_socket(transport, role, Some(config)).await)
    }
}

/// Why [`dial`] gave no socket.
#[derive(Debug, thiserror::Error)]
pub enum DialError {
    /// No answer came.
    #[error(transparent)]
    Unreachable(#[from] reqwest::Error),
    /// Keelward answered, with these words.
    #[error("the server answered {status}: {message}")]
    Refused {
        /// The HTTP status.
        status: StatusCode,
        /// The server's words.
        message: String,
    },
    /// Something else answered, such as a load balancer.
    #[error("the answer was {0}, and not Keelward's; a load balancer must pass WebSocket upgrades on to the gateway")]
    NotKeelward(StatusCode),
}

/// As much of a Kubernetes `Status` as we read. The gateway words every refusal as one.
#[derive(Deserialize)]
struct Refusal {
    message: String,
}

/// The settings of a client for [`dial`]. It goes through `HTTPS_PROXY`, unless it is told not to.
pub fn client_builder() -> reqwest::ClientBuilder {
    reqwest::Client::builder()
        .https_only(true)
        .http1_only()
        // A redirect could lead the token to another host.
        .redirect(reqwest::redirect::Policy::none())
        .pool_max_idle_per_host(0)
        .connect_timeout(CONNECT_TIMEOUT)
}

/// Opens a WebSocket to a URL, with a bearer token.
pub async fn dial(client: &reqwest::Client, url: &str, token: &str) -> Result<Socket, DialError> {
    let key = generate_key();
    let request = client
        .get(url)
        .timeout(ANSWER_TIMEOUT)
        .bearer_auth(token)
        .header(header::ACCEPT, "application/json")
        .header(header::CONNECTION, "Upgrade")
        .header(header::UPGRADE, "websocket")
        .header(header::SEC_WEBSOCKET_VERSION, "13")
        .header(header::SEC_WEBSOCKET_KEY, &key)
        .header(header::SEC_WEBSOCKET_PROTOCOL, SUBPROTOCOL);
    let response = request.send().await?;

    let status = response.status();
    if status != StatusCode::SWITCHING_PROTOCOLS {
        return Err(match response.json::<Refusal>().await {
            Ok(Refusal { message }) => DialError::Refused { status, message },
            Err(_) => DialError::NotKeelward(status),
        });
    }
    let accept = response.headers().get(header::SEC_WEBSOCKET_ACCEPT);
    if accept.is_none_or(|accept| *accept != derive_accept_key(key.as_bytes())) {
        return Err(DialError::NotKeelward(status));
    }
    Ok(Socket::over(response.upgrade().await?, Role::Client).await)
}

/// A request that [`dial`] has sent.
pub struct Invitation {
    upgrade: OnUpgrade,
    accept: HeaderValue,
}

impl Invitation {
    /// Reads a request, or says why it opens no tunnel.
    pub fn take<B>(request: &mut Request<B>) -> Result<Self, &'static str> {
        let headers = request.headers();
        let is_websocket =
            headers.get(header::UPGRADE).is_some_and(|name| name.as_bytes().eq_ignore_ascii_case(b"websocket"));
        if !is_websocket {
            return Err(
                "this is no WebSocket upgrade; a load balancer must pass on the headers Upgrade and Connection",
            );
        }
        let key = headers.get(header::SEC_WEBSOCKET_KEY).ok_or("the upgrade has no Sec-WebSocket-Key")?;
        let offered = headers.get(header::SEC_WEBSOCKET_PROTOCOL).and_then(|offered| offered.to_str().ok());
        if !offered.unwrap_or_default().split(',').any(|protocol| protocol.trim() == SUBPROTOCOL) {
            return Err("the agent speaks no protocol that this server knows; upgrade the server first");
        }
        let accept = HeaderValue::try_from(derive_accept_key(key.as_bytes())).expect("base64 is fit for a header");
        Ok(Self { upgrade: hyper::upgrade::on(request), accept })
    }

    /// The answer that accepts it.
    pub fn acceptance<B: Default>(&self) -> Response<B> {
        let mut response = Response::new(B::default());
        *response.status_mut() = StatusCode::SWITCHING_PROTOCOLS;
        let headers = response.headers_mut();
        headers.insert(header::CONNECTION, HeaderValue::from_static("Upgrade"));
        headers.insert(header::UPGRADE, HeaderValue::from_static("websocket"));
        headers.insert(header::SEC_WEBSOCKET_ACCEPT, self.accept.clone());
        headers.insert(header::SEC_WEBSOCKET_PROTOCOL, HeaderValue::from_static(SUBPROTOCOL));
        response
    }

    /// The socket, once the [`Invitation::acceptance`] has been sent. There is none if the caller has gone by then.
    pub async fn socket(self) -> Option<Socket> {
        let upgraded = self.upgrade.await.ok()?;
        Some(Socket::over(TokioIo::new(upgraded), Role::Server).await)
    }
}
