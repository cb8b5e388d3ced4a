//! The audit log: one keyed hash chain, shared by all replicas.
//!
//! Each record's MAC covers the one before it, and a signed row names both ends, so a changed, removed or
//! reordered record shows, at either end too. What cannot show from inside is a return to an earlier copy of the
//! whole database; a chain head kept elsewhere catches that.

mod chain;
mod query;
mod writer;

pub use chain::{Link, Verification};
use jiff::Timestamp;
pub use query::{Entry, Filter};
use serde::{Deserialize, Serialize};
pub use writer::Writer;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Allowed,
    #[default]
    Refused,
    /// A stream that Keelward cut because its right had ended.
    Ended,
}

impl Outcome {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Allowed => "allowed",
            Self::Refused => "refused",
            Self::Ended => "ended",
        }
    }
}

/// An empty field does not apply. No field may ever hold a token, a Secret's value or Helm values.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Record {
    pub time: Timestamp,
    /// Empty for a caller who could not be identified.
    pub principal: String,
    /// Who started the automation that is acting.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub acting_for: String,
    /// The GraphQL operation and field, or the Kubernetes verb and resource.
    pub operation: String,
    pub action: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub cluster: String,
    /// The platform type, or `kubernetes`.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub resource: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// An exec's command.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub command: Vec<String>,
    pub outcome: Outcome,
    /// The deciding binding.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub binding: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reason: String,
    pub policy_version: i64,
    /// Also the `auditID` in the cluster's own log.
    pub request_id: String,
    /// The ID of the token used.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub credential: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub client: String,
}

impl Record {
    /// The text columns that repeat the body. PostgreSQL's text cannot hold a NUL.
    fn columns(&self) -> [String; 4] {
        [&*self.principal, &self.cluster, &self.action, self.outcome.as_str()].map(|text| text.replace('\0', ""))
    }
}
