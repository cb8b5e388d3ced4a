//! Masks a list of Secrets as it arrives, holding one of them at a time.
//!
//! Only the list's outermost punctuation is read here. Every value goes through `serde_json` and the types of
//! [`keelward_kubernetes::masking`]. Nothing blocks a thread, so a reader that stalls costs only its buffers.

use bytes::{Buf, Bytes, BytesMut};
use keelward_fleet::{Body, BoxError};
use keelward_kubernetes::masking::{Form, Metadata, Object, Row, Unmaskable};
use serde::{
    Serialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::Value;
use tokio_util::codec::Decoder;

use crate::bodies::{self, LARGEST_OBJECT};

/// The same list or Table, with every Secret in it masked.
pub(super) fn masked(body: Body, form: Form) -> Body {
    bodies::decoded(body, ListMasker::new(form))
}

/// What comes next in `{"kind": ..., "items": [..., ...]}`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Expecting {
    /// The opening brace.
    List,
    /// The name of a field, or the closing brace.
    Key,
    /// The value of this field.
    ValueOf(Field),
    /// An element of this field's array, or the closing bracket.
    ElementOf(Field),
    /// The list has ended.
    Nothing,
}

/// A field of a list or of a Table.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Field {
    Items,
    Rows,
    Metadata,
    /// It says nothing of any one Secret, and passes as it is.
    Harmless,
    /// It might hold anything, so it is written as `null`.
    Unknown,
}

impl Field {
    fn named(key: &str) -> Self {
        match key {
            "items" => Self::Items,
            "rows" => Self::Rows,
            "metadata" => Self::Metadata,
            "kind" | "apiVersion" | "columnDefinitions" => Self::Harmless,
            _ => Self::Unknown,
        }
    }
}

/// The result of reading one mark or value.
enum Step {
    Done,
    NeedsMore,
}

struct ListMasker {
    form: Form,
    expecting: Expecting,
    /// An unfinished value is parsed again only when the input has doubled, so a large one takes linear time.
    wanted_bytes: usize,
}

impl ListMasker {
    fn new(form: Form) -> Self {
        Self { form, expecting: Expecting::List, wanted_bytes: 0 }
    }

    /// Masks all that is complete in `input`.
    fn drain(&mut self, input: &mut BytesMut) -> Result<Option<Bytes>, BoxError> {
        let mut output = Vec::new();
        while let Step::Done = self.step(input, &mut output)? {}
        if input.len() > LARGEST_OBJECT {
            return Err(Unmaskable.into());
        }
        self.wanted_bytes = 2 * input.len();
        Ok(if output.is_empty() { None } else { Some(output.into()) })
    }

    /// Copies one punctuation mark, or masks one value.
    fn step(&mut self, input: &mut BytesMut, output: &mut Vec<u8>) -> Result<Step, BoxError> {
        input.advance(input.len() - input.trim_ascii_start().len());
        let Some(&mark) = input.first() else { return Ok(Step::NeedsMore) };
        self.expecting = match (self.expecting, mark) {
            (Expecting::List, b'{') | (Expecting::ElementOf(_), b']') => Expecting::Key,
            (Expecting::Key, b'}') => Expecting::Nothing,
            (Expecting::Key | Expecting::ElementOf(_), b',') | (Expecting::ValueOf(_), b':') => self.expecting,
            (Expecting::ValueOf(field @ (Field::Items | Field::Rows)), b'[') => Expecting::ElementOf(field),
            _ => return self.mask_value(input, output),
        };
        output.push(mark);
        input.advance(1);
        Ok(Step::Done)
    }

    fn mask_value(&mut self, input: &mut BytesMut, output: &mut Vec<u8>) -> Result<Step, BoxError> {
        let form = self.form;
        match self.expecting {
            Expecting::ElementOf(Field::Rows) => rewrite(input, output, |row: Row| row.masked(form)),
            Expecting::ElementOf(_) => rewrite(input, output, |item: Object| item.masked(form)),
            Expecting::Key => rewrite(input, output, |key: String| {
                self.expecting = Expecting::ValueOf(Field::named(&key));
                key
            }),
            Expecting::ValueOf(field) => {
                let step = match field {
                    Field::Metadata => rewrite(input, output, |metadata: Metadata| metadata)?,
                    Field::Harmless => rewrite(input, output, |value: Value| value)?,
                    Field::Items | Field::Rows | Field::Unknown => rewrite(input, output, |_: IgnoredAny| Value::Null)?,
                };
                if let Step::Done = step {
                    self.expecting = Expecting::Key;
                }
                Ok(step)
            }
            Expecting::List | Expecting::Nothing => Err(Unmaskable.into()),
        }
    }
}

/// Takes one JSON value off `input`, and writes what `change` makes of it.
fn rewrite<T: DeserializeOwned, U: Serialize>(
    input: &mut BytesMut,
    output: &mut Vec<u8>,
    change: impl FnOnce(T) -> U,
) -> Result<Step, BoxError> {
    let mut values = serde_json::Deserializer::from_slice(input).into_iter::<T>();
    let parsed = values.next();
    let length = values.byte_offset();
    match parsed {
        // A number at the very end may have more digits to come.
        Some(Ok(_)) if length == input.len() => Ok(Step::NeedsMore),
        Some(Ok(value)) => {
            serde_json::to_writer(output, &change(value))?;
            input.advance(length);
            Ok(Step::Done)
        }
        Some(Err(error)) if error.is_eof() => Ok(Step::NeedsMore),
        _ => Err(Unmaskable.into()),
    }
}

impl Decoder for ListMasker {
    type Item = Bytes;
    type Error = BoxError;

    fn decode(&mut self, input: &mut BytesMut) -> Result<Option<Bytes>, BoxError> {
        if input.len() < self.wanted_bytes { Ok(None) } else { self.drain(input) }
    }

    /// A list that breaks off must not end as if it were whole.
    fn decode_eof(&mut self, input: &mut BytesMut) -> Result<Option<Bytes>, BoxError> {
        let rest = self.drain(input)?;
        if self.expecting == Expecting::Nothing { Ok(rest) } else { Err(Unmaskable.into()) }
    }
}

#[cfg(test)]
mod tests {
    use keelward_kubernetes::masking::mask_secret;
    use serde_json::json;

    use super::*;

    /// The output, and the most input that was ever held.
    fn mask_in_chunks(text: &str, size: usize) -> Result<(Value, usize), BoxError> {
        let mut masker = ListMasker::new(Form::Masked);
        let mut input = BytesMut::new();
        let mut output: Vec<u8> = Vec::new();
        let mut held: usize = 0;
        for chunk in text.as_bytes().chunks(size) {
            input.extend_from_slice(chunk);
            held = held.max(input.len());
            output.extend(masker.decode(&mut input)?.unwrap_or_default());
        }
        output.extend(masker.decode_eof(&mut input)?.unwrap_or_default());
        Ok((serde_json::from_slice(&output).unwrap(), held))
    }

    fn secret() -> Value {
        json!({"metadata": {"name": "a\"]}é", "annotations": {"note": "planted"}}, "data": {"k": "planted"}})
    }

    #[test]
    fn a_list_and_a_table_are_masked_wherever_their_chunks_end() {
        let list = |secret: Value, later: Value| {
            let metadata = json!({"continue": "x", "remainingItemCount": 12});
            let rows = json!([{"cells": ["a", 1], "object": secret}]);
            json!({"kind": "List", "later": later, "metadata": metadata, "items": [secret, secret], "rows": rows})
        };
        let expected = list(mask_secret(secret()).unwrap(), Value::Null);
        for later in [json!({"k": "planted"}), json!(1234)] {
            let text = format!("{:#}\n", list(secret(), later));
            for size in 1..=text.len() {
                assert_eq!(mask_in_chunks(&text, size).unwrap().0, expected, "in chunks of {size}");
            }
        }
    }

    #[test]
    fn a_long_list_is_never_held_whole() {
        let text = json!({"items": vec![secret(); 5000]}).to_string();
        let (masked, held) = mask_in_chunks(&text, 1000).unwrap();
        assert_eq!(masked["items"].as_array().unwrap().len(), 5000);
        assert!(held < 1200, "{held} bytes were held");
    }

    #[test]
    fn a_list_that_breaks_off_or_is_no_list_is_an_error_that_quotes_nothing() {
        let whole = json!({"items": [secret()]}).to_string();
        let cut = (0..whole.len()).filter_map(|length| whole.get(..length));
        for text in cut.chain([r#"{"items": ["planted"]}"#, r#"["planted"]"#, r#"{} "planted""#]) {
            let error = mask_in_chunks(text, 7).unwrap_err();
            assert_eq!(error.to_string(), Unmaskable.to_string(), "{text}");
        }
    }
}
