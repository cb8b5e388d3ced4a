//! An error as an HTTP response.

use axum::{
    Json,
    response::{IntoResponse, Response},
};
use http::{HeaderMap, StatusCode, header};
use keelward_authority::Error;
use serde_json::json;

/// An error that is sent in GraphQL's shape, so that clients read all errors in one way.
pub(super) struct Failure(Error);

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let Self(error) = self;
        let body = json!({"errors": [{"message": error.to_string(), "extensions": {"code": error.code()}}]});
        (status_of(&error), retry_after(&error), Json(body)).into_response()
    }
}

pub(super) fn status_of(error: &Error) -> StatusCode {
    StatusCode::from_u16(error.http_status()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
}

/// The `Retry-After` header of an error that has one.
pub(super) fn retry_after(error: &Error) -> HeaderMap {
    error.retry_after().map(|seconds| (header::RETRY_AFTER, seconds.into())).into_iter().collect()
}
