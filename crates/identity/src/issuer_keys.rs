//! The keys that sign direct tokens. These are stored formats.

use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use jiff::{SignedDuration, Timestamp};
use jsonwebtoken::{
    Algorithm, EncodingKey, Header,
    jwk::{Jwk, JwkSet, PublicKeyUse},
};
use keelward_authority::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::secrets::random_id;

const KEY_LIFE: SignedDuration = SignedDuration::from_hours(30 * 24);
/// How long a replaced key stays published, for the tokens that it signed.
const OVERLAP: SignedDuration = SignedDuration::from_mins(10);

/// One ES256 key pair.
#[derive(Serialize, Deserialize)]
pub(crate) struct IssuerKey {
    pub id: String,
    pkcs8: Vec<u8>,
    made_at: Timestamp,
}

impl IssuerKey {
    pub fn generate() -> keelward_store::Result<Self> {
        let pair = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING);
        let Ok(pkcs8) = pair.and_then(|pair| pair.to_pkcs8v1()) else {
            return Err(keelward_store::Error::Unusable("cannot make a signing key".into()));
        };
        Ok(Self { id: random_id(), pkcs8: pkcs8.as_ref().into(), made_at: Timestamp::now() })
    }

    pub fn is_due_for_rotation(&self, now: Timestamp) -> bool {
        self.made_at + KEY_LIFE < now
    }

    pub fn sign(&self, claims: &impl Serialize) -> Result<String> {
        let header = Header { kid: Some(self.id.clone()), ..Header::new(Algorithm::ES256) };
        jsonwebtoken::encode(&header, claims, &EncodingKey::from_ec_der(&self.pkcs8)).map_err(Error::internal)
    }

    pub fn public(&self) -> Result<Jwk> {
        let private = EncodingKey::from_ec_der(&self.pkcs8);
        let mut public = Jwk::from_encoding_key(&private, Algorithm::ES256).map_err(Error::internal)?;
        public.common.key_id = Some(self.id.clone());
        public.common.public_key_use = Some(PublicKeyUse::Signature);
        Ok(public)
    }
}

/// The key that signs, and those that it has replaced.
#[derive(Serialize, Deserialize)]
pub(crate) struct IssuerKeys {
    pub current: IssuerKey,
    /// Each comes after the time at which it was replaced.
    retired: Vec<(Timestamp, IssuerKey)>,
}

impl IssuerKeys {
    pub fn generate() -> keelward_store::Result<Self> {
        Ok(Self { current: IssuerKey::generate()?, retired: Vec::new() })
    }

    /// Retires the current key for a new one, and forgets the keys whose tokens have all expired.
    pub fn rotated(self, now: Timestamp) -> keelward_store::Result<Self> {
        let Self { current, mut retired } = self;
        retired.retain(|(retired_at, _)| now < *retired_at + OVERLAP);
        retired.push((now, current));
        Ok(Self { current: IssuerKey::generate()?, retired })
    }

    /// The public halves of the keys that may have signed an unexpired token.
    pub fn published(&self, now: Timestamp) -> Result<JwkSet> {
        let mut keys = vec![self.current.public()?];
        for (retired_at, key) in &self.retired {
            if now < *retired_at + OVERLAP {
                keys.push(key.public()?);
            }
        }
        Ok(JwkSet { keys })
    }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::{IssuerKeys, OVERLAP};

    fn published_ids(keys: &IssuerKeys, now: Timestamp) -> Vec<String> {
        keys.published(now).unwrap().keys.into_iter().map(|key| key.common.key_id.unwrap()).collect()
    }

    #[test]
    fn a_replaced_key_is_published_only_for_the_overlap() {
        let now = Timestamp::now();
        let first = IssuerKeys::generate().unwrap();
        let old_id = first.current.id.clone();
        let keys = first.rotated(now).unwrap();
        let new_id = keys.current.id.as_str();

        assert_eq!(published_ids(&keys, now + OVERLAP / 2), [new_id, old_id.as_str()]);
        assert_eq!(published_ids(&keys, now + OVERLAP), [new_id]);
    }
}
