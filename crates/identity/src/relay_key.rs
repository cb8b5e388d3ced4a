//! The form of a relay token, and the stored key that signs it for a cluster that is reached directly.

use jiff::Timestamp;
use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation};
use keelward_authority::{Authenticator, CallerClaims, Error, Result};
use keelward_store::{SigningKey, Store};
use serde::{Deserialize, Serialize};

/// This is a wire format, since replicas of two releases run together in an upgrade.
#[derive(Serialize, Deserialize)]
pub(crate) struct RelayClaims {
    aud: String,
    exp: i64,
    caller: CallerClaims,
}

impl RelayClaims {
    pub fn new(caller: CallerClaims, cluster: &str, expires_at: Timestamp) -> Self {
        let aud = if caller.credential.narrowed.is_some() { narrowed_audience(cluster) } else { audience(cluster) };
        Self { aud, exp: expires_at.as_second(), caller }
    }
}

/// The secret that all replicas sign and check relay tokens with.
pub(crate) struct RelayKey {
    encoding: EncodingKey,
    decoding: DecodingKey,
}

impl RelayKey {
    pub async fn load(store: &Store, authenticator: &Authenticator) -> Result<Self> {
        let secret = store.signing_key(authenticator, SigningKey::Relay, || Ok(rand::random::<[u8; 32]>())).await?;
        Self::from_secret(&secret)
    }

    fn from_secret(secret: &[u8]) -> Result<Self> {
        Ok(Self {
            encoding: EncodingKey::from_secret(secret).map_err(Error::internal)?,
            decoding: DecodingKey::from_secret(secret).map_err(Error::internal)?,
        })
    }

    pub fn sign(&self, claims: &RelayClaims) -> Result<String> {
        jsonwebtoken::encode(&Header::new(Algorithm::HS256), claims, &self.encoding).map_err(Error::internal)
    }

    /// The claims of an unexpired token that this key signed for this cluster.
    pub fn verify(&self, token: &str, cluster: &str) -> Result<CallerClaims> {
        verify(token, cluster, &self.decoding, Algorithm::HS256)
    }
}

/// The claims of an unexpired token that a key signed for this cluster.
pub(crate) fn verify(token: &str, cluster: &str, key: &DecodingKey, algorithm: Algorithm) -> Result<CallerClaims> {
    let mut validation = Validation::new(algorithm);
    validation.set_audience(&[audience(cluster), narrowed_audience(cluster)]);
    validation.set_required_spec_claims(&["aud", "exp"]);
    validation.leeway = 0;
    match jsonwebtoken::decode::<RelayClaims>(token, key, &validation) {
        Ok(decoded) => Ok(decoded.claims.caller),
        Err(_) => Err(not_valid_here()),
    }
}

pub(crate) fn not_valid_here() -> Error {
    Error::Unauthenticated("the token is not valid here".into())
}

fn audience(cluster: &str) -> String {
    format!("keelward:gateway:{cluster}")
}

/// A gateway that is too old to know of limits would pass over the caller's, so it must refuse the token.
fn narrowed_audience(cluster: &str) -> String {
    format!("keelward:gateway-narrowed:{cluster}")
}

#[cfg(test)]
mod tests {
    use jiff::{SignedDuration, Timestamp};
    use keelward_authority::{CallerClaims, testing::caller};
    use keelward_lab::check_each;

    use super::{RelayClaims, RelayKey};

    #[test]
    fn a_token_needs_the_same_key_the_same_cluster_and_time_left() {
        let cases = [
            ("all in order", [1_u8; 32], "prod", 60, true),
            ("another key", [2; 32], "prod", 60, false),
            ("another cluster", [1; 32], "staging", 60, false),
            ("expired", [1; 32], "prod", -2, false),
        ];
        check_each(cases, |(_, secret, cluster, seconds_left, is_valid)| {
            let claims = CallerClaims::clone(&caller("ana@acme.example"));
            let expires_at = Timestamp::now() + SignedDuration::from_secs(seconds_left);
            let token =
                RelayKey::from_secret(&secret).unwrap().sign(&RelayClaims::new(claims, cluster, expires_at)).unwrap();

            let verified = RelayKey::from_secret(&[1; 32]).unwrap().verify(&token, "prod");
            assert_eq!(verified.is_ok(), is_valid);
        });
    }
}
