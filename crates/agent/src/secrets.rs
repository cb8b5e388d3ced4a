//! The agent's two Secrets: the enrolment that it was installed with, and the keys that it has made.
//!
//! A key is written to the cluster before the server hears of it, and the agent offers all the keys that it has. So it
//! is not shut out by a crash in the middle of a renewal, or by a server that was restored from a backup.

use std::sync::Arc;

use k8s_openapi::{ByteString, api::core::v1::Secret};
use keelward_authority::digest_of;
use keelward_fleet::{Failure, kubeconfig::Operator};
use keelward_kubernetes::{
    agent::{ENROLMENT_SECRET, Enrolment, KEYS_SECRET},
    installation::SYSTEM_NAMESPACE,
};
use keelward_policy::Invalid;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize, de::IgnoredAny};

const KEYS_ENTRY: &str = "keys.json";
const MOST_KEYS: usize = 8;
const MOST_CONFLICTS: usize = 5;

/// One key, as it is stored. Agents of two releases run together, so this is a stored format.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Key {
    secret: String,
    /// The digest of what it was made for. Two agents that are asked for the same key then make one between them.
    made_for: String,
}

/// Reads and writes the Secrets, with the agent's own credentials.
pub(crate) struct Secrets {
    own: Arc<Operator>,
    last_keys: Mutex<Vec<String>>,
}

impl Secrets {
    pub fn new(own: Arc<Operator>) -> Self {
        Self { own, last_keys: Mutex::default() }
    }

    pub async fn enrolment(&self) -> Result<Enrolment, Failure> {
        let secret = self.read(ENROLMENT_SECRET).await?;
        Enrolment::from_secret(&secret)
            .map_err(|entry| Invalid::new(format!("the Secret {ENROLMENT_SECRET} has no entry `{entry}`")).into())
    }

    /// Every key, the newest first.
    pub async fn keys(&self) -> Result<Vec<String>, Failure> {
        let keys: Vec<String> = keys_in(&self.read(KEYS_SECRET).await?).into_iter().map(|key| key.secret).collect();
        self.last_keys.lock().clone_from(&keys);
        Ok(keys)
    }

    /// What [`Secrets::keys`] last gave. The server asks for that after each change of the key.
    pub fn last_keys(&self) -> Vec<String> {
        self.last_keys.lock().clone()
    }

    /// The key for an enrolment or a renewal, which is made and stored unless another agent has done that.
    pub async fn key_for(&self, occasion: &str) -> Result<String, Failure> {
        let made_for = digest_of(occasion);
        let mut conflicts = 0;
        loop {
            let mut secret = self.read(KEYS_SECRET).await?;
            let mut keys = keys_in(&secret);
            if let Some(key) = keys.iter().find(|key| key.made_for == made_for) {
                return Ok(key.secret.clone());
            }

            let new = hex::encode(rand::random::<[u8; 32]>());
            keys.insert(0, Key { secret: new.clone(), made_for: made_for.clone() });
            keys.truncate(MOST_KEYS);
            let entry = ByteString(serde_json::to_vec(&keys).expect("text can be written as JSON"));
            secret.data.get_or_insert_default().insert(KEYS_ENTRY.into(), entry);
            // The Secret has its version, so this fails if another agent has written it since it was read.
            match self.own.writer.replace::<IgnoredAny>(&path_of(KEYS_SECRET), &secret).await {
                Ok(_) => return Ok(new),
                Err(failure) if failure.code() == Some(409) && conflicts < MOST_CONFLICTS => conflicts += 1,
                Err(failure) => return Err(failure),
            }
        }
    }

    async fn read(&self, name: &str) -> Result<Secret, Failure> {
        let missing = || {
            let invalid = Invalid::new(format!("there is no Secret {name} in {SYSTEM_NAMESPACE}"));
            invalid.hint("`keelward cluster add --agent` installs it, and so does `cluster apply --agent`").into()
        };
        self.own.writer.find(&path_of(name)).await?.ok_or_else(missing)
    }
}

fn path_of(name: &str) -> String {
    format!("/api/v1/namespaces/{SYSTEM_NAMESPACE}/secrets/{name}")
}

/// An entry that cannot be read counts as no keys, so that a new enrolment mends it.
fn keys_in(secret: &Secret) -> Vec<Key> {
    let Some(entry) = secret.data.as_ref().and_then(|data| data.get(KEYS_ENTRY)) else { return Vec::new() };
    serde_json::from_slice(&entry.0).unwrap_or_default()
}
