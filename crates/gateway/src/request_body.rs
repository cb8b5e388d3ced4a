//! A request's body, which is read to its end even when the request is refused.
//!
//! An HTTP/1 connection cannot go on past a body that nobody has read. Were it closed, a client that was still
//! sending would see a broken pipe in place of the refusal, and so might its next request.

use std::{
    pin::Pin,
    task::{Context, Poll},
    time::Duration,
};

use http_body::{Body, Frame, SizeHint};
use http_body_util::{BodyExt, Limited};
use hyper::body::{Bytes, Incoming};
use keelward_authority::{Error, Result};
use keelward_fleet::BoxError;
use tokio::time::timeout;

/// Over the largest request that an API server takes. Past either limit, the connection is closed after all.
const MOST_DISCARDED: usize = 4 << 20;
const DISCARD_TIMEOUT: Duration = Duration::from_secs(10);

const LARGEST_REVIEW: usize = 1 << 20;
const REVIEW_TIMEOUT: Duration = Duration::from_secs(10);
/// As long as an API server waits.
const OBJECT_TIMEOUT: Duration = Duration::from_secs(60);

/// A body that discards the rest of itself when it is dropped.
pub struct RequestBody {
    /// `None` once it has ended.
    unread: Option<Incoming>,
    /// The whole body, if the gateway has read it and put it back.
    held: Option<Bytes>,
}

impl From<Incoming> for RequestBody {
    fn from(body: Incoming) -> Self {
        Self { unread: Some(body), held: None }
    }
}

impl From<Bytes> for RequestBody {
    fn from(body: Bytes) -> Self {
        Self { unread: None, held: Some(body) }
    }
}

impl RequestBody {
    /// The same body, to be sent on to a cluster.
    pub(crate) fn into_upstream(self) -> keelward_fleet::Body {
        // Most requests have no body, and the empty one takes no allocation.
        if self.is_end_stream() {
            return keelward_fleet::Body::default();
        }
        self.map_err(BoxError::from).boxed_unsync()
    }

    /// Reads the whole body of a review, which is small.
    pub(crate) async fn read_review(self) -> Result<Bytes> {
        self.read(LARGEST_REVIEW, REVIEW_TIMEOUT).await
    }

    /// Reads a whole body that may have to be sent twice.
    pub(crate) async fn read_object(self) -> Result<Bytes> {
        self.read(MOST_DISCARDED, OBJECT_TIMEOUT).await
    }

    async fn read(self, limit: usize, longest: Duration) -> Result<Bytes> {
        match timeout(longest, Limited::new(self, limit).collect()).await {
            Ok(Ok(body)) => Ok(body.to_bytes()),
            Ok(Err(_)) | Err(_) => {
                Err(Error::BadInput(format!("the body is over {} MiB, or did not arrive", limit >> 20)))
            }
        }
    }
}

impl Body for RequestBody {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        let Some(body) = &mut self.unread else { return Poll::Ready(self.held.take().map(Frame::data).map(Ok)) };
        let frame = Pin::new(body).poll_frame(context);
        if matches!(frame, Poll::Ready(None)) {
            self.unread = None;
        }
        frame
    }

    fn is_end_stream(&self) -> bool {
        self.held.is_none() && self.unread.as_ref().is_none_or(Body::is_end_stream)
    }

    fn size_hint(&self) -> SizeHint {
        let held = self.held.as_ref().map_or(0, Bytes::len);
        self.unread.as_ref().map_or(SizeHint::with_exact(held as u64), Body::size_hint)
    }
}

impl Drop for RequestBody {
    fn drop(&mut self) {
        if let Some(body) = self.unread.take()
            && !body.is_end_stream()
        {
            let mut rest = Limited::new(body, MOST_DISCARDED);
            let discard = async move { while let Some(Ok(_)) = rest.frame().await {} };
            tokio::spawn(timeout(DISCARD_TIMEOUT, discard));
        }
    }
}
