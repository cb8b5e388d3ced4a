//! How a sealed secret is written down.

use base64::{Engine, prelude::BASE64_STANDARD};

/// A secret as it is stored: the name of its format, a dot, and its bytes in base64.
#[derive(Clone, PartialEq, Eq)]
pub struct Sealed(String);

impl Sealed {
    /// Joins the ciphertext to its header, which is a nonce or an encapsulated key.
    pub(super) fn new(format: &str, header: &[u8], ciphertext: &[u8]) -> Self {
        let encoded = BASE64_STANDARD.encode([header, ciphertext].concat());
        Self(format!("{format}.{encoded}"))
    }

    /// The header and the ciphertext together, if the secret has this format.
    pub(super) fn bytes(&self, format: &str) -> Option<Vec<u8>> {
        let encoded = self.0.strip_prefix(format)?.strip_prefix('.')?;
        BASE64_STANDARD.decode(encoded).ok()
    }

    /// The stored text, which says nothing of the secret but its length.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<String> for Sealed {
    fn from(stored: String) -> Self {
        Self(stored)
    }
}
