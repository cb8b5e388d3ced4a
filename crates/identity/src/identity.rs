//! What every part of this crate works with.

use std::{net::IpAddr, sync::Arc, time::Duration};

use keelward_authority::{Authenticator, Authority, Error, Result};
use keelward_policy::syntax::Principal;
use keelward_store::{Lease, Ledger, Store};
use moka::sync::Cache;

use crate::{
    last_answer::LastAnswer, limiter::Limiter, process_key::ProcessKeys, provider::Providers, relay_key::RelayKey,
    secrets::random_secret, verified_token::VerifiedToken,
};

const CACHE_LIFE: Duration = Duration::from_secs(3600);
const MOST_CACHED_TOKENS: u64 = 100_000;
const FAILURES_PER_MINUTE: u32 = 30;
const SIGN_INS_PER_MINUTE: u32 = 300;

/// Issues tokens, checks them, and signs people in and out.
pub struct Identity {
    pub(crate) ledger: Arc<Ledger>,
    /// Whoever holds this can be anyone, so it never leaves the crate.
    pub(crate) authenticator: Authenticator,
    pub(crate) relay_key: RelayKey,
    pub(crate) process_keys: ProcessKeys,
    /// By hash. Revocation is in the state, which is checked on every use, so nothing here can go stale.
    pub(crate) verified_tokens: Cache<[u8; 32], Arc<VerifiedToken>>,
    pub(crate) providers: Providers,
    pub(crate) last_answers: Cache<Principal, Arc<LastAnswer>>,
    /// Counts failed attempts to authenticate.
    pub(crate) failures: Limiter,
    /// Counts the sign-ins that are begun. Each writes to the database before anyone is known.
    pub(crate) sign_ins: Limiter,
}

impl Identity {
    /// Loads the key of relay tokens, which it makes on the first start.
    pub async fn new(ledger: Arc<Ledger>, authenticator: Authenticator) -> Result<Arc<Self>> {
        let relay_key = RelayKey::load(ledger.store(), &authenticator).await?;
        Ok(Arc::new(Self {
            ledger,
            authenticator,
            relay_key,
            process_keys: ProcessKeys::generate()?,
            verified_tokens: Cache::builder().max_capacity(MOST_CACHED_TOKENS).time_to_live(CACHE_LIFE).build(),
            providers: Providers::new(CACHE_LIFE),
            last_answers: Cache::builder().time_to_idle(CACHE_LIFE).build(),
            failures: Limiter::per_minute(FAILURES_PER_MINUTE),
            sign_ins: Limiter::per_minute(SIGN_INS_PER_MINUTE),
        }))
    }

    pub(crate) fn authority(&self) -> &Arc<Authority> {
        self.ledger.authority()
    }

    pub(crate) fn store(&self) -> &Store {
        self.ledger.store()
    }

    /// Audits a failed attempt, and returns the error for the client. `action` is what the audit log calls it.
    ///
    /// Past the limit, a client's failures are turned away unrecorded, after one record that says so. Good tokens from
    /// the same address keep working.
    pub fn record_failure(&self, who: Option<&Principal>, action: &str, client: Option<IpAddr>, error: Error) -> Error {
        match self.count_failure(who.is_some(), client, error) {
            Ok(error) => self.authenticator.refuse(who, action, client, error),
            Err(unrecorded) => unrecorded,
        }
    }

    /// Gives the error to record for a failed attempt, or fails with the one that goes to the client unrecorded.
    pub(crate) fn count_failure(&self, is_known: bool, client: Option<IpAddr>, error: Error) -> Result<Error> {
        match error {
            Error::Unavailable(_) => Err(error),
            // A locked person is known, and all that they try is worth a record.
            Error::Refused(_) if is_known => Ok(error),
            _ => match self.failures.count_attempt(client) {
                0 => Ok(error),
                1 => Ok(Error::too_many_attempts()),
                _ => Err(Error::too_many_attempts()),
            },
        }
    }

    /// Marks a token that works once as used, on every replica, and says whether this was its first use. `name` stands
    /// for the token.
    pub(crate) async fn claim_single_use(&self, name: &str, remember_for: Duration) -> Result<bool> {
        Ok(self.store().lease(&Lease::single_use(name), &random_secret(), remember_for).await?)
    }
}
