//! Calling a cluster, and what can go wrong.

use std::time::Duration;

use http::{Method, Request, header::CONTENT_TYPE};
use itertools::Itertools;
use keelward_policy::Invalid;
use serde_json::Value;

const TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Failure {
    #[error("the cluster is unreachable: {0}")]
    Unreachable(String),
    #[error("the cluster answered {code}: {message}")]
    Answered { code: u16, message: String },
    #[error(transparent)]
    Invalid(#[from] Invalid),
}

impl Failure {
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Answered { code, .. } => Some(*code),
            _ => None,
        }
    }
}

/// An error and its causes, on one line.
pub fn causes(error: &dyn std::error::Error) -> String {
    let texts = std::iter::successors(Some(error), |error| error.source()).map(ToString::to_string);
    texts.coalesce(|outer, inner| if outer.contains(&inner) { Ok(outer) } else { Err((outer, inner)) }).join(": ")
}

impl From<kube::Error> for Failure {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self::Answered { code: status.code, message: status.message },
            kube::Error::Auth(error) => {
                Invalid::new(format!("the kubeconfig's credentials failed: {}", causes(&error))).into()
            }
            other => Self::Unreachable(causes(&other)),
        }
    }
}

impl From<kube::runtime::watcher::Error> for Failure {
    fn from(error: kube::runtime::watcher::Error) -> Self {
        use kube::runtime::watcher::Error::*;
        match error {
            InitialListFailed(error) | WatchStartFailed(error) | WatchFailed(error) => error.into(),
            WatchError(status) => kube::Error::Api(status).into(),
            other => Self::Unreachable(other.to_string()),
        }
    }
}

impl From<Failure> for keelward_authority::Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Invalid(invalid) => invalid.into(),
            other => Self::Unavailable(other.to_string()),
        }
    }
}

/// One request with a JSON body, or with `Value::Null` none. A PATCH is a server-side apply.
pub async fn call(client: &kube::Client, method: Method, path: &str, body: &Value) -> Result<Value, Failure> {
    let content_type = if method == Method::PATCH { "application/apply-patch+yaml" } else { "application/json" };
    let body = if body.is_null() { Vec::new() } else { body.to_string().into_bytes() };
    let request = Request::builder().method(method).uri(path).header(CONTENT_TYPE, content_type).body(body);
    let answer =
        tokio::time::timeout(TIMEOUT, client.request(request.map_err(|error| Invalid::new(error.to_string()))?)).await;
    Ok(answer.map_err(|_| Failure::Unreachable(format!("no answer in {} seconds", TIMEOUT.as_secs())))??)
}
