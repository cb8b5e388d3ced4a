//! What the audit log says of one decision, and where such records go.

use async_trait::async_trait;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Result;

/// Takes audit records to where they are kept.
#[async_trait]
pub trait AuditSink: Send + Sync {
    /// Keeps the record soon. It fails when too many are waiting.
    fn queue(&self, record: Record) -> Result<()>;

    /// Returns once the record is durable.
    async fn write(&self, record: Record) -> Result<()>;
}

/// How a decision went.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    /// It went ahead.
    Allowed,
    /// It did not.
    #[default]
    Refused,
    /// A stream that Keelward cut because its right had ended.
    Ended,
}

impl Outcome {
    /// The word for it in the log.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Allowed => "allowed",
            Self::Refused => "refused",
            Self::Ended => "ended",
        }
    }
}

/// An empty field does not apply. No field may ever hold a token, a Secret's value or Helm values.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Record {
    /// When it was decided.
    pub time: Timestamp,
    /// Empty for a caller who could not be identified.
    pub principal: String,
    /// Who started the automation that is acting.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub acting_for: String,
    /// The GraphQL operation and field, or the Kubernetes verb and resource.
    pub operation: String,
    /// The action of the catalogue, or the name of a rule outside it, such as `token/create`.
    pub action: String,
    /// The cluster that it concerned.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub cluster: String,
    /// The platform type, or `kubernetes`.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub resource: String,
    /// The namespace of the object.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    /// The name of the object.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// An exec's command.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub command: Vec<String>,
    /// How it went.
    pub outcome: Outcome,
    /// The deciding binding.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub binding: String,
    /// Why it was refused or ended, or a note on what was allowed.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// The revision that decided.
    pub policy_version: i64,
    /// Also the `auditID` in the cluster's own log.
    pub request_id: String,
    /// The ID of the token used.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub credential: String,
    /// The address that the request came from.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub client: String,
    /// Set if it stands for this many refusals that were the same. Its time, request ID and revision are the last's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count: Option<u64>,
}

const LONGEST_TEXT: usize = 1024;

/// Whether a field of a record may have lost its end.
pub fn may_be_clipped(text: &str) -> bool {
    text.len() + char::MAX.len_utf8() > LONGEST_TEXT
}

/// Callers choose most of what a record says, and must not be able to fill the disk with one.
pub(crate) fn clip(text: &str) -> String {
    text[..text.floor_char_boundary(LONGEST_TEXT)].into()
}
