//! Sending what a permit holds to the gateway, and reading the answer.

use std::io;

use bytes::Bytes;
use futures::{Stream, TryStreamExt};
use http::{
    HeaderValue, StatusCode,
    header::{CONTENT_TYPE, WARNING},
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Status;
use keelward_authority::{Error, Permit, Result, actions::Relayed};
use keelward_fleet::causes;
use keelward_kubernetes::masking::REDACT_HEADER;
use reqwest::Response;
use serde::{Serialize, de::DeserializeOwned};
use tokio_util::{
    codec::{AnyDelimiterCodec, FramedRead},
    io::StreamReader,
};

use super::session::Relay;
use crate::control::GATEWAY_SERVER_NAME;

const LONGEST_LINE: usize = 4 << 20;

/// The body of a request.
pub(crate) struct Content {
    media_type: &'static str,
    bytes: Vec<u8>,
}

impl Content {
    pub fn json(object: &impl Serialize) -> Result<Self> {
        Self::new("application/json", object)
    }

    pub fn merge_patch(patch: &impl Serialize) -> Result<Self> {
        Self::new("application/merge-patch+json", patch)
    }

    pub fn apply_patch(object: &impl Serialize) -> Result<Self> {
        Self::new("application/apply-patch+yaml", object)
    }

    fn new(media_type: &'static str, value: &impl Serialize) -> Result<Self> {
        Ok(Self { media_type, bytes: serde_json::to_vec(value).map_err(Error::internal)? })
    }
}

impl Relay {
    /// Sends the permit's request with no body, and reads the answer as JSON.
    pub async fn fetch<T: DeserializeOwned>(&self, permit: &Permit<Relayed>) -> Result<T> {
        self.send(permit, None).await?.json().await.map_err(broken)
    }

    /// The same, with the text of each warning that came with the answer.
    pub(crate) async fn fetch_with_warnings<T: DeserializeOwned>(
        &self,
        permit: &Permit<Relayed>,
    ) -> Result<(T, Vec<String>)> {
        let response = self.send(permit, None).await?;
        let warnings = response.headers().get_all(WARNING).iter().map(warning_text).collect();
        Ok((response.json().await.map_err(broken)?, warnings))
    }

    /// Sends the permit's request with a body, and reads the answer as JSON.
    pub(crate) async fn submit<T: DeserializeOwned>(&self, permit: &Permit<Relayed>, content: Content) -> Result<T> {
        self.send(permit, Some(content)).await?.json().await.map_err(broken)
    }

    /// Sends the permit's request, and turns a Kubernetes `Status` into an error.
    pub(crate) async fn send(&self, permit: &Permit<Relayed>, content: Option<Content>) -> Result<Response> {
        let control = self.control();
        let url = format!("https://{GATEWAY_SERVER_NAME}/k8s/{}{}", permit.cluster, permit.url);
        let token = control.identity().relay_token(permit).await?;
        let mut request = control.to_gateway.request(permit.method.clone(), url).bearer_auth(token);
        if permit.is_masked {
            request = request.header(REDACT_HEADER, "true");
        }
        if let Some(Content { media_type, bytes }) = content {
            request = request.header(CONTENT_TYPE, media_type).body(bytes);
        }
        let response = request.send().await.map_err(broken)?;
        if response.status().is_success() { Ok(response) } else { Err(error_in(response).await) }
    }
}

/// A response's lines. Nothing is read ahead of the reader, so a slow one slows the cluster and costs us nothing.
pub(crate) fn lines(response: Response) -> impl Stream<Item = io::Result<Bytes>> {
    let reader = StreamReader::new(response.bytes_stream().map_err(io::Error::other));
    let codec = AnyDelimiterCodec::new_with_max_length(b"\n".into(), Vec::new(), LONGEST_LINE);
    FramedRead::new(reader, codec).map_err(io::Error::other)
}

/// Kubernetes writes a warning as `299 - "text"`. One in any other form is passed on whole.
fn warning_text(header: &HeaderValue) -> String {
    let header = String::from_utf8_lossy(header.as_bytes());
    let quoted = header.strip_prefix("299 - ").unwrap_or(&header);
    match serde_json::from_str::<String>(quoted) {
        Ok(text) => text.trim_start_matches("keelward: ").into(),
        Err(_) => header.into_owned(),
    }
}

async fn error_in(response: Response) -> Error {
    let code = response.status();
    let message = match response.json().await {
        Ok(Status { message: Some(message), .. }) => message,
        _ => format!("the cluster answered {code}"),
    };
    match code {
        StatusCode::UNAUTHORIZED => Error::Unauthenticated(message),
        StatusCode::FORBIDDEN => Error::Refused(message),
        StatusCode::NOT_FOUND => Error::NotFound(message),
        _ if code.is_client_error() => Error::BadInput(message),
        _ => Error::Unavailable(message),
    }
}

fn broken(error: reqwest::Error) -> Error {
    tracing::warn!(cause = causes(&error.without_url()), "a request to the gateway failed");
    Error::Unavailable("the gateway cannot be reached, or broke off".into())
}
