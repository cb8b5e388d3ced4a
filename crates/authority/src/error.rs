//! Why an operation did not happen. Every message here is fit to show the caller.

use std::time::Duration;

use keelward_kubernetes::masking::Unmaskable;
use keelward_policy::{Invalid, Problem};

/// Why an operation did not happen.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    /// It is not known who is calling, or their credential no longer counts.
    #[error("{0}")]
    Unauthenticated(String),
    /// The policy, or a rule outside it, says no.
    #[error("{0}")]
    Refused(String),
    /// What was named does not exist.
    #[error("{0}")]
    NotFound(String),
    /// Something that the caller sent makes no sense.
    #[error("{0}")]
    BadInput(String),
    /// A change would leave the policy with these errors.
    #[error("the policy has errors, and nothing was changed")]
    Policy(Vec<Problem>),
    /// What the caller meant to change is no longer as they last saw it.
    #[error("{0}")]
    Conflict(String),
    /// The caller, or their address, has asked too often.
    #[error("{why}")]
    RateLimited {
        /// Which limit they passed.
        why: String,
        /// When it is worth asking again.
        retry_after: Duration,
    },
    /// Keelward, or something behind it, is at fault.
    #[error("{0}")]
    Unavailable(String),
    /// A change was sent, and no answer came. It may still take effect.
    #[error("{0}; it is not known whether the change was made, and it may still take effect")]
    OutcomeUnknown(String),
}

/// The result of an operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// The cause goes to the log. It may hold paths, addresses or SQL, so the caller does not see it.
    pub fn internal(cause: impl std::fmt::Display) -> Self {
        tracing::error!(%cause, "an operation failed");
        Self::Unavailable("Keelward failed; its log has the cause".into())
    }

    /// The refusal of someone who has no right in a cluster. The words are the same whether or not it exists, so that
    /// strangers cannot list clusters.
    pub fn no_right_in(who: &str, cluster: &str) -> Self {
        Self::Refused(format!("{who} has no right in a cluster named {cluster:?}"))
    }

    /// The refusal of an address that has failed to authenticate too often.
    pub fn too_many_attempts() -> Self {
        let why = "too many failed attempts from this address; try again in a minute".into();
        Self::RateLimited { why, retry_after: Duration::from_secs(60) }
    }

    /// The seconds for a `Retry-After` header, if it should have one.
    pub fn retry_after(&self) -> Option<u64> {
        match self {
            Self::RateLimited { retry_after, .. } => Some(retry_after.as_secs()),
            _ => None,
        }
    }

    /// Changes the words of a refusal, and leaves any other error as it is.
    pub fn reworded(self, reword: impl FnOnce(String) -> String) -> Self {
        match self {
            Self::Refused(why) => Self::Refused(reword(why)),
            other => other,
        }
    }

    /// Something that the caller sent makes no sense.
    pub fn bad_input(why: impl std::fmt::Display) -> Self {
        Self::BadInput(why.to_string())
    }

    /// For `extensions.code` in GraphQL.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Unauthenticated(_) => "UNAUTHENTICATED",
            Self::Refused(_) => "FORBIDDEN",
            Self::NotFound(_) => "NOT_FOUND",
            Self::BadInput(_) => "BAD_INPUT",
            Self::Policy(_) => "INVALID_POLICY",
            Self::Conflict(_) => "CONFLICT",
            Self::RateLimited { .. } => "RATE_LIMITED",
            Self::Unavailable(_) => "UNAVAILABLE",
            Self::OutcomeUnknown(_) => "OUTCOME_UNKNOWN",
        }
    }

    /// The status of an HTTP answer.
    pub fn http_status(&self) -> u16 {
        match self {
            Self::Unauthenticated(_) => 401,
            Self::Refused(_) => 403,
            Self::NotFound(_) => 404,
            Self::BadInput(_) | Self::Policy(_) => 400,
            Self::Conflict(_) => 409,
            Self::RateLimited { .. } => 429,
            Self::Unavailable(_) => 503,
            Self::OutcomeUnknown(_) => 504,
        }
    }
}

impl From<Unmaskable> for Error {
    fn from(error: Unmaskable) -> Self {
        Self::Unavailable(error.to_string())
    }
}

impl From<Invalid> for Error {
    fn from(invalid: Invalid) -> Self {
        Self::bad_input(invalid)
    }
}
