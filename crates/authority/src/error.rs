//! Why an operation did not happen. Every message here is fit to show the caller.

use keelward_policy::{Invalid, Problem};

#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Unauthenticated(String),
    #[error("{0}")]
    Refused(String),
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    BadInput(String),
    #[error("the policy has errors, and nothing was changed")]
    Policy(Vec<Problem>),
    #[error("too many failed attempts from this address; try again in a minute")]
    RateLimited,
    /// Keelward, or something behind it, is at fault.
    #[error("{0}")]
    Unavailable(String),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// The cause goes to the log. It may hold paths, addresses or SQL, so the caller does not see it.
    pub fn internal(cause: impl std::fmt::Display) -> Self {
        tracing::error!(%cause, "an operation failed");
        Self::Unavailable("Keelward failed; its log has the cause".into())
    }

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
            Self::RateLimited => "RATE_LIMITED",
            Self::Unavailable(_) => "UNAVAILABLE",
        }
    }

    pub fn http_status(&self) -> u16 {
        match self {
            Self::Unauthenticated(_) => 401,
            Self::Refused(_) => 403,
            Self::NotFound(_) => 404,
            Self::BadInput(_) | Self::Policy(_) => 400,
            Self::RateLimited => 429,
            Self::Unavailable(_) => 503,
        }
    }
}

impl From<keelward_store::Error> for Error {
    fn from(error: keelward_store::Error) -> Self {
        match error {
            keelward_store::Error::AuditUnavailable | keelward_store::Error::Unusable(_) => {
                Self::Unavailable(error.to_string())
            }
            other => Self::internal(other),
        }
    }
}

impl From<Invalid> for Error {
    fn from(invalid: Invalid) -> Self {
        Self::bad_input(invalid)
    }
}
