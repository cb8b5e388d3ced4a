//! Using a connection. Whatever path is asked for, the request goes to the connection's URL or below it.

use std::time::Duration;

use http::{HeaderValue, Method, StatusCode};
use http_body_util::{BodyExt, Limited};
use keelward_authority::{Ask, Error, Operation, Permit, Result};
use keelward_fleet::causes;
use keelward_identity::credential_name;
use keelward_policy::{
    object::{ConnectionSpec, Credential, Key, Spec},
    syntax::{AutomationKind, PrincipalKind},
};
use percent_encoding::percent_decode_str;
use serde_json::Value;
use url::Url;

const TIMEOUT: Duration = Duration::from_secs(30);
const LARGEST_ANSWER: usize = 32 << 20;

pub struct Answer {
    pub status: StatusCode,
    /// JSON if it parses as that, and otherwise a string.
    pub body: Value,
}

fn spec_of(operation: &Operation, key: &Key) -> Result<ConnectionSpec> {
    match &super::find(&*operation.authority().state()?, key)?.spec {
        Spec::Connection(spec) => Ok((**spec).clone()),
        _ => Err(Error::internal("a Connection without its spec")),
    }
}

/// The connection with its credentials in clear.
async fn open(operation: &Operation, key: &Key, _: &Permit) -> Result<ConnectionSpec> {
    let (mut spec, store) = (spec_of(operation, key)?, operation.authority().store());
    for (field, credential) in Vec::from_iter(spec.credentials_mut()) {
        let row = credential_name(key, &field);
        // If the two disagree, the connection has just been edited, and this secret is for another address.
        let value = store
            .secret::<String>(&row)
            .await?
            .filter(|value| *credential == Credential::Sealed(store.fingerprint(&row, value)));
        *credential =
            Credential::Value(value.ok_or_else(|| Error::Unavailable(format!("{key} has just changed; try again")))?);
    }
    Ok(spec)
}

async fn permit_use(operation: &Operation, key: &Key) -> Result<Permit> {
    let state = operation.authority().state()?;
    operation.write(&state, Ask::item("connection:use", &state.item(key))).await
}

/// Masked, or for a plugin that may use it, with its credentials.
pub async fn look_up(operation: &Operation, key: &Key, reveal: bool) -> Result<ConnectionSpec> {
    let state = operation.authority().state()?;
    let (item, is_plugin) = (
        state.item(key),
        matches!(operation.principal()?.kind(), PrincipalKind::Automation { kind: AutomationKind::Plugin, .. }),
    );
    if !reveal {
        let action =
            if operation.allows(&state, Ask::item("connection:use", &item)) { "connection:use" } else { "read" };
        return operation.read(&state, Ask::item(action, &item)).and_then(|_| spec_of(operation, key));
    }
    if !is_plugin {
        return Err(operation.refuse(
            Ask::item("connection:use", &item),
            Error::Refused("a connection's credentials are shown only to a plugin".into()),
        ));
    }
    open(operation, key, &permit_use(operation, key).await?).await
}

fn clear(credential: &Credential) -> &str {
    if let Credential::Value(value) = credential { value } else { "" }
}

fn join(base: &str, path: &str) -> String {
    match path {
        "" => base.into(),
        _ if path.starts_with('?') => format!("{base}{path}"),
        _ => format!("{}/{}", base.trim_end_matches('/'), path.trim_start_matches('/')),
    }
}

fn address(spec: &ConnectionSpec, path: &str) -> Result<Url> {
    let mut segments = path
        .split('?')
        .take(1)
        .flat_map(|path| path.split('/'))
        .map(|segment| percent_decode_str(segment).decode_utf8_lossy());
    // Some servers decode before they resolve dots, so an escaped slash is no shelter for them.
    let climbs = segments.any(|segment| segment.split(['/', '\\', ';']).any(|part| matches!(part.trim(), "." | "..")));
    let url = join(&join(&spec.url, spec.secret_path.as_ref().map_or("", clear)), path).parse().ok();
    url.filter(|_| !climbs && !path.contains(char::is_control))
        .ok_or_else(|| Error::bad_input(format!("the path {path:?} would leave the connection's URL")))
}

/// Takes `connection:use`. A redirect is an answer like any other, and is not followed.
pub(super) async fn call(
    operation: &Operation,
    key: &Key,
    method: Method,
    path: &str,
    body: Option<Value>,
) -> Result<Answer> {
    let spec = open(operation, key, &permit_use(operation, key).await?).await?;
    // The URL may hold a secret.
    let failed = |error: reqwest::Error| Error::Unavailable(format!("{key} failed: {}", causes(&error.without_url())));
    let mut client = reqwest::Client::builder()
        .timeout(TIMEOUT)
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never());
    if let Some(pem) = &spec.ca_bundle {
        client = client.tls_certs_only(reqwest::Certificate::from_pem_bundle(pem.as_bytes()).map_err(failed)?);
    }
    let mut request = client.build().map_err(failed)?.request(method, address(&spec, path)?);
    for (name, value) in spec.headers.iter().flatten() {
        request = request.header(name.as_str(), clear(value));
    }
    request = match (&spec.bearer_token, &spec.username) {
        (Some(token), _) => request.bearer_auth(clear(token)),
        (None, Some(username)) => request.basic_auth(username, spec.password.as_ref().map(clear)),
        (None, None) => request,
    };
    request = match body {
        Some(Value::String(text)) => {
            request.header(http::header::CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8")).body(text)
        }
        Some(json) => request.json(&json),
        None => request,
    };
    let response = request.send().await.map_err(failed)?;
    let (status, body) =
        (response.status(), Limited::new(reqwest::Body::from(response), LARGEST_ANSWER).collect().await);
    let bytes = body
        .map_err(|_| {
            Error::Unavailable(format!("the answer of {key} broke off, or is over {} MiB", LARGEST_ANSWER >> 20))
        })?
        .to_bytes();
    let text = encoding_rs::UTF_8.decode(&bytes).0;
    Ok(Answer { status, body: serde_json::from_str(&text).unwrap_or_else(|_| text.into()) })
}

impl Answer {
    pub fn successful(self, key: &Key) -> Result<Self> {
        if self.status.is_success() {
            Ok(self)
        } else {
            Err(Error::Unavailable(format!("{key} answered {}", self.status)))
        }
    }
}
