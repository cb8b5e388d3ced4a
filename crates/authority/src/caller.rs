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
    /// The API's request that this one is a part of.
    pub request_id: Option<String>,
    /// A lease and its holder, for a job's token: the token counts only while the job holds it.
    pub job: Option<(String, String)>,
}

/// What a caller's rights hang on. A token minted for one request carries its parent's, so both end together.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Credential {
    pub id: String,
    /// The sign-in or token that it came from.
    pub parent: Option<String>,
    /// Set in a browser that signed in with an API token. Signing out revokes this, and leaves the token alone.
    #[serde(default)]
    pub browser_session: Option<String>,
    pub issued_at: Timestamp,
    /// When the streams that it opened must end. For a sign-in that is the end of the session.
    pub ends_at: Timestamp,
}

impl Caller {
    /// Someone whom another party has authenticated, such as a cluster. `how` stands for their token in the audit log.
    pub fn vouched_for(principal: Principal, how: &str) -> Self {
        let credential = Credential {
            id: how.into(),
            parent: None,
            browser_session: None,
            issued_at: Timestamp::now(),
            ends_at: Timestamp::MAX,
        };
        Self { principal, credential: credential.into(), acting_for: None, request_id: None, job: None }
    }
}

impl Credential {
    /// Every ID whose revocation ends the credential.
    pub fn revocable_ids(&self) -> impl Iterator<Item = &String> {
        [&self.id].into_iter().chain(&self.parent).chain(&self.browser_session)
    }

    /// Revoking this ends the credential and all of its kin.
    pub fn root(&self) -> &str {
        self.parent.as_deref().unwrap_or(&self.id)
    }
}
