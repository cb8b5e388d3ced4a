//! Sending what a permit holds to the gateway, and reading the answer.

use std::io;

use bytes::Bytes;
use futures::{Stream, TryStreamExt};
use http::{
    HeaderValue, StatusCode,
    header::{ACCEPT, CONTENT_TYPE, WARNING},
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Status;
use keelward_authority::{Error, Permit, Result, actions::Relayed};
use keelward_fleet::causes;
use keelward_kubernetes::masking::REDACT_HEADER;
use reqwest::{RequestBuilder, Response};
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
        self.send(permit).await?.json().await.map_err(broken)
    }

    /// Sends the permit's request with a body, and reads the answer as JSON. A fault on the way, or in the cluster, does
    /// not show that the change was not made.
    pub(crate) async fn submit<T: DeserializeOwned>(&self, permit: &Permit<Relayed>, content: Content) -> Result<T> {
        let request = self.request_for(permit).await?.header(CONTENT_TYPE, content.media_type).body(content.bytes);
        let is_dry_run = permit.url.contains("dryRun=");
        let may_have_happened = |error: Error| match error {
            Error::Unavailable(why) if !is_dry_run => Error::OutcomeUnknown(why),
            other => other,
        };
        let response = match request.send().await {
            Err(error) if error.is_connect() => return Err(broken(error)),
            sent => checked(sent).await.map_err(may_have_happened)?,
        };
        response.json().await.map_err(broken).map_err(may_have_happened)
    }

    /// Sends the permit's request with no body.
    pub(crate) async fn send(&self, permit: &Permit<Relayed>) -> Result<Response> {
        checked(self.request_for(permit).await?.send().await).await
    }

    /// The same, and asks for the answer in this media type.
    pub(crate) async fn send_accepting(&self, permit: &Permit<Relayed>, media_type: &str) -> Result<Response> {
        checked(self.request_for(permit).await?.header(ACCEPT, media_type).send().await).await
    }

    async fn request_for(&self, permit: &Permit<Relayed>) -> Result<RequestBuilder> {
        let control = self.control();
        let url = format!("https://{GATEWAY_SERVER_NAME}/k8s/{}{}", permit.cluster, permit.url);
        let token = control.identity().relay_token(permit).await?;
        let request = control.to_gateway.request(permit.method.clone(), url).bearer_auth(token);
        Ok(if permit.is_masked { request.header(REDACT_HEADER, "true") } else { request })
    }
}

/// Turns a Kubernetes `Status` into an error.
async fn checked(sent: reqwest::Result<Response>) -> Result<Response> {
    let response = sent.map_err(broken)?;
    if response.status().is_success() { Ok(response) } else { Err(error_in(response).await) }
}

/// A response's JSON, with the text of each warning that came with it.
pub(crate) async fn json_and_warnings<T: DeserializeOwned>(response: Response) -> Result<(T, Vec<String>)> {
    let warnings = response.headers().get_all(WARNING).iter().map(warning_text).collect();
    Ok((response.json().await.map_err(broken)?, warnings))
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
