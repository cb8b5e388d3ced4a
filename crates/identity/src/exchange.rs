//! A CI job's own OIDC token, exchanged for one of Keelward's, so that the job stores no secret.

use std::{net::IpAddr, time::Duration};

use jiff::Timestamp;
use keelward_authority::{Account, Error, Operation, Result, Snapshot, actions::IssueToken, token::Purpose};
use keelward_policy::{
    object::Exchange,
    syntax::{Name, Principal},
};
use serde_json::Value;
use tracing::Instrument;

use crate::{
    accounts::EarlierTokens, claims::Claims, identity::Identity, issuing::unissued_token, provider::settings_digest,
    secrets::digest, session::Session,
};

const ACTION: &str = "token/exchange";
const TOKEN_LIFE: Duration = Duration::from_secs(3600);
/// A provider's token is remembered for this long after it has expired, because clocks differ.
const REPLAY_MARGIN_SECONDS: u64 = 120;

impl Identity {
    /// Gives an API token that lasts an hour for a token that this provider has signed. Each works once.
    pub async fn exchange(&self, provider: &Name, token: &str, client: Option<IpAddr>) -> Result<Session> {
        let exchanged = self.try_exchange(provider, token, client).await;
        exchanged.map_err(|error| self.record_failure(None, ACTION, client, error))
    }

    async fn try_exchange(&self, name: &Name, token: &str, client: Option<IpAddr>) -> Result<Session> {
        let state = self.authority().state()?;
        let not_found = || Error::Unauthenticated(format!("there is no provider {name} with `exchange`"));
        let spec = state.records.provider(name).ok_or_else(not_found)?;
        let exchange = spec.exchange.as_ref().ok_or_else(not_found)?;

        let provider = self.providers.get_or_discover(spec).await?;
        let claims = provider.verify(token, &exchange.audience).await?;
        claims.check_required(name, &exchange.require)?;
        let user = user_of(name, exchange, &claims)?;
        if state.records.locks.contains_key(&user) {
            return Err(Error::Refused(format!("{user} is locked")));
        }
        let account = Account {
            provider: name.clone(),
            subject: user.to_string(),
            teams: claims.teams(name, spec)?,
            settings: settings_digest(spec),
            disowned: false,
        };
        self.spend_provider_token(token, &claims).await?;

        let operation = self.authenticator.identified(&user, "exchange", client);
        self.issue_exchanged_token(&operation, &state, &account).instrument(operation.span()).await
    }

    async fn spend_provider_token(&self, token: &str, claims: &Claims) -> Result<()> {
        // A signature can be rewritten and stay valid, so what is remembered is the part that it covers.
        let signed_part = match token.rsplit_once('.') {
            Some((signed_part, _signature)) => signed_part,
            None => token,
        };
        let expires_at = claims.get("exp").and_then(Value::as_f64).unwrap_or_default() as i64;
        let seconds_left = expires_at.abs_diff(Timestamp::now().as_second());
        let remember_for = Duration::from_secs(seconds_left.saturating_add(REPLAY_MARGIN_SECONDS));
        if !self.claim_single_use(&digest(signed_part), remember_for).await? {
            return Err(Error::Unauthenticated("the token was exchanged before".into()));
        }
        Ok(())
    }

    async fn issue_exchanged_token(
        &self,
        operation: &Operation,
        state: &Snapshot,
        account: &Account,
    ) -> Result<Session> {
        let permit = IssueToken::for_exchange(operation, state, &account.provider).await?;
        // Teams belong to the user. When they change, the tokens of earlier jobs end rather than gain them.
        self.set_account(operation, &permit.holder, account, EarlierTokens::End).await?;
        let mut token = unissued_token(&permit.holder, Purpose::Api, Timestamp::now() + TOKEN_LIFE);
        let state = self.newest_state().await?;
        if state.records.account(&permit.holder) == Some(account) {
            token.generation = Some(state.records.generation_of(&permit.holder));
        }
        token.description = format!("exchanged from {}", account.provider);
        self.issue_access_token(&permit, token).await
    }
}

/// The ID `<provider>:<username>` that the claims give.
fn user_of(provider: &Name, exchange: &Exchange, claims: &Claims) -> Result<Principal> {
    let claim = exchange.username_claim.as_deref().unwrap_or("sub");
    let username = claims.text(claim).unwrap_or_default();
    let user = format!("{provider}:{username}").parse::<Principal>();
    user.map_err(|_| Error::Unauthenticated(format!("the claim {claim:?} does not make a user name")))
}
