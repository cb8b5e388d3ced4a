//! Secrets at rest. Each is bound to its row's name, so one cannot be passed off as another.
//!
//! There are two formats, told apart by their first word:
//!
//! - `v1.<nonce and ciphertext>`: ChaCha20-Poly1305 under the encryption key.
//! - `c1.<encapsulated key and ciphertext>`: HPKE to the cluster key's public half. Cluster credentials use this,
//!   so that an API process can store one and never open one.

use std::collections::HashSet;

use aws_lc_rs::{
    aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey},
    hkdf,
};
use base64::{Engine, prelude::BASE64_STANDARD};
use rustls::crypto::{
    aws_lc_rs::hpke::DH_KEM_X25519_HKDF_SHA256_CHACHA20_POLY1305 as HPKE,
    hpke::{EncapsulatedSecret, Hpke, HpkePrivateKey, HpkePublicKey},
};
use serde::{Serialize, de::DeserializeOwned};
use sqlx::{Any, Executor, query, query_as, query_scalar};

use crate::{Error, Result, Store};

const CLUSTER_PRIVATE_KEY: &str = "cluster-key/private";
const CLUSTER_PUBLIC_KEY: &str = "cluster-key/public";
const ENCAPSULATED_LEN: usize = 32;

#[derive(Clone, PartialEq, Eq)]
pub struct Sealed(String);

impl Sealed {
    fn new(format: &str, head: &[u8], ciphertext: &[u8]) -> Self {
        Self(format!("{format}.{}", BASE64_STANDARD.encode([head, ciphertext].concat())))
    }

    fn bytes(&self, format: &str) -> Option<Vec<u8>> {
        BASE64_STANDARD.decode(self.0.strip_prefix(format)?.strip_prefix('.')?).ok()
    }
}

/// The first key seals. All of them open, which is how a key is replaced without stopping.
pub struct Keyring(Vec<LessSafeKey>);

impl Keyring {
    pub fn generate_key() -> String {
        BASE64_STANDARD.encode(rand::random::<[u8; 32]>())
    }

    /// Keys are separated by commas or line breaks.
    pub fn parse(text: &str) -> Result<Self> {
        let keys =
            text.split([',', '\n']).map(|key| key.trim().trim_start_matches('\u{feff}')).filter(|key| !key.is_empty());
        let keys: Vec<_> = keys.map(derive).collect::<Option<_>>().ok_or(Error::WeakKey)?;
        if keys.is_empty() { Err(Error::WeakKey) } else { Ok(Self(keys)) }
    }

    fn seal(&self, name: &str, mut bytes: Vec<u8>) -> Result<Sealed> {
        let nonce: [u8; NONCE_LEN] = rand::random();
        let sealed =
            self.0[0].seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::from(name), &mut bytes);
        sealed.map(|()| Sealed::new("v1", &nonce, &bytes)).map_err(|_| Error::Unusable(format!("cannot seal {name}")))
    }

    /// The plain bytes, and which key opened them.
    fn open(&self, name: &str, sealed: &Sealed) -> Result<(Vec<u8>, usize)> {
        let opened = sealed.bytes("v1").and_then(|bytes| {
            let (nonce, ciphertext) = bytes.split_first_chunk()?;
            self.0.iter().enumerate().find_map(|(index, key)| {
                let mut buffer = ciphertext.to_vec();
                let plain =
                    key.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::from(name), &mut buffer).ok()?;
                Some((plain.to_vec(), index))
            })
        });
        opened.ok_or_else(|| Error::WrongKey(name.into()))
    }
}

/// The key is not stretched, so it has to be random: this refuses what plainly is not.
fn derive(key: &str) -> Option<LessSafeKey> {
    let lower = key.to_lowercase().replace(['-', '_', ' '], "");
    let placeholder = ["changeme", "password", "example", "secretkey", "replaceme", "0123456789"]
        .iter()
        .any(|word| lower.contains(word));
    let repeats = key.as_bytes().windows(8).collect::<HashSet<_>>().len() + 7 < key.len();
    if key.len() < 32 || key.bytes().collect::<HashSet<_>>().len() < 9 || placeholder || repeats {
        return None;
    }
    let secret = hkdf::Salt::new(hkdf::HKDF_SHA256, b"keelward").extract(key.as_bytes());
    Some(LessSafeKey::new(UnboundKey::from(secret.expand(&[b"v1"], &CHACHA20_POLY1305).ok()?)))
}

/// Opens cluster credentials. Only a process that runs the gateway has one.
pub struct ClusterKey(HpkePrivateKey);

impl ClusterKey {
    pub fn open<T: DeserializeOwned>(&self, name: &str, sealed: &Sealed) -> Result<T> {
        let plain = sealed.bytes("c1").and_then(|bytes| {
            let (encapsulated, ciphertext) = bytes.split_at_checked(ENCAPSULATED_LEN)?;
            HPKE.open(&EncapsulatedSecret(encapsulated.into()), b"keelward", name.as_bytes(), ciphertext, &self.0).ok()
        });
        Ok(serde_json::from_slice(&plain.ok_or_else(|| Error::WrongKey(name.into()))?)?)
    }
}

pub(crate) async fn write(
    executor: impl Executor<'_, Database = Any>,
    name: &str,
    sealed: Option<&Sealed>,
) -> Result<()> {
    let statement = match sealed {
        Some(sealed) => query("INSERT INTO secrets VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET sealed = $2")
            .bind(name)
            .bind(&sealed.0),
        None => query("DELETE FROM secrets WHERE name = $1").bind(name),
    };
    statement.execute(executor).await?;
    Ok(())
}

impl Store {
    pub fn seal(&self, name: &str, value: &impl Serialize) -> Result<Sealed> {
        self.keyring.seal(name, serde_json::to_vec(value)?)
    }

    pub async fn sealed(&self, name: &str) -> Result<Option<Sealed>> {
        Ok(query_scalar("SELECT sealed FROM secrets WHERE name = $1")
            .bind(name)
            .fetch_optional(&self.pool)
            .await?
            .map(Sealed))
    }

    pub async fn secret<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let Some(sealed) = self.sealed(name).await? else { return Ok(None) };
        Ok(Some(serde_json::from_slice(&self.keyring.open(name, &sealed)?.0)?))
    }

    pub async fn put_secret(&self, name: &str, value: &impl Serialize) -> Result<()> {
        write(&self.pool, name, Some(&self.seal(name, value)?)).await
    }

    /// Replaces a secret, unless someone else has since `old` was read.
    pub async fn swap_sealed(&self, name: &str, old: &Sealed, new: &Sealed) -> Result<bool> {
        let swap = query("UPDATE secrets SET sealed = $1 WHERE name = $2 AND sealed = $3")
            .bind(&new.0)
            .bind(name)
            .bind(&old.0);
        Ok(swap.execute(&self.pool).await?.rows_affected() == 1)
    }

    /// Replicas that race to make a secret all end up with the same one.
    pub async fn secret_or_insert<T: Serialize + DeserializeOwned>(
        &self,
        name: &str,
        make: impl Fn() -> Result<T>,
    ) -> Result<T> {
        loop {
            if let Some(secret) = self.secret(name).await? {
                return Ok(secret);
            }
            let sealed = self.seal(name, &make()?)?;
            query("INSERT INTO secrets VALUES ($1, $2) ON CONFLICT DO NOTHING")
                .bind(name)
                .bind(sealed.0)
                .execute(&self.pool)
                .await?;
        }
    }

    /// Seals under the first key whatever an older one still holds. Returns how many secrets that was.
    pub async fn reseal(&self) -> Result<usize> {
        let all = query_as("SELECT name, sealed FROM secrets WHERE sealed LIKE 'v1.%' AND name <> $1")
            .bind(CLUSTER_PRIVATE_KEY);
        let all: Vec<(String, String)> = all.fetch_all(&self.pool).await?;
        let mut count = 0;
        for (name, sealed) in all {
            let sealed = Sealed(sealed);
            if let (plain, 1..) = self.keyring.open(&name, &sealed)? {
                count += usize::from(self.swap_sealed(&name, &sealed, &self.keyring.seal(&name, plain)?).await?);
            }
        }
        Ok(count)
    }

    /// Opens the cluster key, making it on first use, and leaves it sealed under the first key of `own`, or
    /// without `own` under the encryption key.
    pub async fn cluster_key(&self, own: Option<&Keyring>) -> Result<ClusterKey> {
        let keyring = own.unwrap_or(&self.keyring);
        let (public, private) = HPKE.generate_key_pair().map_err(|error| Error::Unusable(error.to_string()))?;
        let insert = query("INSERT INTO secrets VALUES ($1, $2), ($3, $4) ON CONFLICT DO NOTHING");
        let insert =
            insert.bind(CLUSTER_PRIVATE_KEY).bind(keyring.seal(CLUSTER_PRIVATE_KEY, private.secret_bytes().into())?.0);
        insert.bind(CLUSTER_PUBLIC_KEY).bind(self.seal(CLUSTER_PUBLIC_KEY, &public.0)?.0).execute(&self.pool).await?;

        let sealed =
            self.sealed(CLUSTER_PRIVATE_KEY).await?.ok_or_else(|| Error::WrongKey(CLUSTER_PRIVATE_KEY.into()))?;
        let inherited = |_| self.keyring.open(CLUSTER_PRIVATE_KEY, &sealed).map(|(plain, _)| (plain, usize::MAX));
        let (private, index) = keyring.open(CLUSTER_PRIVATE_KEY, &sealed).or_else(inherited)?;
        if index > 0 {
            self.swap_sealed(CLUSTER_PRIVATE_KEY, &sealed, &keyring.seal(CLUSTER_PRIVATE_KEY, private.clone())?)
                .await?;
        }
        Ok(ClusterKey(private.into()))
    }

    pub async fn seal_for_gateway(&self, name: &str, value: &impl Serialize) -> Result<Sealed> {
        let public = self.secret(CLUSTER_PUBLIC_KEY).await?;
        let public = public.ok_or_else(|| Error::Unusable("the gateway has never run; start it first".into()))?;
        let sealed = HPKE.seal(b"keelward", name.as_bytes(), &serde_json::to_vec(value)?, &HpkePublicKey(public));
        let (encapsulated, ciphertext) = sealed.map_err(|error| Error::Unusable(error.to_string()))?;
        Ok(Sealed::new("c1", &encapsulated.0, &ciphertext))
    }

    /// A keyed digest: it shows whether a secret has changed, and nothing about its value.
    pub fn fingerprint(&self, name: &str, value: &str) -> String {
        hex::encode(&self.mac(&[b"fingerprint", name.as_bytes(), value.as_bytes()])[..8])
    }
}
