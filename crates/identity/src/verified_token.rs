//! What a stored token says of its holder.

use jiff::Timestamp;
use keelward_authority::{
    Caller, Credential, Narrowed,
    token::{Purpose, Token},
};

/// A token that was found in the store. It may have expired, or been revoked.
pub(crate) struct VerifiedToken {
    pub caller: Caller,
    pub purpose: Purpose,
    /// When it stops opening new requests. Its credential may last longer, for the streams that are open.
    pub expires_at: Timestamp,
}

/// The credential of a token that stands for itself.
pub(crate) fn credential_of(token: &Token) -> Credential {
    Credential {
        id: token.id.clone(),
        parent: token.parent.clone(),
        browser_session: None,
        issued_at: token.issued_at,
        generation: token.generation,
        ends_at: token.expires_at,
        sign_in: token.sign_in.clone(),
        narrowed: match &token.purpose {
            Purpose::Narrowed(limit) => Some(Narrowed { limit: limit.clone(), description: token.description.clone() }),
            _ => None,
        },
    }
}
