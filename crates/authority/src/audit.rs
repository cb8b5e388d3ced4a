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
    /// A stream that Keelward cut, as when its right has ended.
    Ended,
    /// A stream that its client or its cluster closed.
    Closed,
}

impl Outcome {
    /// The word for it in the log.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Allowed => "allowed",
            Self::Refused => "refused",
            Self::Ended => "ended",
            Self::Closed => "closed",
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
    /// The container of a shell or a log, or the one that `kubectl debug` adds.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub container: String,
    /// The image of a container that is added.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub image: String,
    /// The command of an exec, or of a container that is added.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub command: Vec<String>,
    /// How it went.
    pub outcome: Outcome,
    /// The deciding binding.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub binding: String,
    /// The ID of the just-in-time request whose grant decided, or that the record is about.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub access_request: String,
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
    /// What that token is for, if it is a narrowed one.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub credential_description: String,
    /// The address that the request came from.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub client: String,
    /// Set if it stands for this many refusals that were the same. Its time, request ID and revision are the last's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count: Option<u64>,
    /// At the end of a stream, for how many milliseconds it was open.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration_ms: Option<u64>,
    /// At the end of an exec, the exit status of its command, if the cluster gave one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_status: Option<i32>,
    /// The ID of the recording that it is about.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub recording: String,
    /// At the end of a recorded shell, the digest of all that its recording holds.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub recording_digest: String,
}

/// The container that a request is about. A part that is empty is not known.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Container {
    /// Its name in its pod.
    pub name: String,
    /// Its image, if the request adds it.
    pub image: String,
    /// What the request runs in it.
    pub command: Vec<String>,
}

impl Record {
    /// Names a container. Anyone can have a refusal recorded, so that keeps less of a command.
    pub(crate) fn set_container(&mut self, container: &Container) {
        let longest = if self.outcome == Outcome::Refused { LONGEST_TEXT } else { LONGEST_COMMAND };
        self.container = clip(&container.name);
        self.image = clip(&container.image);
        self.command = clip_command(&container.command, longest);
    }
}

/// Whether a record with the action `recorded` shows a use of an action of the catalogue. Some reads have a name of their
/// own, though a right to do more allows them.
pub fn is_use_of(recorded: &str, action: &str) -> bool {
    match recorded {
        "lock/list" => matches!(action, "platform/lock/write" | "platform/access/review"),
        "token/list" => action == "platform/token/issue",
        "connection/read" => action == "platform/connection/use",
        "recording/list" | "recording/search" => action == "platform/recording/read",
        _ => recorded == action,
    }
}

const LONGEST_TEXT: usize = 1024;
const LONGEST_COMMAND: usize = 64 << 10;
/// Follows what is kept of a command that is too long.
const CUT_MARK: &str = "[cut]";

/// Whether a field of a record may have lost its end.
pub fn may_be_clipped(text: &str) -> bool {
    text.len() + char::MAX.len_utf8() > LONGEST_TEXT
}

/// Callers choose most of what a record says, and must not be able to fill the disk with one.
pub(crate) fn clip(text: &str) -> String {
    text[..text.floor_char_boundary(LONGEST_TEXT)].into()
}

fn clip_command(command: &[String], mut room: usize) -> Vec<String> {
    let mut kept = Vec::new();
    for word in command {
        if word.len() >= room {
            kept.push(format!("{}{CUT_MARK}", &word[..word.floor_char_boundary(room)]));
            break;
        }
        room -= word.len() + 1;
        kept.push(word.clone());
    }
    kept
}
