//! Making a stored token, of any purpose.

use jiff::Timestamp;
use keelward_authority::{
    Permit, Result, Snapshot,
    actions::IssueToken,
    token::{Purpose, Token},
};
use keelward_policy::syntax::Principal;

use crate::{
    identity::Identity,
    secrets::{random_id, random_secret},
};

/// A token that has just been made.
pub struct NewToken {
    /// What its holder presents. Only a hash is kept, so it can be shown only this once.
    pub secret: String,
    /// What is on record about it.
    pub token: Token,
}

/// A token's record before it is issued, with no parent and no description.
pub(crate) fn unissued_token(holder: &Principal, purpose: Purpose, expires_at: Timestamp) -> Token {
    Token {
        id: random_id(),
        principal: holder.to_string(),
        purpose,
        parent: None,
        description: String::new(),
        issued_by: String::new(),
        issued_at: Timestamp::now(),
        generation: None,
        sign_in: None,
        expires_at,
    }
}

impl Identity {
    /// The state to issue tokens by. One that lacks a cutoff from another replica would give a token that is born dead.
    pub(crate) async fn newest_state(&self) -> Result<Snapshot> {
        self.ledger.refresh().await?;
        self.authority().state()
    }

    /// Gives a token its secret, and stores it. The store refuses one that the permit does not cover.
    pub(crate) async fn issue(&self, permit: &Permit<IssueToken>, mut token: Token) -> Result<NewToken> {
        token.issued_by = permit.operation().actor_name().into_owned();
        token.generation.get_or_insert(permit.generation);
        let secret = format!("kw_{}", random_secret());
        self.store().insert_token(permit, &token, &secret).await?;
        Ok(NewToken { secret, token })
    }
}
