//! JSON values, read as providers write them.

use serde_json::{Map, Value};

use crate::{Error, Result};

const MAX_TEXT_BYTES: usize = 1024;
const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

pub(crate) type Object = Map<String, Value>;

/// The object that is the body of a request.
pub(crate) fn parse_body(body: &[u8]) -> Result<Object> {
    match serde_json::from_slice::<Value>(body.strip_prefix(BYTE_ORDER_MARK).unwrap_or(body)) {
        Ok(Value::Object(object)) => Ok(object),
        Ok(_) => Err(Error::invalid_syntax("the body must be a JSON object")),
        Err(error) => Err(Error::invalid_syntax(format!("the body is not JSON: {error}"))),
    }
}

/// The field with this name in any case. An object that spells the name in two ways is refused.
pub(crate) fn field<'a>(object: &'a Object, name: &str) -> Result<Option<&'a Value>> {
    let mut found = object.iter().filter(|(key, _)| key.eq_ignore_ascii_case(name));
    let Some((_, value)) = found.next() else { return Ok(None) };
    if found.next().is_some() {
        return Err(Error::invalid_syntax(format!("`{name}` is given twice")));
    }
    Ok(Some(value))
}

/// The elements of a list. Null has none, and any other value counts as a list of one.
pub(crate) fn elements(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(elements) => elements.as_slice(),
        _ => std::slice::from_ref(value),
    }
}

/// The text of an attribute, or `None` if it is null or blank. A number counts as its digits.
pub(crate) fn text(name: &str, value: &Value) -> Result<Option<String>> {
    match value {
        Value::Null => Ok(None),
        Value::Number(number) => Ok(Some(number.to_string())),
        Value::String(text) if text.len() > MAX_TEXT_BYTES => {
            Err(Error::invalid_value(format!("`{name}` is longer than {MAX_TEXT_BYTES} bytes")))
        }
        Value::String(text) if text.trim().is_empty() => Ok(None),
        Value::String(text) => Ok(Some(text.clone())),
        _ => Err(Error::invalid_value(format!("`{name}` must be a string"))),
    }
}

/// A boolean, which Microsoft Entra ID writes as `"True"` or `"False"`.
pub(crate) fn boolean(name: &str, value: &Value) -> Result<bool> {
    match value {
        Value::Bool(boolean) => Ok(*boolean),
        Value::String(text) if text.eq_ignore_ascii_case("true") => Ok(true),
        Value::String(text) if text.eq_ignore_ascii_case("false") => Ok(false),
        _ => Err(Error::invalid_value(format!("`{name}` must be true or false"))),
    }
}
