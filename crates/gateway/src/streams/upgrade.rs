//! Handing an open stream to the client, as a body or as a connection that has switched protocols.

use std::pin::pin;

use http::{HeaderMap, Request, Response, StatusCode, header};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use keelward_authority::routing::ServingMode;
use keelward_fleet::Body;
use keelward_kubernetes::request::Attributes;
use tokio::io::copy_bidirectional_with_sizes;
use tokio_util::sync::CancellationToken;

use super::{guard::StreamGuard, guarded_body::guarded, websocket::Handshake};
use crate::request_body::RequestBody;

pub(super) const SPLICE_BUFFER: usize = 64 << 10;

/// A client's request to turn its connection into a stream.
pub(crate) enum Upgrade {
    /// The cluster is asked to upgrade too, and the gateway joins the two connections.
    Spliced(OnUpgrade),
    /// The gateway must read the events of a watch, so it sends them as WebSocket messages itself.
    Messages(Handshake),
}

impl Upgrade {
    /// The upgrade that a request gets, if any. Only one that is served as asked is spliced, because nothing in a
    /// spliced connection can be masked.
    pub fn asked_in(request: &mut Request<RequestBody>, attributes: &Attributes, mode: ServingMode) -> Option<Self> {
        let is_unread = matches!(mode, ServingMode::Plain | ServingMode::Administered);
        if is_unread && is_asked_in(request.headers()) {
            Some(Self::Spliced(hyper::upgrade::on(request)))
        } else if attributes.verb == "watch" {
            Handshake::take(request).map(Self::Messages)
        } else {
            None
        }
    }
}

/// Whether a request asks to switch protocols.
pub(crate) fn is_asked_in(headers: &HeaderMap) -> bool {
    headers.contains_key(header::UPGRADE)
}

/// Hands an open stream to the client, under its guard.
pub(crate) fn deliver(
    mut response: Response<Body>,
    upgrade: Option<Upgrade>,
    guard: StreamGuard,
    hangup: CancellationToken,
) -> Response<Body> {
    match upgrade {
        Some(Upgrade::Spliced(client)) if response.status() == StatusCode::SWITCHING_PROTOCOLS => {
            let cluster = hyper::upgrade::on(&mut response);
            tokio::spawn(splice(client, cluster, guard));
            response
        }
        Some(Upgrade::Messages(handshake)) => {
            // An upgraded connection leaves the task that served it, so it needs a token of its own.
            let hangup = CancellationToken::new();
            let watch = response.map(|events| guarded(events, guard, hangup.clone()));
            handshake.accept(watch, hangup)
        }
        Some(Upgrade::Spliced(_)) | None => response.map(|body| guarded(body, guard, hangup)),
    }
}

/// Joins two upgraded connections until they close or the guard ends the stream.
async fn splice(client: OnUpgrade, cluster: OnUpgrade, guard: StreamGuard) {
    let mut copying = pin!(copy_both_ways(client, cluster));
    let end = tokio::select! {
        biased;
        end = guard.wait_for_end() => end,
        () = &mut copying => return,
    };
    guard.close(&end);
}

/// It reads nothing of what it copies, so it serves SPDY and WebSocket alike.
async fn copy_both_ways(client: OnUpgrade, cluster: OnUpgrade) {
    let Ok((client, cluster)) = tokio::try_join!(client, cluster) else { return };
    let mut client = TokioIo::new(client);
    let mut cluster = TokioIo::new(cluster);
    // An error means that one side has gone, and then there is nobody to tell.
    let _ = copy_bidirectional_with_sizes(&mut client, &mut cluster, SPLICE_BUFFER, SPLICE_BUFFER).await;
}
