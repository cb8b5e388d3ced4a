//! One document: an object, or a list of them. Each item is decoded as it is read, and each has a size limit, so
//! memory follows the objects kept and not the text.

use std::fmt;

use serde::{
    Deserialize, Deserializer,
    de::{DeserializeSeed, Error, MapAccess, SeqAccess, Visitor},
};
use serde_json::{Map, Value};

use super::{MAX_OBJECTS, decode, too_many};
use crate::{Problem, object::Object};

const MAX_VALUES_IN_OBJECT: usize = 500_000;

pub(super) struct Document {
    pub is_list: bool,
    pub entries: Vec<Entry>,
}

pub(super) struct Entry {
    pub object: Result<Object, Vec<Problem>>,
    /// The fewest bytes in which it could be written without aliases.
    pub weight: usize,
}

#[derive(Default)]
struct Scale {
    values: usize,
    bytes: usize,
}

impl Scale {
    fn entry(&self, value: Value) -> Entry {
        Entry { object: decode(value), weight: self.values + self.bytes }
    }

    fn text(&mut self, text: String) -> String {
        self.bytes += text.len();
        text
    }
}

impl<'de> DeserializeSeed<'de> for &mut Scale {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        self.values += 1;
        if self.values > MAX_VALUES_IN_OBJECT {
            return Err(Error::custom(format!("one object is over the limit of {MAX_VALUES_IN_OBJECT} values")));
        }
        deserializer.deserialize_any(self)
    }
}

/// Implements a visitor's methods for scalars that are not text.
macro_rules! visit_scalars {
    (|$value:pat_param| $result:expr) => {
        visit_scalars!(|$value| $result; visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64));

        fn visit_unit<E>(self) -> Result<Self::Value, E> {
            let $value = ();
            Ok($result)
        }
    };
    (|$value:pat_param| $result:expr; $($method:ident($type:ty)),+) => {$(
        fn $method<E>(self, $value: $type) -> Result<Self::Value, E> {
            Ok($result)
        }
    )+};
}
pub(super) use visit_scalars;

impl<'de> Visitor<'de> for &mut Scale {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a value")
    }

    visit_scalars!(|scalar| scalar.into());

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(self.text(text.into()).into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| seq.next_element_seed(&mut *self).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let mut fields = Map::new();
        while let Some(key) = map.next_key()? {
            fields.insert(self.text(key), map.next_value_seed(&mut *self)?);
        }
        Ok(fields.into())
    }
}

impl<'de> Deserialize<'de> for Document {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(TopLevel)
    }
}

struct TopLevel;

impl<'de> Visitor<'de> for TopLevel {
    type Value = Document;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object with apiVersion, kind and metadata, or a list of them")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Document, A::Error> {
        let mut entries = Vec::new();
        loop {
            let mut scale = Scale::default();
            match seq.next_element_seed(&mut scale)? {
                None => return Ok(Document { is_list: true, entries }),
                Some(_) if entries.len() == MAX_OBJECTS => return Err(Error::custom(too_many())),
                Some(value) => entries.push(scale.entry(value)),
            }
        }
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Document, A::Error> {
        let (mut scale, mut fields, mut items) = (Scale::default(), Map::new(), None);
        while let Some(key) = map.next_key::<String>()? {
            if key == "items" {
                items = map.next_value::<Option<Document>>()?;
            } else {
                fields.insert(key, map.next_value_seed(&mut scale)?);
            }
        }
        let is_list = fields.get("kind").and_then(Value::as_str).is_some_and(|kind| kind.ends_with("List"));
        match items {
            Some(items) if is_list => Ok(items),
            Some(_) => Err(Error::custom("`items` belongs only to `kind: List`")),
            None if is_list || fields.is_empty() => Ok(Document { is_list, entries: Vec::new() }),
            None => Ok(Document { is_list, entries: vec![scale.entry(fields.into())] }),
        }
    }
}
