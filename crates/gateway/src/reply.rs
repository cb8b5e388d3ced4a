//! The gateway's own answers, and the warnings that it adds to a cluster's.

use http::{HeaderMap, HeaderValue, Response, StatusCode, header};
use keelward_authority::Error;
use keelward_fleet::Body;
pub(crate) use keelward_fleet::answers::{failure, json, response};

/// How an error is put to a client.
#[derive(Debug, Clone, Copy)]
pub(crate) enum ErrorFormat {
    /// As the Kubernetes `Status` that every client can show.
    Status,
    /// As plain text. When it asks for discovery, kubectl shows a refusal's words only if they come this way.
    Text,
}

impl ErrorFormat {
    /// The format for the client that sent these headers.
    pub fn asked_in(headers: &HeaderMap) -> Self {
        let accept = headers.get(header::ACCEPT).and_then(|accept| accept.to_str().ok()).unwrap_or_default();
        if accept.contains("g=apidiscovery.k8s.io") { Self::Text } else { Self::Status }
    }

    /// The answer to a request that failed with this error.
    pub fn reply(self, error: &Error) -> Response<Body> {
        let code = StatusCode::from_u16(error.http_status()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let message = format!("keelward: {error}");
        let mut reply = match self {
            Self::Status => json(code, &failure(code, status_reason(error), message)),
            Self::Text => response(code, "text/plain; charset=utf-8", message.into_bytes()),
        };
        // In place of the words of a 503 to discovery, kubectl shows its own. It does show a warning.
        if matches!((self, error), (Self::Text, Error::Unavailable(_))) {
            warn(&mut reply, &error.to_string());
        }
        if let Some(seconds) = error.retry_after() {
            reply.headers_mut().insert(header::RETRY_AFTER, seconds.into());
        }
        reply
    }
}

/// What Kubernetes calls this sort of error.
fn status_reason(error: &Error) -> &'static str {
    match error {
        Error::Unauthenticated(_) => "Unauthorized",
        Error::Refused(_) => "Forbidden",
        Error::NotFound(_) => "NotFound",
        Error::BadInput(_) | Error::Policy(_) => "BadRequest",
        Error::Conflict(_) => "Conflict",
        Error::RateLimited { .. } => "TooManyRequests",
        Error::Unavailable(_) => "ServiceUnavailable",
        Error::OutcomeUnknown(_) => "Timeout",
    }
}

/// Adds a warning, which kubectl and Helm print.
pub(crate) fn warn(response: &mut Response<Body>, warning: &str) {
    let text = format!("keelward: {warning}");
    if let Ok(value) = HeaderValue::try_from(format!("299 - {text:?}")) {
        response.headers_mut().append(header::WARNING, value);
    }
}

/// Pages from a pod or a node must not act as Keelward's own origin.
pub(crate) fn sandbox(headers: &mut HeaderMap) {
    headers.remove(header::SET_COOKIE);
    headers.insert(header::CONTENT_SECURITY_POLICY, HeaderValue::from_static("sandbox"));
}
