//! Who the caller is.
//!
//! Three sorts of token exist, and each verifier takes only its own:
//!
//! | Token | Opens | Form |
//! | --- | --- | --- |
//! | API or session token | the API and the gateway | random, stored as a hash |
//! | relay token | the gateway, for one cluster | HS256, minted by the API for one request |
//! | direct token | one cluster's own API server | ES256, five minutes |
//!
//! So a token that a cluster has seen is worth nothing here, or at another cluster.

mod exchange;
mod issuer;
mod limiter;
mod people;
mod provider;
mod relay;
mod session;
mod sign_in;
mod standing;
mod tokens;
mod vouching;

use std::{net::IpAddr, sync::Arc, time::Duration};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
pub use issuer::DirectToken;
use jiff::Timestamp;
use keelward_authority::{Ask, Authority, Caller, Error, Result};
use keelward_policy::syntax::Principal;
use keelward_store::tokens::{Purpose, hash};
use moka::sync::Cache;
pub use people::credential_name;
pub use session::Session;
pub use sign_in::{Delivery, DeviceCode, Finished, Started, pkce_challenge};
pub use standing::time_until;
pub use tokens::{FIRST_ADMIN_TOKEN_LIFE, NewToken};

use self::{limiter::Limiter, provider::Provider, relay::RelayKey, tokens::Verified, vouching::LastWord};

/// Where a token is being presented.
#[derive(Debug, Clone, Copy)]
pub enum Door<'a> {
    Api,
    Gateway { cluster: &'a str },
    Guard { cluster: &'a str },
}

pub struct Identity {
    authority: Arc<Authority>,
    relay: RelayKey,
    /// By hash. Revocation is in the state, which is checked on every use, so nothing here can go stale.
    tokens: Cache<[u8; 32], Arc<Verified>>,
    /// By the digest of their settings.
    providers: Cache<String, Arc<Provider>>,
    last_words: Cache<Principal, Arc<LastWord>>,
    failures: Limiter,
    sign_ins: Limiter,
}

impl Identity {
    pub async fn new(authority: Arc<Authority>) -> Result<Self> {
        let hour = Duration::from_secs(3600);
        Ok(Self {
            relay: RelayKey::load(authority.store()).await?,
            authority,
            tokens: Cache::builder().max_capacity(100_000).time_to_live(hour).build(),
            providers: Cache::builder().time_to_live(hour).build(),
            last_words: Cache::builder().time_to_idle(hour).build(),
            failures: Limiter::per_minute(30),
            sign_ins: Limiter::per_minute(300),
        })
    }

    /// A failure is audited here.
    pub async fn authenticate(
        self: &Arc<Self>,
        bearer: Option<&str>,
        door: Door<'_>,
        client: Option<IpAddr>,
    ) -> Result<Caller> {
        let action = "token/use";
        let caller = self.identify(bearer, door).await.map_err(|error| self.failed("", action, client, error))?;
        match self.confirm(&caller).await {
            Ok(_) => Ok(caller),
            Err(error) => Err(self.failed(caller.principal.as_str(), action, client, error)),
        }
    }

    async fn identify(&self, bearer: Option<&str>, door: Door<'_>) -> Result<Caller> {
        let secret = bearer.ok_or_else(|| unauthenticated("no token was given"))?;
        if let (Door::Gateway { cluster }, true) = (door, secret.contains('.')) {
            return self.relay.verify(secret, cluster);
        }
        let verified = match self.tokens.get(&hash(secret)) {
            Some(verified) => verified,
            None => self.look_up(secret).await?,
        };
        match (&verified.purpose, door) {
            _ if verified.expires_at <= Timestamp::now() => Err(unauthenticated("the token has expired")),
            (Purpose::Api | Purpose::Session, Door::Api | Door::Gateway { .. }) => Ok(verified.caller.clone()),
            (Purpose::Guard(own), Door::Guard { cluster }) if own == cluster => Ok(verified.caller.clone()),
            _ => Err(unauthenticated("the token is not meant for this")),
        }
    }

    /// Checks that a caller still counts, and says until when, if nothing changes.
    pub(crate) async fn confirm(self: &Arc<Self>, caller: &Caller) -> Result<Timestamp> {
        let state = self.authority.state()?;
        state.admit(caller, Timestamp::now())?;
        let vouched_until = self.vouch(&state, &caller.principal).await?;
        let Some((lease, holder)) = &caller.job else { return Ok(caller.credential.ends_at.min(vouched_until)) };
        match self.authority.store().note::<String>(lease).await? {
            Some(held_by) if held_by == *holder => Ok(Timestamp::now() + Duration::from_millis(900)),
            _ => Err(unauthenticated("the job that this token was for has ended")),
        }
    }

    /// Audits a failed attempt. Past the limit, a client's failures are turned away unrecorded, after one record
    /// that says so. Good tokens from the same address keep working.
    fn failed(&self, who: &str, action: &str, client: Option<IpAddr>, error: Error) -> Error {
        let refuse =
            |error| self.authority.operation_of(who, "authenticate", client).refuse(Ask::own(action, ""), error);
        match error {
            Error::Unavailable(_) => error,
            // A locked person is known, and all that they try is worth a record.
            Error::Refused(_) if !who.is_empty() => refuse(error),
            _ => match self.failures.excess(client) {
                0 => refuse(error),
                1 => refuse(Error::RateLimited),
                _ => Error::RateLimited,
            },
        }
    }
}

fn unauthenticated(why: impl Into<String>) -> Error {
    Error::Unauthenticated(why.into())
}

/// 256 random bits that are safe in a URL.
pub fn random_secret() -> String {
    BASE64_URL_SAFE_NO_PAD.encode(rand::random::<[u8; 32]>())
}

/// A note's name for a secret, so that reading the database does not give the secret away.
fn note_name(folder: &str, secret: &str) -> String {
    format!("{folder}/{}", hex::encode(hash(secret)))
}
