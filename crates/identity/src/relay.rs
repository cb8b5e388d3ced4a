//! The token with which the API goes to the gateway on a caller's behalf. It says who, and never what is allowed.

use std::time::Duration;

use jiff::Timestamp;
use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation};
use keelward_authority::{Caller, Error, Operation, Permit, Result};
use keelward_store::Store;
use serde::{Deserialize, Serialize};

use crate::{Identity, unauthenticated};

#[derive(Serialize, Deserialize)]
struct Claims {
    aud: String,
    exp: i64,
    caller: Caller,
}

pub(crate) struct RelayKey(EncodingKey, DecodingKey);

fn audience(cluster: &str) -> String {
    format!("keelward:gateway:{cluster}")
}

impl RelayKey {
    pub async fn load(store: &Store) -> Result<Self> {
        let key = store.secret_or_insert("relay", || Ok(rand::random::<[u8; 32]>())).await?;
        Ok(Self(
            EncodingKey::from_secret(&key).map_err(Error::internal)?,
            DecodingKey::from_secret(&key).map_err(Error::internal)?,
        ))
    }

    pub fn verify(&self, token: &str, cluster: &str) -> Result<Caller> {
        let mut validation = Validation::new(Algorithm::HS256);
        validation.set_audience(&[audience(cluster)]);
        validation.set_required_spec_claims(&["aud", "exp"]);
        validation.leeway = 0;
        let decoded = jsonwebtoken::decode::<Claims>(token, &self.1, &validation);
        decoded.map(|token| token.claims.caller).map_err(|_| unauthenticated("the token is not valid here"))
    }
}

impl Identity {
    /// Opens requests to one cluster for `life`. Streams opened with it end with the caller's own credential.
    /// The gateway's records of those requests carry the operation's request ID.
    pub fn relay_token(
        &self,
        operation: &Operation,
        caller: Caller,
        cluster: &str,
        life: Duration,
        _: &Permit,
    ) -> Result<String> {
        let caller = Caller { request_id: Some(operation.request_id.clone()), ..caller };
        let claims = Claims { aud: audience(cluster), exp: (Timestamp::now() + life).as_second(), caller };
        jsonwebtoken::encode(&Header::new(Algorithm::HS256), &claims, &self.relay.0).map_err(Error::internal)
    }
}
