//! Reads one YAML document, which is an object or a list of them.
//!
//! Each object has a size limit, and is decoded as soon as it has been read. So a long list is never held as one JSON
//! value, and memory follows the objects that are kept.

use std::fmt;

use serde::{
    Deserialize, Deserializer,
    de::{DeserializeSeed, Error, MapAccess, SeqAccess, Visitor},
};
use serde_json::{Map, Value};

use super::{MAX_OBJECTS, decode::decode, limits::too_many};
use crate::{Problem, object::Object};

const MAX_VALUES_IN_OBJECT: usize = 500_000;

/// The objects of one document.
pub(super) struct Document {
    /// Whether the objects were written as a list, either bare or as the `items` of a `kind: List`.
    pub is_list: bool,
    pub entries: Vec<Entry>,
}

/// One object of a document, or what is wrong with it.
pub(super) struct Entry {
    pub object: Result<Object, Vec<Problem>>,
    /// The fewest bytes in which it could be written without aliases.
    pub expanded_size: usize,
}

impl<'de> Deserialize<'de> for Document {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(DocumentVisitor)
    }
}

struct DocumentVisitor;

impl<'de> Visitor<'de> for DocumentVisitor {
    type Value = Document;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object with apiVersion, kind and metadata, or a list of them")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Document, A::Error> {
        let mut entries = Vec::new();
        loop {
            let mut reader = ObjectReader::default();
            let Some(value) = seq.next_element_seed(&mut reader)? else {
                return Ok(Document { is_list: true, entries });
            };
            if entries.len() == MAX_OBJECTS {
                return Err(Error::custom(too_many()));
            }
            entries.push(reader.finish(value));
        }
    }

    /// A map is one object or a `kind: List`. That is not known until the end, because `kind` may follow `items`.
    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Document, A::Error> {
        let mut reader = ObjectReader::default();
        let mut fields = Map::new();
        let mut items = None;
        while let Some(key) = map.next_key::<String>()? {
            if key == "items" {
                items = map.next_value::<Option<Document>>()?;
            } else {
                fields.insert(key, map.next_value_seed(&mut reader)?);
            }
        }

        let is_list = fields.get("kind").and_then(Value::as_str).is_some_and(|kind| kind.ends_with("List"));
        // With a misspelled `items`, a list would load as nothing, and its denies would be lost in silence.
        let stray_field = fields.keys().find(|key| !matches!(key.as_str(), "apiVersion" | "kind" | "metadata"));
        if is_list
            && items.is_none()
            && let Some(stray_field) = stray_field
        {
            return Err(Error::custom(format!(
                "a list keeps its objects in `items`, and this one has `{stray_field}`"
            )));
        }
        match items {
            Some(items) if is_list => Ok(items),
            Some(_) => Err(Error::custom("`items` belongs only to `kind: List`")),
            None if is_list || fields.is_empty() => Ok(Document { is_list, entries: Vec::new() }),
            None => Ok(Document { is_list, entries: vec![reader.finish(Value::Object(fields))] }),
        }
    }
}

/// Reads one object as JSON, and measures it on the way. What an alias stands for counts each time that it is used.
#[derive(Default)]
struct ObjectReader {
    /// How many scalars, lists and maps it has read.
    values: usize,
    /// The length of all of their keys and strings.
    text_bytes: usize,
}

impl ObjectReader {
    /// Decodes the object that has been read.
    fn finish(self, value: Value) -> Entry {
        Entry { object: decode(value), expanded_size: self.values + self.text_bytes }
    }
}

impl<'de> DeserializeSeed<'de> for &mut ObjectReader {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        self.values += 1;
        if self.values > MAX_VALUES_IN_OBJECT {
            return Err(Error::custom(format!("one object is over the limit of {MAX_VALUES_IN_OBJECT} values")));
        }
        deserializer.deserialize_any(self)
    }
}

/// Implements a visitor's methods for booleans, numbers and null, from one closure that takes any of them.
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

impl<'de> Visitor<'de> for &mut ObjectReader {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a value")
    }

    visit_scalars!(|scalar| scalar.into());

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        self.text_bytes += text.len();
        Ok(Value::String(text.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = seq.next_element_seed(&mut *self)? {
            items.push(item);
        }
        Ok(Value::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let mut fields = Map::new();
        while let Some(key) = map.next_key::<String>()? {
            self.text_bytes += key.len();
            fields.insert(key, map.next_value_seed(&mut *self)?);
        }
        Ok(Value::Object(fields))
    }
}
