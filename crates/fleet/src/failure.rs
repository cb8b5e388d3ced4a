//! What can go wrong in a call to a cluster.

use std::time::Duration;

use itertools::Itertools;
use keelward_policy::Invalid;

/// Why a call to a cluster failed.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Failure {
    /// No answer came that could be read.
    #[error("the cluster is unreachable: {0}")]
    Unreachable(String),
    /// The cluster answered with an error.
    #[error("the cluster answered {code}: {message}")]
    Answered {
        /// The HTTP status.
        code: u16,
        /// The cluster's words.
        message: String,
    },
    /// The request could not be made.
    #[error(transparent)]
    Invalid(#[from] Invalid),
}

impl Failure {
    /// The failure of a call that was given up after this long.
    pub fn no_answer_in(limit: Duration) -> Self {
        Self::Unreachable(format!("no answer in {} seconds", limit.as_secs()))
    }

    /// Whether the cluster will not take a role or a binding as it was sent. Deleting needs no right to its rules, so a
    /// revocation can always be made that way.
    pub fn rules_out_replacing(&self) -> bool {
        matches!(self.code(), Some(403 | 404 | 422))
    }

    /// The HTTP status, if the cluster answered.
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
            // The library's own words for these two are the names of its variants.
            kube::Error::Service(error) => Self::Unreachable(causes(&*error)),
            kube::Error::HyperError(error) => Self::Unreachable(causes(&error)),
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

#[cfg(test)]
mod tests {
    use std::io;

    use super::*;

    #[test]
    fn a_failed_connection_is_told_by_its_cause() {
        let error = kube::Error::Service(Box::new(io::Error::other("connection refused")));
        assert_eq!(Failure::from(error).to_string(), "the cluster is unreachable: connection refused");
    }
}
