//! Ending a sign-in.

use std::net::IpAddr;

use keelward_authority::{Caller, Error, Operation, Result};
use tracing::Instrument;

use crate::identity::Identity;

impl Identity {
    /// Ends the caller's sign-in, with all of its tokens and streams, and says whether there was one. An API token is
    /// left alone.
    pub async fn sign_out(&self, operation: &Operation) -> Result<bool> {
        self.end_sign_in(operation, operation.caller()?).await
    }

    /// Ends the sign-in that a token belongs to, if it belongs to one. Holding the token is enough: someone who is
    /// locked, or whose provider is down, must be able to sign out, or their token would work again afterwards.
    pub async fn sign_out_token(&self, secret: &str, client: Option<IpAddr>) -> Result<()> {
        let verified = match self.look_up(secret).await {
            Ok(verified) => verified,
            Err(Error::Unauthenticated(_)) => return Ok(()),
            Err(other) => return Err(other),
        };
        let holder = &verified.caller;
        let state = self.authority().state()?;
        let is_revoked = holder.credential.revocable_ids().any(|id| state.records.revoked.contains_key(id));
        if is_revoked {
            return Ok(());
        }
        let operation = self.authenticator.identified(&holder.principal, "sign-out", client);
        self.end_sign_in(&operation, holder).instrument(operation.span()).await?;
        Ok(())
    }

    async fn end_sign_in(&self, operation: &Operation, holder: &Caller) -> Result<bool> {
        let credential = &holder.credential;
        if credential.browser_session.is_some() {
            self.ledger.change_urgently(operation, |draft| draft.end_browser_session(holder)).await?;
            return Ok(true);
        }
        if self.comes_from_sign_in(credential).await? {
            self.revoke_token(operation, credential.root()).await?;
            return Ok(true);
        }
        // Anyone can repeat this without limit, so it must not wait for the ledger, where it would hold up a lock.
        operation.record_sign_out(holder)?;
        Ok(false)
    }
}
