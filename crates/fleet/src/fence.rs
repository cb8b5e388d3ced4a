//! Keeps a write from landing after its replica has lost the cluster.
//!
//! A process can be stopped between any check and the write that follows it, so no check of its own is enough. The
//! cluster has to refuse a late write, and it can be made to:
//!
//! 1. The head of the request goes first, with `Expect: 100-continue` and a `timeout`.
//! 2. The API server asks for the body. By then its own clock is running on that timeout.
//! 3. The body is let go only if the tenure outlasts the whole timeout.
//!
//! Stopped before the third step, the process finds its tenure gone when it wakes. Stopped after it, the process sends
//! a body that the API server has given up on. An agent asks for the body only once the API server has.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use bytes::Bytes;
use futures::stream;
use http::{HeaderValue, Request, Response, StatusCode, header, request::Parts};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Frame;
use keelward_authority::Tenure;
use tokio::sync::Notify;

use crate::{
    body::{Body, BoxError},
    way::Way,
};

/// How long the API server may take over a write.
const WRITE_TIMEOUT: Duration = Duration::from_secs(5);
/// What etcd was sent just before the timeout may be stored just after it.
const STORAGE_MARGIN: Duration = Duration::from_millis(500);

/// Sends a write that lands within the tenure, or not at all. It must have a body.
pub(crate) async fn send_within(
    tenure: Arc<Tenure>,
    way: &Way,
    mut head: Parts,
    body: Bytes,
) -> Result<Response<Body>, BoxError> {
    let separator = if head.uri.query().is_some() { '&' } else { '?' };
    head.uri = format!("{}{separator}timeout={}s", head.uri, WRITE_TIMEOUT.as_secs()).parse()?;
    head.headers.insert(header::EXPECT, HeaderValue::from_static("100-continue"));
    head.headers.insert(header::CONTENT_LENGTH, body.len().into());

    let gate = Arc::new(Gate { tenure, invitation: Notify::new(), has_let_go: AtomicBool::new(false) });
    let held_body = StreamBody::new(stream::once(gate.clone().hold(body))).boxed_unsync();
    let mut request = Request::from_parts(head, held_body);
    let invited = gate.clone();
    hyper::ext::on_informational(&mut request, move |answer| {
        if answer.status() == StatusCode::CONTINUE {
            invited.invitation.notify_one();
        }
    });

    let response = way.send(request).await?;
    // After a server's error, such as its timeout, the write may still be on its way to etcd.
    if gate.has_let_go.load(Ordering::Acquire) && !response.status().is_server_error() {
        gate.tenure.end_write();
    }
    Ok(response)
}

struct Gate {
    tenure: Arc<Tenure>,
    /// Signals that the API server has asked for the body.
    invitation: Notify,
    has_let_go: AtomicBool,
}

impl Gate {
    async fn hold(self: Arc<Self>, body: Bytes) -> Result<Frame<Bytes>, BoxError> {
        let not_asked =
            "the API server did not ask for the body; a proxy before it must pass on `Expect: 100-continue`";
        tokio::time::timeout(2 * WRITE_TIMEOUT, self.invitation.notified()).await.map_err(|_| not_asked)?;
        if !self.tenure.begin_write(WRITE_TIMEOUT + STORAGE_MARGIN) {
            return Err("this replica's lease on the cluster may end before the write would".into());
        }
        self.has_let_go.store(true, Ordering::Release);
        Ok(Frame::data(body))
    }
}
