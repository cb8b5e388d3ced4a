//! Random secrets, and their digests.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use keelward_store::tokens::hash;

/// 256 random bits that are safe in a URL.
pub fn random_secret() -> String {
    BASE64_URL_SAFE_NO_PAD.encode(rand::random::<[u8; 32]>())
}

/// The S256 code challenge of a PKCE verifier.
pub fn pkce_challenge(verifier: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(hash(verifier))
}

/// A name for a token or a key, which is no secret.
pub(crate) fn random_id() -> String {
    hex::encode(rand::random::<[u8; 8]>())
}

/// What stands for a secret in the name of a row, so that reading the database does not give the secret away.
pub(crate) fn digest(secret: &str) -> String {
    hex::encode(hash(secret))
}
