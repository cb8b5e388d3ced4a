//! What an agent and the server must agree on.
//!
//! Agents are upgraded after the server, so all of this is a stored format: a field may be added with a default, and
//! none may go.

use std::fmt;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use serde::{Deserialize, Serialize};

/// An agent dials this path, with its cluster's name after it.
pub const AGENT_PREFIX: &str = "/agent/";

/// The target of a stream that carries HTTP/1.1 to an agent.
pub const HTTP_STREAM: u64 = 1;

/// The `Authorization` of a request for which the agent is to use the gateway's token.
pub const AS_GATEWAY: &str = "Account gateway";
/// The same, for the projector's token.
pub const AS_PROJECTOR: &str = "Account projector";

/// A [`KeyRequest`] is posted to this path. It is the one request that the agent answers itself.
pub const KEYS_PATH: &str = "/keelward/agent/v1/keys";

/// What an agent says of itself as it dials. It travels as the bearer token, which proxies know not to log.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Hello {
    /// The agent's release.
    pub version: String,
    /// The name of its pod or its machine.
    pub host: String,
    /// The UID of the `kube-system` namespace of the cluster that it serves.
    pub cluster_uid: String,
    /// The token that it was installed with, which may have been used long ago.
    pub enrolment: String,
    /// Its keys, the newest first. The server knows the digest of one, or takes the first with an enrolment.
    pub keys: Vec<String>,
}

impl Hello {
    /// The text to send.
    pub fn to_token(&self) -> String {
        BASE64_URL_SAFE_NO_PAD.encode(serde_json::to_vec(self).expect("text can be written as JSON"))
    }

    /// Reads that text.
    pub fn from_token(token: &str) -> Option<Self> {
        serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(token).ok()?).ok()
    }
}

/// Shows no secret.
impl fmt::Debug for Hello {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Hello").field("version", &self.version).field("host", &self.host).finish_non_exhaustive()
    }
}

/// Asks an agent for its keys, which it answers with [`Keys`].
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct KeyRequest {
    /// Asks for a new key, and for that one alone. Whichever agent is asked with the same text gives the same key.
    pub new_for: Option<String>,
}

/// An agent's keys, the newest first.
#[derive(Serialize, Deserialize)]
pub struct Keys {
    /// The secrets themselves.
    pub keys: Vec<String>,
}
