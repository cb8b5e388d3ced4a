//! The errors that a server reports.

use keelward_policy::Problem;
use serde::Deserialize;
use serde_json::Value;

/// An error that the server reported, as opposed to a failure to reach it.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct ApiError {
    /// The kind of error: GraphQL's, such as `FORBIDDEN`, or OAuth's, such as `invalid_grant`.
    pub code: String,
    /// What to tell the user.
    pub message: String,
    /// What is wrong with the policy objects that were sent, if that is the cause.
    pub problems: Vec<Problem>,
}

#[derive(Deserialize)]
struct GraphqlFailure {
    errors: Vec<GraphqlError>,
}

#[derive(Deserialize)]
struct GraphqlError {
    message: Option<String>,
    extensions: Option<GraphqlExtensions>,
}

#[derive(Deserialize)]
struct GraphqlExtensions {
    code: Option<String>,
    /// Parsed on its own, so that problems which this version cannot read do not hide the message.
    problems: Option<Value>,
}

#[derive(Deserialize)]
struct OauthFailure {
    error: String,
    error_description: Option<String>,
}

impl ApiError {
    /// A refusal that did not arrive as an error of the API, such as an expired login or a 403 from the gateway.
    pub fn unauthenticated(message: impl Into<String>) -> Self {
        Self { code: "UNAUTHENTICATED".into(), message: message.into(), problems: Vec::new() }
    }

    /// Whether the server said no to the caller. The command then exits with 1, where other errors give 2.
    pub fn is_refusal(&self) -> bool {
        matches!(self.code.as_str(), "FORBIDDEN" | "UNAUTHENTICATED" | "invalid_grant")
    }

    /// Whether the same request may succeed later.
    pub fn may_pass(&self) -> bool {
        matches!(self.code.as_str(), "UNAVAILABLE" | "RATE_LIMITED" | "temporarily_unavailable")
    }

    /// The error in a response's body, if it has one in GraphQL's shape or in OAuth's.
    pub(super) fn in_body(body: &Value) -> Option<Self> {
        if !body.is_object() {
            return None;
        }
        Self::in_graphql_body(body).or_else(|| Self::in_oauth_body(body))
    }

    fn in_graphql_body(body: &Value) -> Option<Self> {
        let failure = GraphqlFailure::deserialize(body).ok()?;
        let first = failure.errors.into_iter().next()?;
        let extensions = first.extensions?;

        let code = extensions.code?;
        let message = first.message.unwrap_or_else(|| code.clone());
        let problems: Vec<Problem> = match extensions.problems {
            Some(problems) => serde_json::from_value(problems).unwrap_or_default(),
            None => Vec::new(),
        };
        Some(Self { code, message, problems })
    }

    fn in_oauth_body(body: &Value) -> Option<Self> {
        let failure = OauthFailure::deserialize(body).ok()?;
        let message = failure.error_description.unwrap_or_else(|| failure.error.clone());
        Some(Self { code: failure.error, message, problems: Vec::new() })
    }
}
