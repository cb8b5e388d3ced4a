//! Talking to an OpenID provider: discovery, its token endpoint, and checking what it signs.

use std::{sync::Arc, time::Duration};

use jsonwebtoken::{AlgorithmFamily, DecodingKey, Validation, jwk::Jwk};
use keelward_authority::{Error, Result};
use keelward_policy::object::{IdentityProviderSpec, is_private_channel};
use keelward_store::tokens::hash;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;
use tokio::{sync::Mutex, time::Instant};
use url::{Url, form_urlencoded::byte_serialize};

use crate::{Identity, unauthenticated};

/// An unknown key ID makes us fetch the keys again, but strangers must not be able to make us do so at will.
const KEY_REFETCH_PAUSE: Duration = Duration::from_secs(5);
const CLOCK_SKEW: u64 = 30;

pub(crate) type Claims = serde_json::Map<String, Value>;

#[derive(Deserialize)]
pub(crate) struct Discovery {
    issuer: String,
    jwks_uri: Url,
    pub authorization_endpoint: Option<Url>,
    token_endpoint: Option<Url>,
    userinfo_endpoint: Option<Url>,
}

#[derive(Deserialize)]
pub(crate) struct Tokens {
    pub access_token: String,
    pub id_token: Option<String>,
    pub refresh_token: Option<String>,
}

pub(crate) struct Provider {
    http: reqwest::Client,
    pub discovery: Discovery,
    keys: Mutex<Option<(Instant, Vec<Jwk>)>>,
}

/// Changes when anything does that the provider's earlier word depended on.
pub(crate) fn settings_digest(spec: &IdentityProviderSpec) -> String {
    let domains = spec.sign_in.as_ref().map(|sign_in| (&sign_in.email_domains, &sign_in.require));
    hex::encode(
        &hash(&serde_json::json!([spec.issuer, spec.ca_bundle, spec.teams, spec.exchange, domains]).to_string())[..8],
    )
}

fn unreachable(error: impl std::error::Error + 'static) -> Error {
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    tracing::warn!(
        cause = causes.map(ToString::to_string).collect::<Vec<_>>().join(": "),
        "an identity provider failed"
    );
    Error::Unavailable("the identity provider cannot be reached, or its answer cannot be read".into())
}

async fn fetch<T: DeserializeOwned>(request: reqwest::RequestBuilder) -> Result<T> {
    request
        .send()
        .await
        .and_then(reqwest::Response::error_for_status)
        .map_err(unreachable)?
        .json()
        .await
        .map_err(unreachable)
}

impl Identity {
    pub(crate) async fn provider(&self, spec: &IdentityProviderSpec) -> Result<Arc<Provider>> {
        let digest = settings_digest(spec);
        if let Some(provider) = self.providers.get(&digest) {
            return Ok(provider);
        }
        let provider = Arc::new(Provider::discover(spec).await?);
        self.providers.insert(digest, provider.clone());
        Ok(provider)
    }
}

impl Provider {
    async fn discover(spec: &IdentityProviderSpec) -> Result<Self> {
        let mut http =
            reqwest::Client::builder().timeout(Duration::from_secs(10)).redirect(reqwest::redirect::Policy::none());
        if let Some(pem) = &spec.ca_bundle {
            http = http.tls_certs_only(reqwest::Certificate::from_pem_bundle(pem.as_bytes()).map_err(unreachable)?);
        }
        let http = http.build().map_err(unreachable)?;
        let discovery: Discovery =
            fetch(http.get(format!("{}/.well-known/openid-configuration", spec.issuer.trim_end_matches('/')))).await?;
        if discovery.issuer != spec.issuer {
            return Err(Error::Unavailable(format!(
                "the provider calls itself {:?}, not {:?}",
                discovery.issuer, spec.issuer
            )));
        }
        let endpoints = [&discovery.authorization_endpoint, &discovery.token_endpoint, &discovery.userinfo_endpoint];
        if !endpoints.into_iter().flatten().chain([&discovery.jwks_uri]).all(is_private_channel) {
            return Err(Error::Unavailable("the provider has an endpoint without TLS".into()));
        }
        Ok(Self { http, discovery, keys: Mutex::new(None) })
    }

    /// [`Error::Unauthenticated`] means that the provider said no. Any other error means that it said nothing.
    pub async fn grant(&self, client_id: &str, secret: Option<&str>, form: &[(&str, &str)]) -> Result<Tokens> {
        let endpoint = self
            .discovery
            .token_endpoint
            .clone()
            .ok_or_else(|| Error::Unavailable("the provider has no token endpoint".into()))?;
        let encoded = |text: &str| byte_serialize(text.as_bytes()).collect::<String>();
        let request = match secret {
            Some(secret) => self.http.post(endpoint).basic_auth(encoded(client_id), Some(encoded(secret))).form(form),
            None => self.http.post(endpoint).form(&[form, &[("client_id", client_id)]].concat()),
        };
        let response = request.send().await.map_err(unreachable)?;
        if response.status().is_success() {
            return response.json().await.map_err(unreachable);
        }
        let body: Value = response.json().await.map_err(unreachable)?;
        Err(match body["error"].as_str().unwrap_or("no reason") {
            "invalid_grant" => unauthenticated("the identity provider refused the grant"),
            other => Error::Unavailable(format!("the identity provider refused Keelward: {other:?}")),
        })
    }

    pub async fn user_info(&self, access_token: &str) -> Result<Claims> {
        match self.discovery.userinfo_endpoint.clone() {
            Some(endpoint) => fetch(self.http.get(endpoint).bearer_auth(access_token)).await,
            None => Ok(Claims::new()),
        }
    }

    pub async fn verify(&self, token: &str, audience: &str) -> Result<Claims> {
        let refused =
            |why: &dyn std::fmt::Display| unauthenticated(format!("the provider's token is not valid: {why}"));
        let header = jsonwebtoken::decode_header(token).map_err(|_| refused(&"it is not a signed JWT"))?;
        let key = self.key(header.kid.as_deref()).await?.ok_or_else(|| refused(&"its key is unknown"))?;
        // A published key that checked an HMAC would let anyone sign.
        let key = DecodingKey::from_jwk(&key).ok().filter(|key| key.family() != AlgorithmFamily::Hmac);
        let mut validation = Validation::new(header.alg);
        validation.set_issuer(&[&self.discovery.issuer]);
        validation.set_audience(&[audience]);
        validation.set_required_spec_claims(&["iss", "aud", "exp", "sub"]);
        (validation.leeway, validation.validate_nbf) = (CLOCK_SKEW, true);
        let key = key.ok_or_else(|| refused(&"its key is not a public key"))?;
        jsonwebtoken::decode(token, &key, &validation).map(|token| token.claims).map_err(|error| refused(&error))
    }

    async fn key(&self, id: Option<&str>) -> Result<Option<Jwk>> {
        let find = |keys: &[Jwk]| keys.iter().find(|key| id.is_none() || key.common.key_id.as_deref() == id).cloned();
        let mut cached = self.keys.lock().await;
        if let Some((fetched, keys)) = &*cached
            && (find(keys).is_some() || fetched.elapsed() < KEY_REFETCH_PAUSE)
        {
            return Ok(find(keys));
        }
        let set: Value = fetch(self.http.get(self.discovery.jwks_uri.clone())).await?;
        // A set may hold encryption keys, or sorts that we do not know.
        let keys = set["keys"].as_array().into_iter().flatten().filter(|key| key["use"] != "enc");
        let keys = keys.filter_map(|key| Jwk::deserialize(key).ok()).collect();
        Ok(find(&cached.insert((Instant::now(), keys)).1))
    }
}
