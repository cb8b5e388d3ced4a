//! A release's values, which are read only to check them and to keep them out of errors.

use base64::{Engine, prelude::BASE64_STANDARD};
use keelward_authority::{Error, Result};
use keelward_policy::load::{Source, parse_documents};
use serde_json::Value;

const LARGEST_VALUES: usize = 1 << 20;

pub(super) fn parse(values: &str) -> Result<Vec<Value>> {
    if values.len() > LARGEST_VALUES {
        return Err(Error::bad_input(format!("Helm values are limited to {} MiB", LARGEST_VALUES >> 20)));
    }
    let unreadable = |line: Option<usize>| {
        Error::bad_input(format!(
            "the values are not a YAML map{}",
            line.map(|line| format!(" (line {line})")).unwrap_or_default()
        ))
    };
    let documents = parse_documents::<Value>(&Source::new("values", values))
        .map_err(|problem| unreadable(problem.position.map(|at| at.line)))?;
    if !documents.iter().all(Value::is_object) {
        return Err(unreadable(None));
    }
    Ok(documents)
}

/// The texts in values, as they might come back in an error. Very short ones would hide ordinary words.
pub(super) fn texts(mut open: Vec<Value>) -> Vec<String> {
    let mut texts = Vec::new();
    while let Some(value) = open.pop() {
        match value {
            Value::Object(fields) => open.extend(fields.into_iter().map(|(_, value)| value)),
            Value::Array(items) => open.extend(items),
            Value::String(text) if text.len() >= 4 => {
                let quoted = Value::from(&*text).to_string();
                texts.extend(
                    [BASE64_STANDARD.encode(&text), quoted[1..quoted.len() - 1].into()]
                        .into_iter()
                        .chain(text.lines().map(|line| line.trim().into())),
                );
            }
            Value::Number(number) => texts.push(number.to_string()),
            _ => {}
        }
    }
    texts.retain(|text| text.len() >= 4);
    texts
}
