//! What is on record about a cluster's agents. These are stored formats, and they hold only digests of secrets.

use aws_lc_rs::digest::{SHA256, digest};
use jiff::{SignedDuration, Timestamp};
use keelward_policy::syntax::Principal;
use serde::{Deserialize, Serialize};

/// What stands in the database for a random secret. It cannot be used in the secret's place.
pub fn digest_of(secret: &str) -> String {
    hex::encode(digest(&SHA256, secret.as_bytes()))
}

/// Says that a cluster is reached through its agents, and that the server has no token for it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Agent {
    /// There is none until the first has enrolled.
    pub key: Option<AgentKey>,
}

/// The key that all the agents of one cluster share.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AgentKey {
    /// Its [digest](digest_of).
    pub digest: String,
    /// When the server took it.
    pub issued_at: Timestamp,
    /// The cluster record's `credentials_at` that it answers. If that is later, it has been rotated.
    pub generation: Timestamp,
}

impl AgentKey {
    const LIFE: SignedDuration = SignedDuration::from_hours(30 * 24);

    /// When it should be replaced, which is at half of its life.
    pub fn renew_at(&self) -> Timestamp {
        self.issued_at + Self::LIFE / 2
    }

    /// When it stops counting.
    pub fn expires_at(&self) -> Timestamp {
        self.issued_at + Self::LIFE
    }

    /// Whether it is one of these secrets.
    pub fn is_among(&self, keys: &[String]) -> bool {
        keys.iter().any(|key| digest_of(key) == self.digest)
    }
}

/// A token that has been handed out, and with which one agent can register a key.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PendingEnrolment {
    /// Its [digest](digest_of).
    pub digest: String,
    /// When it stops counting, if it has not been used by then.
    pub expires_at: Timestamp,
    /// Who was given it. Like their other tokens, it does not count while they are locked.
    pub holder: Principal,
    /// Their cutoff at that time. Any later one ends it.
    pub generation: Timestamp,
}

impl PendingEnrolment {
    /// Long enough for a pull request to be reviewed.
    pub const LIFE: SignedDuration = SignedDuration::from_hours(24);
}
