//! The answers that the gateway and an agent give in a cluster's place.

use http::{HeaderValue, Response, StatusCode, header};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Status;
use serde::Serialize;

use crate::body::{Body, full_body};

/// The `Status` of a request that failed.
pub fn failure(code: StatusCode, reason: &str, message: String) -> Status {
    Status {
        status: Some("Failure".into()),
        code: Some(code.as_u16().into()),
        reason: Some(reason.into()),
        message: Some(message),
        ..Status::default()
    }
}

/// An answer whose body is this value, as JSON.
pub fn json(code: StatusCode, value: &impl Serialize) -> Response<Body> {
    response(code, "application/json", serde_json::to_vec(value).unwrap_or_default())
}

/// An answer with this body.
pub fn response(code: StatusCode, content_type: &'static str, body: Vec<u8>) -> Response<Body> {
    let mut response = Response::new(full_body(body));
    *response.status_mut() = code;
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}
