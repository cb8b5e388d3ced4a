//! Who is asking, and by what credential.

use std::{
    ops::Deref,
    sync::{Arc, OnceLock},
};

use jiff::Timestamp;
use keelward_policy::syntax::{Limit, Principal};
use serde::{Deserialize, Serialize};

use crate::Error;

/// Someone whose credential has been checked. Its claims can be read, and not changed.
#[derive(Debug, Clone)]
pub struct Caller {
    claims: Arc<CallerClaims>,
    rejection: Option<Arc<Rejection>>,
}

/// Why a genuine credential does not count. Every rule refuses its holder.
#[derive(Debug)]
pub(crate) struct Rejection {
    pub why: Error,
    /// What the first recorded refusal told them, which may be that they have tried too often.
    pub answer: OnceLock<Error>,
}

/// What a credential says of its holder. A relay token carries these, so this is also a wire format.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CallerClaims {
    /// Who they are. In a [`Caller`], this carries the limit of a narrowed token.
    pub principal: Principal,
    /// What their rights hang on.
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
    /// The ID of the token or sign-in, as `keelward token list` shows it.
    pub id: String,
    /// The sign-in or token that it came from.
    pub parent: Option<String>,
    /// Set in a browser that signed in with an API token. Signing out revokes this, and leaves the token alone.
    #[serde(default)]
    pub browser_session: Option<String>,
    /// When it was made.
    pub issued_at: Timestamp,
    /// As [`Token::generation`](crate::token::Token::generation).
    #[serde(default)]
    pub generation: Option<Timestamp>,
    /// When the streams that it opened must end. For a sign-in that is the end of the session.
    pub ends_at: Timestamp,
    /// Set for a narrowed token.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub narrowed: Option<Narrowed>,
    /// What the provider said of the sign-in. An API token has none, even if it was made in one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sign_in: Option<SignInProof>,
}

/// What sets a narrowed token apart from its owner.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Narrowed {
    /// The most that it can do.
    pub limit: Limit,
    /// What it is for, which its audit records say.
    pub description: String,
}

impl Caller {
    pub(crate) fn new(mut claims: CallerClaims) -> Self {
        if let Some(narrowed) = &claims.credential.narrowed {
            claims.principal = claims.principal.limited_to(narrowed.limit.clone());
        }
        Self { claims: Arc::new(claims), rejection: None }
    }

    pub(crate) fn rejected(self, why: Error) -> Self {
        Self { rejection: Some(Arc::new(Rejection { why, answer: OnceLock::new() })), ..self }
    }

    pub(crate) fn rejection(&self) -> Option<&Rejection> {
        self.rejection.as_deref()
    }

    /// Whether their credential was found not to count, so that no rule will allow them anything.
    pub fn is_rejected(&self) -> bool {
        self.rejection.is_some()
    }

    /// Someone who holds no token of ours: automation, or a user whom a cluster has authenticated. `credential_id`
    /// stands for their token in the audit log.
    pub(crate) fn without_token(
        generation: Timestamp,
        principal: Principal,
        acting_for: Option<Principal>,
        credential_id: &str,
    ) -> Self {
        let credential = Credential {
            id: credential_id.into(),
            parent: None,
            browser_session: None,
            issued_at: Timestamp::now(),
            generation: Some(generation),
            ends_at: Timestamp::MAX,
            narrowed: None,
            sign_in: None,
        };
        Self::new(CallerClaims { acting_for, ..CallerClaims::new(principal, credential) })
    }
}

impl Deref for Caller {
    type Target = CallerClaims;

    fn deref(&self) -> &CallerClaims {
        &self.claims
    }
}

impl CallerClaims {
    /// The claims of someone who acts for themselves.
    pub fn new(principal: Principal, credential: Credential) -> Self {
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

/// What a provider said of one sign-in. This is a stored format.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SignInProof {
    /// Its `auth_time`: when the person last proved who they are, which may be long before they came to Keelward.
    pub authenticated_at: Option<Timestamp>,
    /// Its `acr`: how strongly they did.
    pub acr: Option<String>,
}
