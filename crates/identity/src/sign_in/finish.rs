//! Receiving a browser back from its identity provider.

use std::net::IpAddr;

use keelward_authority::{Account, Error, Operation, Result, Snapshot, State, actions::AskProvider};
use keelward_policy::syntax::{Name, Principal};
use keelward_store::{Folder, Note};
use tracing::Instrument;
use url::Url;

use super::pending::{
    ACTION, Attempt, CODE_LIFE, Delivery, SignedIn, Uncollected, attempt_note, code_note, user_code_note,
};
use crate::{
    identity::Identity,
    secrets::random_secret,
    sign_in_provider::{RefreshToken, Vouched},
};

/// What to do with a browser that has come back.
pub enum Finished {
    /// Send it on to the CLI's loopback address. The URL has a code, or the reason why there is none.
    Redirect(Url),
    /// Tell it that a terminal is signed in as this person.
    Device(Principal),
    /// Give it a cookie with this token.
    Browser(String),
}

impl Identity {
    /// Finishes the attempt that has this ID and cookie. `code` is the provider's code, or the error that it sent
    /// instead.
    pub async fn finish_sign_in(
        &self,
        id: &str,
        cookie: &str,
        code: Result<&str, &str>,
        client: Option<IpAddr>,
    ) -> Result<Finished> {
        let Some(attempt) = self.store().take_note(&attempt_note(id, cookie)).await? else {
            return Err(self.refuse_unknown_attempt(client));
        };
        let signed_in = self.redeem_at_provider(&attempt, cookie, code, client).await;
        let signed_in = signed_in.map_err(|error| self.record_failure(None, ACTION, client, error));

        match attempt.delivery {
            Delivery::Loopback { redirect_uri, state, challenge } => {
                let mut url = Url::parse(&redirect_uri).map_err(Error::internal)?;
                // The CLI is waiting, so it is told of a failure too.
                let (name, value) = match signed_in {
                    Ok(signed_in) => ("code", self.make_code(signed_in, challenge).await?),
                    Err(error) => ("error", error.to_string()),
                };
                url.query_pairs_mut().append_pair(name, &value).append_pair("state", &state);
                Ok(Finished::Redirect(url))
            }
            Delivery::Device { user_code } => {
                let signed_in = signed_in?;
                let person = signed_in.person.clone();
                self.deliver_to_device(signed_in, &user_code, client).await?;
                Ok(Finished::Device(person))
            }
            Delivery::Browser => {
                let SignedIn { person, proof } = signed_in?;
                let operation = self.authenticator.identified(&person, "sign-in", client);
                let token = self.open_browser_session(&operation, proof).instrument(operation.span()).await?;
                Ok(Finished::Browser(token))
            }
        }
    }

    /// Learns from the provider who has signed in, and records what it says of them.
    async fn redeem_at_provider(
        &self,
        attempt: &Attempt,
        verifier: &str,
        code: Result<&str, &str>,
        client: Option<IpAddr>,
    ) -> Result<SignedIn> {
        let name = &attempt.provider;
        let code = code.map_err(|error| Error::Unauthenticated(format!("{name} refused the sign-in: {error}")))?;
        let state = self.authority().state()?;
        let provider = self.sign_in_provider(&state, name).await?;
        let callback_url = self.callback_url();
        let form = [
            ("grant_type", "authorization_code"),
            ("code", code),
            ("redirect_uri", callback_url.as_str()),
            ("code_verifier", verifier),
        ];
        let tokens = provider.grant(&form).await?;
        let Vouched { person, account, proof } = provider.identify(&tokens, Some(attempt.nonce.as_str())).await?;
        let Some(refresh_token) = provider.refresh_token(&tokens) else {
            return Err(Error::Unauthenticated(format!(
                "{name} gave no refresh token, so Keelward could not learn that {person} was disabled; \
                 allow offline access"
            )));
        };
        check_may_sign_in(&state, &person, name)?;

        let operation = self.authenticator.identified(&person, "sign-in", client);
        self.record_sign_in(&operation, &state, &account, &refresh_token).instrument(operation.span()).await?;
        Ok(SignedIn { person, proof })
    }

    async fn record_sign_in(
        &self,
        operation: &Operation,
        state: &Snapshot,
        account: &Account,
        refresh_token: &RefreshToken,
    ) -> Result<()> {
        let permit = AskProvider::at_sign_in(operation, state, &account.provider).await?;
        self.store().put_refresh_token(&permit, refresh_token).await?;
        self.record_answer(&permit, account).await
    }

    /// Makes the code with which the CLI that can meet the challenge collects the sign-in.
    async fn make_code(&self, signed_in: SignedIn, challenge: String) -> Result<String> {
        let code = random_secret();
        let uncollected = Uncollected { signed_in, challenge: Some(challenge) };
        self.store().put_note(&code_note(&code), &uncollected, CODE_LIFE).await?;
        Ok(code)
    }

    /// Leaves the sign-in where the CLI that showed this user code is polling.
    async fn deliver_to_device(&self, signed_in: SignedIn, user_code: &str, client: Option<IpAddr>) -> Result<()> {
        let name = self.store().take_note(&user_code_note(user_code)).await?;
        let Some(device) = name.and_then(|name| Note::named(Folder::Device, &name)) else {
            return Err(self.refuse_unknown_attempt(client));
        };
        let uncollected = Some(Uncollected { signed_in, challenge: None });
        Ok(self.store().put_note(&device, &uncollected, CODE_LIFE).await?)
    }

    fn refuse_unknown_attempt(&self, client: Option<IpAddr>) -> Error {
        let why = "this sign-in was finished already, has expired, or began in another browser";
        self.record_failure(None, ACTION, client, Error::Unauthenticated(why.into()))
    }
}

fn check_may_sign_in(state: &State, person: &Principal, provider: &Name) -> Result<()> {
    // Someone with a choice of providers could pick the one that maps them to fewer denied teams.
    if let Some(account) = state.records.account(person)
        && account.provider != *provider
        && state.records.provider(&account.provider).is_some()
    {
        return Err(Error::Unauthenticated(format!("{person} signs in through {}", account.provider)));
    }
    if state.records.provisioning(person).is_some_and(|said| said.provider == *provider && !said.is_active) {
        return Err(Error::Unauthenticated(format!("{provider} has deactivated or deleted {person}")));
    }
    if state.records.locks.contains_key(person) {
        return Err(Error::Refused(format!("{person} is locked")));
    }
    Ok(())
}
