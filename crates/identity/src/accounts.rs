//! Recording what a provider says about someone, and asking it again while they are active.

use std::time::Duration;

use keelward_authority::{Account, Error, Operation, Permit, Result, Snapshot, actions::AskProvider};
use keelward_policy::syntax::Principal;
use keelward_store::Lease;
use tracing::Instrument;

use crate::{
    identity::Identity,
    secrets::random_secret,
    sign_in_provider::{RefreshToken, SignInProvider},
};

/// Long enough for the slowest refresh.
const REFRESH_LEASE_LIFE: Duration = Duration::from_secs(30);
/// How long to wait while another replica asks, before looking for its answer.
const LEASE_POLL_INTERVAL: Duration = Duration::from_millis(100);
const DISOWNED: &str = "the identity provider no longer vouches for you";

/// What a change to someone's account does to the tokens that they hold.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum EarlierTokens {
    Keep,
    End,
}

impl Identity {
    /// Records that the provider has just vouched for the permit's person.
    pub(crate) async fn record_answer(&self, permit: &Permit<AskProvider>, account: &Account) -> Result<()> {
        self.set_account(permit.operation(), &permit.person, account, EarlierTokens::Keep).await?;
        self.announce_vouching(&permit.person).await
    }

    /// Writes an account to the ledger, unless it is there already.
    pub(crate) async fn set_account(
        &self,
        operation: &Operation,
        who: &Principal,
        account: &Account,
        earlier_tokens: EarlierTokens,
    ) -> Result<()> {
        // Most answers repeat the last one, and need not wait their turn at the ledger.
        if operation.state()?.records.account(who) == Some(account) {
            return Ok(());
        }
        let end_tokens = earlier_tokens == EarlierTokens::End;
        self.ledger.change(operation, |draft| draft.set_account(who, account, end_tokens)).await?;
        Ok(())
    }

    /// Asks someone's provider about them, and records the answer. One replica at a time asks, since a provider's
    /// refresh token may work only once. The others wait a moment and return.
    pub(crate) async fn ask_provider_again(&self, who: &Principal) -> Result<()> {
        let lease = Lease::provider_refresh(who);
        let holder = random_secret();
        if !self.store().lease(&lease, &holder, REFRESH_LEASE_LIFE).await? {
            tokio::time::sleep(LEASE_POLL_INTERVAL).await;
            return Ok(());
        }
        let outcome = self.ask_while_holding_lease(who).await;
        self.store().release(&lease, &holder).await?;
        outcome
    }

    async fn ask_while_holding_lease(&self, who: &Principal) -> Result<()> {
        self.ledger.refresh().await?;
        let state = self.authority().state()?;
        let account = match state.records.account(who) {
            Some(account) if !account.disowned => account,
            _ => return Err(Error::Unauthenticated(DISOWNED.into())),
        };
        let operation = self.authenticator.provider(&account.provider);
        self.refresh_account(&operation, &state, who, account).instrument(operation.span()).await
    }

    async fn refresh_account(
        &self,
        operation: &Operation,
        state: &Snapshot,
        who: &Principal,
        old: &Account,
    ) -> Result<()> {
        let provider = self.sign_in_provider(state, &old.provider).await?;
        let permit = AskProvider::again(operation, state, who)?;
        let kept: Option<RefreshToken> = self.store().refresh_token(&permit).await?;
        let refresh_token = match kept {
            Some(kept) if kept.issuer == provider.spec.issuer => kept.token,
            _ => return Err(Error::Unauthenticated(DISOWNED.into())),
        };

        match self.redeem_refresh_token(&permit, &provider, &refresh_token, old).await {
            Ok(account) => self.record_answer(&permit, &account).await,
            Err(Error::Unauthenticated(why)) => {
                let disowned = Account { disowned: true, ..old.clone() };
                self.set_account(operation, who, &disowned, EarlierTokens::End).await?;
                Err(Error::Unauthenticated(format!("{DISOWNED}: {why}")))
            }
            Err(other) => Err(other),
        }
    }

    /// What the provider says of the permit's person at this moment. It must still take them for the same person.
    async fn redeem_refresh_token(
        &self,
        permit: &Permit<AskProvider>,
        provider: &SignInProvider<'_>,
        refresh_token: &str,
        old: &Account,
    ) -> Result<Account> {
        let tokens = provider.grant(&[("grant_type", "refresh_token"), ("refresh_token", refresh_token)]).await?;
        // The old one is spent, whatever happens next.
        if let Some(next) = provider.refresh_token(&tokens) {
            self.store().put_refresh_token(permit, &next).await?;
        }
        let vouched = provider.identify(&tokens, None).await?;
        if vouched.person != permit.person || vouched.account.subject != old.subject {
            return Err(Error::Unauthenticated(DISOWNED.into()));
        }
        Ok(vouched.account)
    }
}
