//! How the parts of a recording are sealed. This is a stored format: a nonce, and then ChaCha20-Poly1305 of Zstandard.

use aws_lc_rs::{
    aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey},
    digest::{Context, SHA256},
};

use crate::{
    error::{Error, Result},
    store::Store,
};

/// The fastest that still codes by frequency.
const COMPRESSION_LEVEL: i32 = 1;

/// A part of one recording.
#[derive(Debug, Clone, Copy)]
pub(super) enum Part {
    Row,
    Chunk(i64),
}

impl Part {
    fn aad(self) -> Aad<String> {
        Aad::from(match self {
            Self::Row => "row".into(),
            Self::Chunk(number) => format!("chunk/{number}"),
        })
    }
}

impl Store {
    pub(super) fn seal_part(&self, recording: &str, part: Part, plaintext: &[u8]) -> Result<Vec<u8>> {
        let failed = || Error::Unusable(format!("cannot seal the recording {recording}"));
        let nonce: [u8; NONCE_LEN] = rand::random();
        let mut buffer = zstd::bulk::compress(plaintext, COMPRESSION_LEVEL)?;
        let key = self.recording_key(recording).ok_or_else(failed)?;
        key.seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), part.aad(), &mut buffer)
            .map_err(|_| failed())?;
        Ok([&nonce[..], &buffer].concat())
    }

    /// It is `None` unless these bytes were sealed as this part of this recording.
    pub(super) fn open_part(&self, recording: &str, part: Part, mut sealed: Vec<u8>) -> Option<Vec<u8>> {
        let (nonce, ciphertext) = sealed.split_first_chunk_mut::<NONCE_LEN>()?;
        let key = self.recording_key(recording)?;
        let compressed = key.open_in_place(Nonce::assume_unique_for_key(*nonce), part.aad(), ciphertext).ok()?;
        zstd::decode_all(&*compressed).ok()
    }

    /// It comes from the audit key, which is a sealed secret. So a new encryption key rewrites no recording.
    fn recording_key(&self, recording: &str) -> Option<LessSafeKey> {
        let material = self.mac(&[b"recording-key", recording.as_bytes()]);
        Some(LessSafeKey::new(UnboundKey::new(&CHACHA20_POLY1305, &material).ok()?))
    }
}

/// The digest of a recording after one more chunk. It is of the sealed bytes, so it confirms no guess at their content.
pub(super) fn digest_after(earlier: &str, sealed: &[u8]) -> String {
    let mut context = Context::new(&SHA256);
    context.update(earlier.as_bytes());
    context.update(sealed);
    hex::encode(context.finish())
}
