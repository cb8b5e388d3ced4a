//! Giving a CLI the tokens of a finished sign-in.

use std::net::IpAddr;

use keelward_authority::{Error, Result};
use tracing::Instrument;

use super::pending::{ACTION, SignedIn, Uncollected, code_note, device_note};
use crate::{identity::Identity, secrets::pkce_challenge, session::Session};

impl Identity {
    /// Gives the tokens for the code of a loopback redirect. A wrong verifier uses the code up too.
    pub async fn redeem_code(&self, code: &str, verifier: &str, client: Option<IpAddr>) -> Result<Session> {
        let uncollected = self.store().take_note(&code_note(code)).await?;
        self.collect(uncollected, Some(pkce_challenge(verifier)), client).await
    }

    /// Gives the tokens for a device code, or `None` while the person has not finished in their browser.
    pub async fn redeem_device_code(&self, device_code: &str, client: Option<IpAddr>) -> Result<Option<Session>> {
        let device = device_note(device_code);
        let is_waiting = matches!(self.store().note(&device).await?, Some(None));
        if is_waiting {
            return Ok(None);
        }
        let uncollected = self.store().take_note(&device).await?.flatten();
        Ok(Some(self.collect(uncollected, None, client).await?))
    }

    async fn collect(
        &self,
        uncollected: Option<Uncollected>,
        challenge: Option<String>,
        client: Option<IpAddr>,
    ) -> Result<Session> {
        let SignedIn { person, proof } = match uncollected {
            Some(uncollected) if uncollected.challenge == challenge => uncollected.signed_in,
            _ => {
                let error = Error::Unauthenticated("the code is wrong, has expired, or was used before".into());
                return Err(self.record_failure(None, ACTION, client, error));
            }
        };
        let operation = self.authenticator.identified(&person, "sign-in", client);
        self.open_session(&operation, proof).instrument(operation.span()).await
    }
}
