//! Reading the body of a GraphQL request, at a cost that is bounded for each principal.

use std::{
    fmt,
    sync::{Arc, Weak},
    time::Duration,
};

use axum::body::{Body, Bytes, to_bytes};
use jiff::Timestamp;
use keelward_authority::{Error, Result, State};
use keelward_policy::syntax::Principal;
use parking_lot::Mutex;
use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::timeout,
};
use weak_table::WeakValueHashMap;

const MEBIBYTE: usize = 1 << 20;
/// Room for a chart.
const LARGEST_BODY: usize = 16 * MEBIBYTE;
/// Room for the largest policy, escaped as JSON.
const LARGEST_BODY_OF_ADMIN: usize = 128 * MEBIBYTE;
/// Room for the most questions that `check` takes. A value of two bytes takes a hundred times that once it is parsed.
const MOST_VALUES: usize = 100_000;
/// A body up to this size is quick to handle, whatever is in it.
pub(super) const LARGEST_SMALL_BODY: usize = 64 << 10;
const BODY_TIMEOUT: Duration = Duration::from_secs(120);

/// How much one caller may send.
#[derive(Debug, Clone, Copy)]
pub(super) struct BodyLimits {
    bytes: usize,
    values: usize,
}

impl BodyLimits {
    pub fn of(who: &Principal, state: &State) -> Self {
        let is_admin = state.policy.is_admin(who, Timestamp::now());
        // The items of the catalogue are JSON of any shape.
        let sends_items = is_admin || state.may_push_items(who);
        Self {
            bytes: if is_admin { LARGEST_BODY_OF_ADMIN } else { LARGEST_BODY },
            values: if sends_items { usize::MAX } else { MOST_VALUES },
        }
    }

    pub async fn read(self, body: Body) -> Result<Bytes> {
        let too_large = || {
            Error::bad_input(format!(
                "the request is over the limit of {} MiB, or did not arrive",
                self.bytes / MEBIBYTE
            ))
        };
        if http_body::Body::size_hint(&body).lower() > self.bytes as u64 {
            return Err(too_large());
        }
        match timeout(BODY_TIMEOUT, to_bytes(body, self.bytes)).await {
            Ok(Ok(bytes)) => Ok(bytes),
            _ => Err(too_large()),
        }
    }

    /// Counts the values before it builds any of them.
    pub fn parse(self, body: &[u8]) -> Result<async_graphql::Request> {
        let mut room = self.values;
        let counted = ValueCounter(&mut room).deserialize(&mut serde_json::Deserializer::from_slice(body));
        if counted.is_err() && room == 0 {
            return Err(Error::bad_input(format!("the request is over the limit of {} JSON values", self.values)));
        }
        // Serde's own words could quote a kubeconfig or Helm values.
        serde_json::from_slice(body)
            .map_err(|error| Error::bad_input(format!("the body is not a GraphQL request (column {})", error.column())))
    }
}

/// One principal's large requests are handled one at a time.
#[derive(Default)]
pub(super) struct Turns(Mutex<WeakValueHashMap<Principal, Weak<Semaphore>>>);

impl Turns {
    pub async fn wait(&self, who: &Principal) -> Result<OwnedSemaphorePermit> {
        let queue = self.0.lock().entry(who.clone()).or_insert_with(|| Arc::new(Semaphore::new(1)));
        queue.acquire_owned().await.map_err(Error::internal)
    }
}

/// Reads a JSON value, takes one from the room that is left for it and for each value inside, and keeps nothing.
struct ValueCounter<'a>(&'a mut usize);

impl<'de> DeserializeSeed<'de> for ValueCounter<'_> {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl ValueCounter<'_> {
    fn count<E: de::Error>(&mut self) -> Result<(), E> {
        *self.0 = self.0.checked_sub(1).ok_or_else(|| E::custom("too many values"))?;
        Ok(())
    }
}

impl<'de> Visitor<'de> for ValueCounter<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("JSON")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(ValueCounter(self.0))?.is_some() {}
        self.count()
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut fields: A) -> Result<(), A::Error> {
        while fields.next_entry_seed(std::marker::PhantomData::<IgnoredAny>, ValueCounter(self.0))?.is_some() {}
        self.count()
    }

    fn visit_str<E: de::Error>(mut self, _: &str) -> Result<(), E> {
        self.count()
    }

    fn visit_u64<E: de::Error>(mut self, _: u64) -> Result<(), E> {
        self.count()
    }

    fn visit_i64<E: de::Error>(mut self, _: i64) -> Result<(), E> {
        self.count()
    }

    fn visit_f64<E: de::Error>(mut self, _: f64) -> Result<(), E> {
        self.count()
    }

    fn visit_bool<E: de::Error>(mut self, _: bool) -> Result<(), E> {
        self.count()
    }

    fn visit_unit<E: de::Error>(mut self) -> Result<(), E> {
        self.count()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn values_of_every_type_count_and_text_that_looks_like_json_does_not() {
        let variables = json!({"all": [1, -1, 0.5, true, null, {}, [], "[{},{},{},{}]"]});
        let body = json!({"query": "{ me { id } }", "variables": variables}).to_string();
        let parse = |values| BodyLimits { bytes: LARGEST_BODY, values }.parse(body.as_bytes());
        assert!(parse(12).is_ok());
        assert_eq!(parse(11).unwrap_err().to_string(), "the request is over the limit of 11 JSON values");
    }
}
