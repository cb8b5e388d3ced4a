//! A watch over WebSocket whose events the gateway has to read.
//!
//! Other upgrades are passed to the cluster and spliced. These cannot be, so the cluster is asked for an ordinary
//! watch, and the gateway speaks WebSocket to the client itself, with one event in each message.

use futures::{SinkExt, StreamExt};
use http::{HeaderValue, Request, Response, StatusCode, header};
use http_body_util::BodyExt;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use keelward_fleet::{Body, BoxError, full_body, offered_protocols};
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{
        Message,
        handshake::derive_accept_key,
        protocol::{Role, WebSocketConfig},
    },
};
use tokio_util::sync::CancellationToken;

use crate::request_body::RequestBody;

/// A watch's client has nothing to send but pings and a close.
const LARGEST_CLIENT_MESSAGE: usize = 4096;

/// A client's request to switch to WebSocket.
pub(crate) struct Handshake {
    upgrade: OnUpgrade,
    accept: HeaderValue,
    protocol: Option<HeaderValue>,
}

impl Handshake {
    /// `None` if the request does not ask for WebSocket.
    pub fn take(request: &mut Request<RequestBody>) -> Option<Self> {
        let headers = request.headers();
        if !headers.get(header::UPGRADE)?.as_bytes().eq_ignore_ascii_case(b"websocket") {
            return None;
        }
        let key = headers.get(header::SEC_WEBSOCKET_KEY)?;
        let accept = HeaderValue::try_from(derive_accept_key(key.as_bytes())).ok()?;
        let protocol = offered_protocols(headers).next().and_then(|protocol| protocol.try_into().ok());
        Some(Self { upgrade: hyper::upgrade::on(request), accept, protocol })
    }

    /// Accepts, and sends the watch on. Each frame of its body must be one event. Cancelling `hangup` drops the
    /// connection, whether or not the client is reading.
    pub fn accept(self, watch: Response<Body>, hangup: CancellationToken) -> Response<Body> {
        let (mut parts, events) = watch.into_parts();
        parts.status = StatusCode::SWITCHING_PROTOCOLS;
        parts.headers.remove(header::CONTENT_TYPE);
        parts.headers.insert(header::CONNECTION, HeaderValue::from_static("Upgrade"));
        parts.headers.insert(header::UPGRADE, HeaderValue::from_static("websocket"));
        parts.headers.insert(header::SEC_WEBSOCKET_ACCEPT, self.accept);
        if let Some(protocol) = self.protocol {
            parts.headers.insert(header::SEC_WEBSOCKET_PROTOCOL, protocol);
        }
        tokio::spawn(hangup.run_until_cancelled_owned(send_events(self.upgrade, events)));
        Response::from_parts(parts, full_body(""))
    }
}

/// After an error the connection is dropped with no close frame, so the client knows that the watch broke off.
async fn send_events(upgrade: OnUpgrade, events: Body) -> Result<(), BoxError> {
    let config = WebSocketConfig::default()
        .read_buffer_size(LARGEST_CLIENT_MESSAGE)
        .max_frame_size(Some(LARGEST_CLIENT_MESSAGE))
        .max_message_size(Some(LARGEST_CLIENT_MESSAGE));
    let mut socket = WebSocketStream::from_raw_socket(TokioIo::new(upgrade.await?), Role::Server, Some(config)).await;
    let mut events = events.into_data_stream();
    loop {
        tokio::select! {
            event = events.next() => match event {
                Some(event) => socket.send(Message::Text(event?.try_into()?)).await?,
                None => return Ok(socket.close(None).await?),
            },
            // Reading is what answers a ping, or a close.
            message = socket.next() => if message.transpose()?.is_none() {
                return Ok(());
            },
        }
    }
}
