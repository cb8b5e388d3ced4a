//! The operator's encryption keys, and the format `v1` that they seal.

use std::collections::HashSet;

use aws_lc_rs::{
    aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey},
    hkdf,
};
use base64::{Engine, prelude::BASE64_STANDARD};

use super::sealed::Sealed;
use crate::error::{Error, Result};

const FORMAT: &str = "v1";
// What HKDF is given besides the operator's key. These are a part of the stored format.
const SALT: &[u8] = b"keelward";
const INFO: &[&[u8]] = &[b"v1"];

/// Some editors begin a file with this.
const BYTE_ORDER_MARK: char = '\u{feff}';

const MIN_KEY_LENGTH: usize = 32;
const MIN_DISTINCT_BYTES: usize = 9;
/// A random key does not have the same run of this many bytes twice.
const REPEAT_LENGTH: usize = 8;
/// Words from keys that someone meant to replace.
const PLACEHOLDERS: [&str; 6] = ["changeme", "password", "example", "secretkey", "replaceme", "0123456789"];

/// One or more keys. The first seals, and all of them open, which is how a key is replaced without stopping.
pub struct Keyring {
    /// There is at least one.
    keys: Vec<LessSafeKey>,
}

/// A secret in the clear.
pub(super) struct Opened {
    pub plaintext: Vec<u8>,
    /// Whether it was sealed with a key other than the first.
    pub needs_resealing: bool,
}

impl Keyring {
    /// A new random key, as text that [`Keyring::parse`] takes.
    pub fn generate_key() -> String {
        BASE64_STANDARD.encode(rand::random::<[u8; 32]>())
    }

    /// Reads keys that are separated by commas or line breaks. There must be at least one, and none may be weak.
    pub fn parse(text: &str) -> Result<Self> {
        let mut keys = Vec::new();
        for key in text.split([',', '\n']) {
            let key = key.trim().trim_start_matches(BYTE_ORDER_MARK);
            if key.is_empty() {
                continue;
            }
            if is_weak(key) {
                return Err(Error::WeakKey);
            }
            keys.push(derive(key)?);
        }
        if keys.is_empty() {
            return Err(Error::WeakKey);
        }
        Ok(Self { keys })
    }

    /// Seals a secret for the row of this name, with the first key.
    pub(super) fn seal(&self, name: &str, plaintext: Vec<u8>) -> Result<Sealed> {
        let nonce: [u8; NONCE_LEN] = rand::random();
        let mut buffer = plaintext;
        self.keys[0]
            .seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::from(name), &mut buffer)
            .map_err(|_| Error::Unusable(format!("cannot seal {name}")))?;
        Ok(Sealed::new(FORMAT, &nonce, &buffer))
    }

    /// Opens the secret of the row of this name, with whichever key sealed it.
    pub(super) fn open(&self, name: &str, sealed: &Sealed) -> Result<Opened> {
        let wrong_key = || Error::WrongKey(name.into());
        let bytes = sealed.bytes(FORMAT).ok_or_else(wrong_key)?;
        let (nonce, ciphertext) = bytes.split_first_chunk::<NONCE_LEN>().ok_or_else(wrong_key)?;
        for (index, key) in self.keys.iter().enumerate() {
            // An attempt that fails spoils the buffer.
            let mut buffer = ciphertext.to_vec();
            let nonce = Nonce::assume_unique_for_key(*nonce);
            if let Ok(plaintext) = key.open_in_place(nonce, Aad::from(name), &mut buffer) {
                return Ok(Opened { plaintext: plaintext.to_vec(), needs_resealing: index > 0 });
            }
        }
        Err(wrong_key())
    }
}

/// A key is not stretched, so it has to be random. This finds one that plainly is not.
fn is_weak(key: &str) -> bool {
    let distinct_bytes: HashSet<u8> = key.bytes().collect();
    key.len() < MIN_KEY_LENGTH || distinct_bytes.len() < MIN_DISTINCT_BYTES || is_placeholder(key) || has_repeat(key)
}

fn is_placeholder(key: &str) -> bool {
    let without_separators = key.to_lowercase().replace(['-', '_', ' '], "");
    PLACEHOLDERS.iter().any(|word| without_separators.contains(word))
}

fn has_repeat(key: &str) -> bool {
    let mut seen = HashSet::new();
    for run in key.as_bytes().windows(REPEAT_LENGTH) {
        if !seen.insert(run) {
            return true;
        }
    }
    false
}

/// The cipher's key for a key that the operator gave.
fn derive(key: &str) -> Result<LessSafeKey> {
    let secret = hkdf::Salt::new(hkdf::HKDF_SHA256, SALT).extract(key.as_bytes());
    let material = secret.expand(INFO, &CHACHA20_POLY1305).map_err(|_| Error::WeakKey)?;
    Ok(LessSafeKey::new(UnboundKey::from(material)))
}
