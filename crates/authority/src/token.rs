//! What is on record about a token. This is a stored format.

use jiff::Timestamp;
use keelward_policy::syntax::Limit;
use serde::{Deserialize, Serialize};

use crate::SignInProof;

/// A token, without its secret.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Token {
    /// Names it in lists and in the audit log.
    pub id: String,
    /// Whose it is.
    pub principal: String,
    /// What it opens.
    pub purpose: Purpose,
    /// The sign-in or token that this one came from, and ends with.
    pub parent: Option<String>,
    /// What its maker said that it is for.
    pub description: String,
    /// Who made it.
    pub issued_by: String,
    /// When it was made.
    pub issued_at: Timestamp,
    /// Its holder's cutoff when it was made. Any later cutoff ends it, whatever the clocks of the two replicas said.
    /// Format 1 did not record it, and `issued_at` then stands in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub generation: Option<Timestamp>,
    /// When it stops counting, unless it is revoked first.
    pub expires_at: Timestamp,
    /// In the token that stands for a whole sign-in, what the provider said of that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sign_in: Option<SignInProof>,
}

/// What a token opens.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Purpose {
    /// Opens the API and the gateway.
    Api,
    /// The same, for no more than this limit allows. As a purpose of its own, it is refused by a replica that is too old
    /// to know of limits.
    Narrowed(Limit),
    /// As `Api`, for a few minutes of a sign-in.
    Session,
    /// Buys the next session token, once.
    Refresh,
    /// Lets this cluster's API server call the guard.
    Guard(String),
    /// Lets an identity provider call SCIM.
    Scim,
}
