//! Keelward as an OIDC issuer, for signing in to a cluster directly.

use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use jiff::{SignedDuration, Timestamp};
use jsonwebtoken::{
    Algorithm, EncodingKey, Header,
    jwk::{Jwk, JwkSet, PublicKeyUse},
};
use keelward_authority::{Caller, Error, Permit, Result, State};
use keelward_policy::rbac::direct_audience;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::Identity;

const ROW: &str = "issuer";
const TOKEN_LIFE: SignedDuration = SignedDuration::from_mins(5);
const KEY_LIFE: SignedDuration = SignedDuration::from_hours(30 * 24);
/// How long a replaced key stays published, for the tokens that it signed.
const OVERLAP: SignedDuration = SignedDuration::from_mins(10);

#[derive(Clone, Serialize, Deserialize)]
struct Key {
    id: String,
    pkcs8: Vec<u8>,
    made_at: Timestamp,
}

#[derive(Serialize, Deserialize)]
struct Keys {
    current: Key,
    /// Each with the time at which it was replaced.
    retired: Vec<(Timestamp, Key)>,
}

pub struct DirectToken {
    pub token: String,
    pub expires_at: Timestamp,
}

impl Key {
    fn generate() -> keelward_store::Result<Self> {
        let pair = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).and_then(|pair| pair.to_pkcs8v1());
        let pkcs8 = pair.map_err(|_| keelward_store::Error::Unusable("cannot make a signing key".into()))?;
        Ok(Self { id: hex::encode(rand::random::<[u8; 8]>()), pkcs8: pkcs8.as_ref().into(), made_at: Timestamp::now() })
    }

    fn public(&self) -> Result<Jwk> {
        let mut jwk = Jwk::from_encoding_key(&EncodingKey::from_ec_der(&self.pkcs8), Algorithm::ES256)
            .map_err(Error::internal)?;
        (jwk.common.key_id, jwk.common.public_key_use) = (Some(self.id.clone()), Some(PublicKeyUse::Signature));
        Ok(jwk)
    }
}

impl Identity {
    async fn issuer_keys(&self) -> Result<Keys> {
        let mut keys = self
            .authority
            .store()
            .secret_or_insert(ROW, || Ok(Keys { current: Key::generate()?, retired: Vec::new() }))
            .await?;
        keys.retired.retain(|(at, _)| Timestamp::now() < *at + OVERLAP);
        Ok(keys)
    }

    /// Returns the new key's ID.
    pub async fn rotate_issuer_key(&self, _: &Permit) -> Result<String> {
        let store = self.authority.store();
        loop {
            let old = store.sealed(ROW).await?;
            let Keys { current, mut retired } = self.issuer_keys().await?;
            retired.push((Timestamp::now(), current));
            let keys = Keys { current: Key::generate()?, retired };
            if let Some(old) = old
                && store.swap_sealed(ROW, &old, &store.seal(ROW, &keys)?).await?
            {
                return Ok(keys.current.id);
            }
        }
    }

    pub fn openid_configuration(&self) -> Value {
        let issuer = &self.authority.settings().public_url;
        json!({
            "issuer": issuer,
            "jwks_uri": format!("{issuer}/.well-known/jwks.json"),
            "response_types_supported": ["id_token"],
            "subject_types_supported": ["public"],
            "id_token_signing_alg_values_supported": ["ES256"],
        })
    }

    pub async fn public_keys(&self) -> Result<JwkSet> {
        let Keys { current, retired } = self.issuer_keys().await?;
        let keys = [current].into_iter().chain(retired.into_iter().map(|(_, key)| key));
        Ok(JwkSet { keys: keys.map(|key| key.public()).collect::<Result<_>>()? })
    }

    /// The claims carry no prefix. The API server adds those, so no token can name `system:masters`.
    pub async fn direct_token(
        self: &std::sync::Arc<Self>,
        state: &State,
        caller: &Caller,
        cluster: &str,
        permit: &Permit,
    ) -> Result<DirectToken> {
        let now = Timestamp::now();
        let mut key = self.issuer_keys().await?.current;
        if key.made_at + KEY_LIFE < now {
            self.rotate_issuer_key(permit).await?;
            key = self.issuer_keys().await?.current;
        }
        // A cluster never asks again, so the token ends when the caller would next be confirmed.
        let expires_at = self.confirm(caller).await?.min(now + TOKEN_LIFE);
        let claims = json!({
            "iss": self.authority.settings().public_url,
            "sub": caller.principal,
            "aud": direct_audience(cluster),
            "groups": state.policy.bound_teams(&caller.principal),
            "iat": now.as_second(),
            "exp": expires_at.as_second(),
        });
        let header = Header { kid: Some(key.id), ..Header::new(Algorithm::ES256) };
        let token =
            jsonwebtoken::encode(&header, &claims, &EncodingKey::from_ec_der(&key.pkcs8)).map_err(Error::internal)?;
        Ok(DirectToken { token, expires_at })
    }
}
