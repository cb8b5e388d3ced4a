//! Bodies, and the gateway's own answers.

use std::io::{self, BufReader};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use http::{HeaderMap, HeaderValue, Request, Response, StatusCode, header};
use http_body::Frame;
use http_body_util::{BodyExt, Full, Limited, StreamBody, combinators::UnsyncBoxBody};
use keelward_authority::{Error, Result};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tokio::io::AsyncBufRead;
use tokio_util::{
    codec::{AnyDelimiterCodec, Decoder, FramedRead},
    io::{StreamReader, SyncIoBridge},
};

use crate::request_body::RequestBody;

pub(crate) type BoxError = Box<dyn std::error::Error + Send + Sync>;
pub type Body = UnsyncBoxBody<Bytes, BoxError>;

/// Well over the largest object that etcd stores.
pub(crate) const LARGEST_OBJECT: usize = 16 << 20;
const LARGEST_REVIEW: usize = 1 << 20;

pub(crate) fn full(bytes: impl Into<Bytes>) -> Body {
    Full::new(bytes.into()).map_err(Into::into).boxed_unsync()
}

pub(crate) fn json(status: StatusCode, value: &impl Serialize) -> Response<Body> {
    let mut response = Response::new(full(serde_json::to_vec(value).unwrap_or_default()));
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}

pub(crate) fn status_object(code: u16, reason: &str, message: &str) -> Value {
    json!({"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Failure", "message": message, "reason": reason, "code": code})
}

/// How to put an error to the client that sent these headers.
pub(crate) fn explainer(headers: &HeaderMap) -> fn(&Error) -> Response<Body> {
    let accept = headers.get(header::ACCEPT).and_then(|accept| accept.to_str().ok());
    // When it asks for discovery, kubectl shows a refusal's words only if they come as plain text.
    if accept.is_some_and(|accept| accept.contains("g=apidiscovery.k8s.io")) { text } else { status }
}

/// Adds a warning, which kubectl and Helm print.
pub(crate) fn warn(response: &mut Response<Body>, warning: &str) {
    if let Ok(value) = HeaderValue::try_from(format!("299 - {:?}", format!("keelward: {warning}"))) {
        response.headers_mut().append(header::WARNING, value);
    }
}

/// An error as the Kubernetes `Status` that every client can show.
fn status(error: &Error) -> Response<Body> {
    let reason = match error {
        Error::Unauthenticated(_) => "Unauthorized",
        Error::Refused(_) => "Forbidden",
        Error::NotFound(_) => "NotFound",
        Error::BadInput(_) | Error::Policy(_) => "BadRequest",
        Error::RateLimited => "TooManyRequests",
        Error::Unavailable(_) => "ServiceUnavailable",
    };
    let code = StatusCode::from_u16(error.http_status()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    json(code, &status_object(code.as_u16(), reason, &format!("keelward: {error}")))
}

fn text(error: &Error) -> Response<Body> {
    let mut response = status(error).map(|_| full(format!("keelward: {error}")));
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
    response
}

pub(crate) async fn small_body(request: Request<RequestBody>) -> Result<Bytes> {
    let body = tokio::time::timeout(
        std::time::Duration::from_secs(10),
        Limited::new(request.into_body(), LARGEST_REVIEW).collect(),
    )
    .await;
    body.ok()
        .and_then(|body| body.ok())
        .map(|body| body.to_bytes())
        .ok_or_else(|| Error::bad_input("the body is over 1 MiB, or did not arrive"))
}

fn reader(body: Body) -> impl AsyncBufRead + Unpin + Send {
    StreamReader::new(body.into_data_stream().map_err(io::Error::other))
}

/// Rewrites a body line by line. Every frame of the result is one whole line.
pub(crate) fn lines(body: Body, rewrite: impl Fn(&[u8]) -> Result<Vec<u8>> + Send + 'static) -> Body {
    let lines =
        FramedRead::new(reader(body), AnyDelimiterCodec::new_with_max_length(b"\n".into(), Vec::new(), LARGEST_OBJECT));
    let frames = lines.map(move |line| Ok(Frame::data([rewrite(&line?)?, b"\n".into()].concat().into())));
    StreamBody::new(frames).boxed_unsync()
}

/// Passes a body through a decoder, as it arrives.
pub(crate) fn decoded(body: Body, decoder: impl Decoder<Item = Bytes, Error = BoxError> + Send + 'static) -> Body {
    StreamBody::new(FramedRead::new(reader(body), decoder).map_ok(Frame::data)).boxed_unsync()
}

/// Holds in memory only what `T` keeps.
pub(crate) async fn parse_as_it_comes<T: DeserializeOwned + Send + 'static>(body: Body) -> Option<T> {
    let reader = BufReader::new(SyncIoBridge::new(reader(body)));
    tokio::task::spawn_blocking(|| serde_json::from_reader(reader).ok()).await.ok()?
}
