//! Positions in the chain, and the MAC that leads from one to the next.

use std::{fmt, str::FromStr};

use aws_lc_rs::hmac;
use serde::{Deserialize, Serialize};

use crate::store::Store;

/// A position in the chain, written `<id>:<mac>`. The default is the position before the first record.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Link {
    /// The ID of the record.
    pub id: i64,
    /// Its MAC, in lower-case hexadecimal.
    pub mac: String,
}

impl fmt::Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.id, self.mac)
    }
}

impl FromStr for Link {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if let Some((id, mac)) = text.trim().split_once(':')
            && let Ok(id) = id.parse()
        {
            return Ok(Self { id, mac: mac.to_lowercase() });
        }
        Err(format!("{text:?} is not a chain head; `audit verify` prints one like 42:9f3c..."))
    }
}

impl Store {
    /// The MAC of some parts under the audit key. Each comes after its length, so bytes cannot move from one part to
    /// the next. The first part says what the MAC is for, so that one made for one use is no good for another.
    pub(crate) fn mac(&self, parts: &[&[u8]]) -> Vec<u8> {
        let mut context = hmac::Context::with_key(&self.audit_key);
        for part in parts {
            context.update(&(part.len() as u64).to_be_bytes());
            context.update(part);
        }
        context.sign().as_ref().into()
    }

    /// The position of a record with this body that follows `previous`.
    pub(super) fn link_after(&self, previous: &Link, body: &str) -> Link {
        let id = previous.id + 1;
        let mac = self.mac(&[b"record", &id.to_be_bytes(), previous.mac.as_bytes(), body.as_bytes()]);
        Link { id, mac: hex::encode(mac) }
    }
}
