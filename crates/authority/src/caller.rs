//! Who is asking, and by what credential.

use std::sync::Arc;

use jiff::Timestamp;
use keelward_policy::syntax::Principal;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Caller {
    pub principal: Principal,
    pub credential: Arc<Credential>,
    /// Who started the automation that is calling.
    pub acting_for: Option<Principal>,
}

/// What a caller's rights hang on. A token minted for one request carries its parent's, so both end together.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Credential {
    pub id: String,
    /// The sign-in or token that it came from.
    pub parent: Option<String>,
    pub issued_at: Timestamp,
    /// When the streams that it opened must end. For a sign-in that is the end of the session.
    pub ends_at: Timestamp,
}

impl Credential {
    /// Revoking this ends the credential and all of its kin.
    pub fn root(&self) -> &str {
        self.parent.as_deref().unwrap_or(&self.id)
    }
}
