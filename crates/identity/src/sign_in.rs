//! Signing in. Keelward runs the code flow with the company's provider, with PKCE and a nonce, and then hands the
//! result on: to the CLI through a loopback redirect with a PKCE code of its own or through a device code, or to
//! the console as a cookie.

use std::{net::IpAddr, time::Duration};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use keelward_authority::{Ask, Error, Operation, Permit, Result};
use keelward_policy::{
    object::is_private_channel,
    syntax::{Name, Principal},
};
use keelward_store::tokens::hash;
use rand::seq::IndexedRandom;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::{Identity, Session, note_name, random_secret, unauthenticated};

const PATIENCE: Duration = Duration::from_secs(600);
const CODE_LIFE: Duration = Duration::from_secs(60);
const ACTION: &str = "session/begin";

/// Where the result of a sign-in goes.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Delivery {
    Loopback {
        redirect_uri: String,
        state: String,
        challenge: String,
    },
    Device {
        user_code: String,
    },
    /// The console, in the browser that signs in.
    Browser,
}

#[derive(Serialize, Deserialize)]
struct Attempt {
    provider: Name,
    nonce: String,
    delivery: Delivery,
}

/// A finished sign-in, waiting to be collected.
#[derive(Serialize, Deserialize)]
struct Claimable {
    person: Principal,
    challenge: Option<String>,
}

pub struct Started {
    pub url: Url,
    /// Kept by the browser alone. It is the PKCE verifier, so no other browser can finish this attempt.
    pub cookie: String,
}

pub enum Finished {
    Redirect(Url),
    Device(Principal),
    /// A token for the browser's cookie.
    Browser(String),
}

#[derive(Serialize, Deserialize)]
pub struct DeviceCode {
    pub device_code: String,
    pub user_code: String,
    pub verification_uri: String,
    pub expires_in: u64,
    pub interval: u64,
}

pub fn pkce_challenge(verifier: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(hash(verifier))
}

/// People type codes in either case, with or without the dash.
fn user_code_note(typed: &str) -> String {
    note_name("user-code", &typed.replace(|c: char| !c.is_ascii_alphabetic(), "").to_uppercase())
}

impl Identity {
    fn callback_url(&self) -> String {
        format!("{}/auth/callback", self.authority.settings().public_url)
    }

    fn admit_attempt(&self, client: Option<IpAddr>) -> Result<()> {
        if self.sign_ins.excess(client) > 0 { Err(Error::RateLimited) } else { Ok(()) }
    }

    pub async fn begin_sign_in(
        &self,
        provider: Option<Name>,
        delivery: Delivery,
        client: Option<IpAddr>,
    ) -> Result<Started> {
        self.admit_attempt(client)?;
        self.check_delivery(&delivery, client).await.map_err(|error| self.failed("", ACTION, client, error))?;
        let state = self.authority.state()?;
        let names: Vec<_> = state
            .records
            .providers()
            .filter(|(_, spec)| spec.sign_in.is_some())
            .map(|(name, _)| name.as_str())
            .collect();
        let name = match (provider, &names[..]) {
            (Some(name), _) => name,
            (None, [only]) => only.parse()?,
            (None, []) => return Err(Error::NotFound("no IdentityProvider with `signIn` has been applied".into())),
            (None, _) => {
                return Err(Error::bad_input(format!("choose a provider with --provider: {}", names.join(", "))));
            }
        };
        let provider = self.sign_in_provider(&state, &name).await?;
        let endpoint = provider.remote.discovery.authorization_endpoint.clone();
        let mut url = endpoint.ok_or_else(|| Error::Unavailable(format!("{name} has no authorization endpoint")))?;

        let [id, nonce, cookie] = [(); 3].map(|()| random_secret());
        let extra_scopes = if provider.sign_in.scopes.is_empty() {
            "offline_access".into()
        } else {
            provider.sign_in.scopes.join(" ")
        };
        let fixed = [
            ("response_type", "code"),
            ("client_id", &provider.sign_in.client_id),
            ("redirect_uri", &self.callback_url()),
            ("scope", &format!("openid email {extra_scopes}")),
            ("state", &id),
            ("nonce", &nonce),
            ("code_challenge", &pkce_challenge(&cookie)),
            ("code_challenge_method", "S256"),
        ];
        let extra = provider
            .sign_in
            .auth_params
            .iter()
            .flatten()
            .filter(|(name, _)| fixed.iter().all(|(ours, _)| ours != name));
        url.query_pairs_mut().extend_pairs(fixed).extend_pairs(extra);
        let attempt = Attempt { provider: name.clone(), nonce: nonce.clone(), delivery };
        self.authority.store().put_note(&note_name("sign-in", &format!("{id} {cookie}")), &attempt, PATIENCE).await?;
        Ok(Started { url, cookie })
    }

    async fn check_delivery(&self, delivery: &Delivery, client: Option<IpAddr>) -> Result<()> {
        match delivery {
            Delivery::Loopback { redirect_uri, challenge, state } => {
                let is_loopback =
                    redirect_uri.parse().is_ok_and(|url: Url| url.scheme() == "http" && is_private_channel(&url));
                match (is_loopback, challenge.len() == 43 && state.len() + redirect_uri.len() <= 1024) {
                    (false, _) => Err(Error::bad_input("a sign-in returns only to a loopback address")),
                    (_, false) => Err(Error::bad_input("a sign-in needs an S256 code challenge, and a short state")),
                    _ => Ok(()),
                }
            }
            Delivery::Browser => Ok(()),
            // A user code is short enough to guess, so guesses are refused before they are tried.
            Delivery::Device { .. } if self.failures.is_spent(client) => Err(Error::RateLimited),
            Delivery::Device { user_code } => {
                match self.authority.store().note::<String>(&user_code_note(user_code)).await? {
                    Some(_) => Ok(()),
                    None => Err(Error::bad_input("that code is not known, or has expired")),
                }
            }
        }
    }

    /// `code` is the provider's code, or the error that it sent instead.
    pub async fn finish_sign_in(
        &self,
        id: &str,
        cookie: &str,
        code: Result<&str, &str>,
        client: Option<IpAddr>,
    ) -> Result<Finished> {
        let store = self.authority.store();
        let attempt: Option<Attempt> = store.take_note(&note_name("sign-in", &format!("{id} {cookie}"))).await?;
        let unknown = || {
            self.failed(
                "",
                ACTION,
                client,
                unauthenticated("this sign-in was finished already, has expired, or began in another browser"),
            )
        };
        let attempt = attempt.ok_or_else(unknown)?;
        let person = self
            .redeem_at_provider(&attempt, cookie, code, client)
            .await
            .map_err(|error| self.failed("", ACTION, client, error));
        match attempt.delivery {
            Delivery::Loopback { redirect_uri, state, challenge } => {
                let mut url: Url = redirect_uri.parse().map_err(Error::internal)?;
                let (key, value) = match person {
                    Err(error) => ("error", error.to_string()),
                    Ok(person) => {
                        let code = random_secret();
                        store
                            .put_note(
                                &note_name("code", &code),
                                &Claimable { person, challenge: Some(challenge) },
                                CODE_LIFE,
                            )
                            .await?;
                        ("code", code)
                    }
                };
                url.query_pairs_mut().append_pair(key, &value).append_pair("state", &state);
                Ok(Finished::Redirect(url))
            }
            Delivery::Browser => {
                let person = person?;
                let (operation, permit) = self.permit_session(&person, client).await?;
                self.open_browser_session(&operation, &person, &permit).await.map(Finished::Browser)
            }
            Delivery::Device { user_code } => {
                let person = person?;
                let waiting: String = store.take_note(&user_code_note(&user_code)).await?.ok_or_else(unknown)?;
                store
                    .put_note(&waiting, &Some(Claimable { person: person.clone(), challenge: None }), CODE_LIFE)
                    .await?;
                Ok(Finished::Device(person))
            }
        }
    }

    async fn redeem_at_provider(
        &self,
        attempt: &Attempt,
        verifier: &str,
        code: Result<&str, &str>,
        client: Option<IpAddr>,
    ) -> Result<Principal> {
        let code =
            code.map_err(|error| unauthenticated(format!("{} refused the sign-in: {error}", attempt.provider)))?;
        let state = self.authority.state()?;
        let provider = self.sign_in_provider(&state, &attempt.provider).await?;
        let form = [
            ("grant_type", "authorization_code"),
            ("code", code),
            ("redirect_uri", &self.callback_url()),
            ("code_verifier", verifier),
        ];
        let vouched = provider.identify(provider.grant(&form).await?, Some(&attempt.nonce)).await?;
        let person = vouched.person.clone();
        if vouched.refresh_token.is_none() {
            return Err(unauthenticated(format!(
                "{} gave no refresh token, so Keelward could not learn that {person} was disabled; allow offline access",
                provider.name
            )));
        }
        // Otherwise they could pick the provider that maps them to fewer denied teams.
        if let Some(other) = state
            .records
            .account(&person)
            .filter(|old| old.provider != *provider.name && state.records.provider(&old.provider).is_some())
        {
            return Err(unauthenticated(format!("{person} signs in through {}", other.provider)));
        }
        if state.records.locks.contains_key(&person) {
            return Err(Error::Refused(format!("{person} is locked")));
        }
        let operation = self.authority.operation_of(person.as_str(), "sign-in", client);
        let permit = operation.write(&state, Ask::own("session/vouch", provider.name)).await?;
        self.remember(&operation, vouched, &permit).await?;
        Ok(person)
    }

    pub async fn begin_device_sign_in(&self, provider: Option<Name>, client: Option<IpAddr>) -> Result<DeviceCode> {
        self.admit_attempt(client)?;
        // Consonants only, as RFC 8628 advises: no look-alikes, and no words.
        let four = || {
            (0..4)
                .filter_map(|_| b"BCDFGHJKLMNPQRSTVWXZ".choose(&mut rand::rng()).map(|letter| char::from(*letter)))
                .collect::<String>()
        };
        let (device_code, user_code) = (random_secret(), format!("{}-{}", four(), four()));
        let (store, waiting) = (self.authority.store(), note_name("device", &device_code));
        store.put_note(&waiting, &None::<Claimable>, PATIENCE).await?;
        store.put_note(&user_code_note(&user_code), &waiting, PATIENCE).await?;
        let query = provider.map(|name| format!("?provider={name}")).unwrap_or_default();
        let verification_uri = format!("{}/auth/device{query}", self.authority.settings().public_url);
        Ok(DeviceCode { device_code, user_code, verification_uri, expires_in: PATIENCE.as_secs(), interval: 1 })
    }

    /// `None` while the person has not finished in their browser.
    pub async fn redeem_device_code(&self, device_code: &str, client: Option<IpAddr>) -> Result<Option<Session>> {
        let (store, name) = (self.authority.store(), note_name("device", device_code));
        if let Some(None::<Claimable>) = store.note(&name).await? {
            return Ok(None);
        }
        self.collect(store.take_note(&name).await?.flatten(), None, client).await.map(Some)
    }

    pub async fn redeem_code(&self, code: &str, verifier: &str, client: Option<IpAddr>) -> Result<Session> {
        self.collect(
            self.authority.store().take_note(&note_name("code", code)).await?,
            Some(pkce_challenge(verifier)),
            client,
        )
        .await
    }

    async fn collect(
        &self,
        claimable: Option<Claimable>,
        challenge: Option<String>,
        client: Option<IpAddr>,
    ) -> Result<Session> {
        let Some(Claimable { person, .. }) = claimable.filter(|claimable| claimable.challenge == challenge) else {
            return Err(self.failed(
                "",
                ACTION,
                client,
                unauthenticated("the code is wrong, has expired, or was used before"),
            ));
        };
        let (operation, permit) = self.permit_session(&person, client).await?;
        self.open_session(&operation, &person, &permit).await
    }

    async fn permit_session(&self, person: &Principal, client: Option<IpAddr>) -> Result<(Operation, Permit)> {
        let operation = self.authority.operation_of(person.as_str(), "sign-in", client);
        operation.write(&*self.authority.state()?, Ask::own(ACTION, "")).await.map(|permit| (operation, permit))
    }
}
