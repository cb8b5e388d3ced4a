//! Keeping secrets out of Helm's errors. Templates and the API server both quote values in theirs.

use std::cmp::Reverse;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;

/// Hiding anything shorter would hide ordinary words.
const SHORTEST_SECRET: usize = 4;
const LONGEST_MESSAGE: usize = 4000;

/// The strings and numbers in a release's values, in each form in which they might come back in an error.
pub(crate) fn secrets_in(values: Vec<Value>) -> Vec<String> {
    let mut secrets = Vec::new();
    let mut unvisited = values;
    while let Some(value) = unvisited.pop() {
        match value {
            Value::Object(fields) => unvisited.extend(fields.into_iter().map(|(_, value)| value)),
            Value::Array(items) => unvisited.extend(items),
            Value::String(text) if text.len() >= SHORTEST_SECRET => {
                secrets.push(BASE64_STANDARD.encode(&text));
                secrets.push(escaped_for_json(&text));
                secrets.extend(text.lines().map(|line| line.trim().to_owned()));
            }
            Value::Number(number) => secrets.push(number.to_string()),
            Value::String(_) | Value::Bool(_) | Value::Null => {}
        }
    }
    secrets.retain(|secret| secret.len() >= SHORTEST_SECRET);
    secrets
}

/// The text as it stands between the quotes of a JSON string.
fn escaped_for_json(text: &str) -> String {
    let quoted = Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

/// The error in what Helm wrote to its standard error, without the secrets.
pub(crate) fn scrub(stderr: &str, secrets: &[String]) -> String {
    // Warnings come before the error.
    let error = match stderr.split_once("Error: ") {
        Some((_, error)) => error.trim(),
        None => stderr.trim(),
    };

    // The longest go first: hiding one that is part of another would leave the rest of the other in view.
    let mut quoted: Vec<&str> = secrets.iter().map(String::as_str).filter(|secret| error.contains(*secret)).collect();
    quoted.sort_by_key(|secret| Reverse(secret.len()));

    let mut message = error.to_owned();
    for secret in quoted {
        message = message.replace(secret, "[hidden]");
    }
    // It is cut last, because half a secret would not be recognised.
    message.truncate(message.floor_char_boundary(LONGEST_MESSAGE));
    message
}

#[cfg(test)]
mod tests {
    use keelward_lab::check_each;
    use proptest::{
        prop_assert_eq,
        test_runner::{Config, RngSeed, TestRunner},
    };
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_is_hidden_in_each_form_in_which_it_is_quoted() {
        let values =
            json!({"db": {"words": ["open", "open sesame"], "pin": 90210, "key": "first\nsecond"}, "env": "dev"});
        let secrets = secrets_in(vec![values]);
        let cases = [
            ("a warning\nError: got open sesame\n", "got [hidden]"),
            ("got b3BlbiBzZXNhbWU=", "got [hidden]"),
            (r#"got "first\nsecond""#, r#"got "[hidden]""#),
            ("near second", "near [hidden]"),
            ("got 90210", "got [hidden]"),
            ("words in dev", "words in dev"),
        ];
        check_each(cases, |(stderr, expected)| assert_eq!(scrub(stderr, &secrets), expected));
    }

    #[test]
    fn no_part_of_a_value_shows_where_a_long_error_is_cut() {
        let config = Config { cases: 200, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() };
        let inputs = ("[A-Z]{4,40}", LONGEST_MESSAGE - 50..LONGEST_MESSAGE);
        let result = TestRunner::new(config).run(&inputs, |(value, offset)| {
            let filler = ".".repeat(offset);
            let message = scrub(&format!("{filler}{value}"), &secrets_in(vec![json!({"key": value})]));
            let mut expected = format!("{filler}[hidden]");
            expected.truncate(LONGEST_MESSAGE);
            prop_assert_eq!(message, expected);
            Ok(())
        });
        result.unwrap();
    }
}
