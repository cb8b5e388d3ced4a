//! The values that a caller gives. Helm gets their text, so they are parsed only to check them and to hide them.

use keelward_authority::{Error, Result};
use keelward_policy::load::{Source, parse_documents};
use serde_json::Value;

const LARGEST_VALUES: usize = 1 << 20;

/// Each YAML document of the values, all of which must be maps.
pub(crate) fn parse(values: &str) -> Result<Vec<Value>> {
    if values.len() > LARGEST_VALUES {
        return Err(Error::bad_input(format!("Helm values are limited to {} MiB", LARGEST_VALUES >> 20)));
    }
    // The parser's own words could quote a value.
    let documents = parse_documents::<Value>(&Source::new("values", values))
        .map_err(|problem| not_a_map(problem.position.map(|position| position.line)))?;
    if !documents.iter().all(Value::is_object) {
        return Err(not_a_map(None));
    }
    Ok(documents)
}

fn not_a_map(line: Option<usize>) -> Error {
    match line {
        Some(line) => Error::bad_input(format!("the values are not a YAML map (line {line})")),
        None => Error::bad_input("the values are not a YAML map"),
    }
}

#[cfg(test)]
mod tests {
    use keelward_lab::check_each;
    use serde_json::json;

    use super::*;

    #[test]
    fn what_is_not_a_map_is_refused_without_being_quoted() {
        assert_eq!(parse("word: planted").unwrap(), [json!({"word": "planted"})]);
        check_each(["- planted", "word: [planted", "planted: 1\nplanted: 2"], |values| {
            let message = parse(values).unwrap_err().to_string();
            assert!(message.starts_with("the values are not a YAML map") && !message.contains("planted"), "{message}");
        });
    }
}
