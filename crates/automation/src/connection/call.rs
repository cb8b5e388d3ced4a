//! Sending a request through a connection.

use std::time::Duration;

use http::{HeaderValue, Method, StatusCode, header::CONTENT_TYPE};
use http_body_util::{BodyExt, Limited};
use keelward_authority::{Error, Operation, Permit, Result, actions::UseConnection};
use keelward_fleet::causes;
use keelward_policy::object::{ConnectionSpec, Credential, Key};
use reqwest::{Certificate, Client, RequestBuilder, Response};
use serde_json::Value;

use super::{address::address, credentials::open};
use crate::automation::Automation;

const TIMEOUT: Duration = Duration::from_secs(30);
const LARGEST_ANSWER: usize = 32 << 20;

/// A successful answer.
pub(crate) struct Answer {
    pub status: StatusCode,
    /// JSON if it parses as that, and otherwise a string.
    pub body: Value,
}

/// Sends one request, which takes `connection:use`. A body that is a string is sent as plain text.
///
/// Any answer but a 2xx is [`Error::Unavailable`]. That goes for a redirect too, which is not followed.
pub(crate) async fn call(
    automation: &Automation,
    operation: &Operation,
    key: &Key,
    method: Method,
    path: &str,
    body: Option<Value>,
) -> Result<Answer> {
    let permit = UseConnection::permit(operation, &operation.state()?, key).await?;
    send(automation, &permit, method, path, body).await
}

/// As [`call`], through the permit's connection.
pub(crate) async fn send(
    automation: &Automation,
    permit: &Permit<UseConnection>,
    method: Method,
    path: &str,
    body: Option<Value>,
) -> Result<Answer> {
    let key = &permit.connection;
    let spec = open(automation, permit).await?;
    // The URL may hold a secret.
    let failed = |error: reqwest::Error| Error::Unavailable(format!("{key} failed: {}", causes(&error.without_url())));

    let client = client_for(&spec).map_err(failed)?;
    let secret_path = spec.secret_path.as_ref().map(value_of).unwrap_or_default();
    let mut request = with_credentials(client.request(method, address(&spec.url, secret_path, path)?), &spec);
    request = match body {
        Some(Value::String(text)) => {
            request.header(CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8")).body(text)
        }
        Some(json) => request.json(&json),
        None => request,
    };

    let response = request.send().await.map_err(failed)?;
    let status = response.status();
    let body = read_body(response, key).await?;
    if !status.is_success() {
        return Err(Error::Unavailable(format!("{key} answered {status}")));
    }
    Ok(Answer { status, body })
}

/// A redirect would take the credentials elsewhere, and a retry could do a step twice.
fn client_for(spec: &ConnectionSpec) -> reqwest::Result<Client> {
    let mut builder =
        Client::builder().timeout(TIMEOUT).redirect(reqwest::redirect::Policy::none()).retry(reqwest::retry::never());
    if let Some(pem) = &spec.ca_bundle {
        builder = builder.tls_certs_only(Certificate::from_pem_bundle(pem.as_bytes())?);
    }
    builder.build()
}

fn with_credentials(mut request: RequestBuilder, spec: &ConnectionSpec) -> RequestBuilder {
    for (name, value) in spec.headers.iter().flatten() {
        request = request.header(name.as_str(), value_of(value));
    }
    if let Some(token) = &spec.bearer_token {
        return request.bearer_auth(value_of(token));
    }
    if let Some(username) = &spec.username {
        return request.basic_auth(username, spec.password.as_ref().map(value_of));
    }
    request
}

/// Every credential of an opened connection is a value.
fn value_of(credential: &Credential) -> &str {
    match credential {
        Credential::Value(value) => value,
        _ => "",
    }
}

async fn read_body(response: Response, key: &Key) -> Result<Value> {
    let Ok(body) = Limited::new(reqwest::Body::from(response), LARGEST_ANSWER).collect().await else {
        let why = format!("the answer of {key} broke off, or is over {} MiB", LARGEST_ANSWER >> 20);
        return Err(Error::Unavailable(why));
    };
    let bytes = body.to_bytes();
    // This also takes off a byte order mark, which a JSON parser refuses.
    let (text, _encoding, _had_errors) = encoding_rs::UTF_8.decode(&bytes);
    match serde_json::from_str(&text) {
        Ok(json) => Ok(json),
        Err(_) => Ok(Value::String(text.into_owned())),
    }
}
