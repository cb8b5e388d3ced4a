//! For how long a provider's word on someone holds, and when to ask for it again.

use std::sync::Arc;

use jiff::Timestamp;
use keelward_authority::{Error, Result, State};
use keelward_policy::syntax::Principal;

use crate::{Identity, provider::settings_digest, unauthenticated};

/// What this process knows of a provider's last word on one person.
#[derive(Default)]
pub(crate) struct LastWord {
    /// It can be read while the provider is being asked.
    given_at: parking_lot::Mutex<Option<Timestamp>>,
    /// Held while asking, so that one refresh serves all who wait.
    asking: tokio::sync::Mutex<()>,
}

/// How long a provider's word holds.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Vouching {
    pub until: Timestamp,
    /// The start of its last fifth. Asking then keeps what is cut to the answer, such as a direct token, of use.
    pub renew_at: Timestamp,
}

impl Vouching {
    const NOT_NEEDED: Self = Self { until: Timestamp::MAX, renew_at: Timestamp::MAX };
    const MISSING: Self = Self { until: Timestamp::MIN, renew_at: Timestamp::MIN };

    fn is_fresh(self) -> bool {
        Timestamp::now() < self.renew_at
    }
}

impl Identity {
    /// What is known without asking anyone. A word that was given under other settings counts for nothing.
    pub(crate) fn vouching(&self, state: &State, who: &Principal) -> Vouching {
        let Some(account) = state.records.account(who) else { return Vouching::NOT_NEEDED };
        let Some(provider) = state.records.provider(&account.provider) else { return Vouching::MISSING };
        if account.settings != settings_digest(provider) {
            return Vouching::MISSING;
        }
        let Some(sign_in) = &provider.sign_in else { return Vouching::NOT_NEEDED };
        let Some(given_at) = self.last_words.get(who).and_then(|word| *word.given_at.lock()) else {
            return Vouching::MISSING;
        };
        let interval = sign_in.refresh_interval().signed();
        Vouching { until: given_at + interval, renew_at: given_at + interval - interval / 5 }
    }

    /// Until when the principal's provider vouches for them. It is asked again if that is due.
    pub(crate) async fn vouch(self: &Arc<Self>, state: &State, who: &Principal) -> Result<Timestamp> {
        let known = self.vouching(state, who);
        if known.is_fresh() {
            return Ok(known.until);
        }
        let provider = state.records.account(who).and_then(|account| state.records.provider(&account.provider));
        if provider.is_some_and(|provider| provider.sign_in.is_none()) {
            return Err(unauthenticated("the provider's settings have changed; exchange a new token"));
        }
        let word = self.last_words.get_with_by_ref(who, Arc::default);
        let _asking = word.asking.lock().await;
        let mut has_caught_up = false;
        loop {
            let known = self.vouching(&self.authority.last_known(), who);
            if known.is_fresh() {
                return Ok(known.until);
            }
            if has_caught_up {
                // If the caller hung up midway, a spent refresh token would be left in place of its successor.
                let (identity, who) = (self.clone(), who.clone());
                tokio::spawn(async move { identity.ask_again(&who).await }).await.map_err(Error::internal)??;
            }
            // Another replica, or a sign-in, may have asked meanwhile. What it learnt must be in the state before
            // its time counts.
            let given_at = self.authority.store().note(&format!("vouched/{who}")).await?;
            self.authority.refresh().await?;
            *word.given_at.lock() = given_at;
            has_caught_up = true;
        }
    }
}
