//! Gets more than one error out of serde, and puts each in words that suit the author of a policy.

use serde_json::Value;
use serde_path_to_error::Segment;

use super::limits::MAX_PROBLEMS_IN_OBJECT;
use crate::{Invalid, Problem, suggest};

/// Reads a value with `read`, adding a problem for each error. `root` is the path of the value in its object.
///
/// Serde stops at its first error. To find the next, this repairs or removes the faulty part of `value` and reads it
/// again. So if problems were added, the result is not what the author wrote, and serves only to find more of them.
pub(super) fn read_with_recovery<T>(
    value: &mut Value,
    root: &str,
    problems: &mut Vec<Problem>,
    read: impl Fn(&Value) -> Result<T, serde_path_to_error::Error<serde_json::Error>>,
) -> Option<T> {
    let mut is_repaired = false;
    while problems.len() < MAX_PROBLEMS_IN_OBJECT {
        let error = match read(value) {
            Ok(result) => return Some(result),
            Err(error) => error,
        };
        let field = format!("{root}.{}", error.path()).trim_matches('.').to_owned();
        let Reworded { invalid, intended_field } = reword(&error.inner().to_string());

        // A missing field cannot be repaired. After a repair, it may be one that the repair removed.
        if invalid.message.starts_with("missing field") {
            if !is_repaired {
                problems.push(invalid.at(field));
            }
            return None;
        }

        problems.push(invalid.at(field));
        let path: Vec<&Segment> = error.path().iter().collect();
        if !repair(value, &path, intended_field) {
            return None;
        }
        is_repaired = true;
    }
    None
}

/// An error of serde's, in our words.
struct Reworded {
    invalid: Invalid,
    /// For an unknown field, the known one that it looks like a misspelling of.
    intended_field: Option<String>,
}

fn reword(message: &str) -> Reworded {
    // Serde writes: unknown field `rol`, expected one of `role`, `subjects`
    if let Some(rest) = message.strip_prefix("unknown field `")
        && let Some((typed, expected)) = rest.rsplit_once("`, expected ")
    {
        // Split at the backticks, every second piece is a name.
        let known: Vec<&str> = expected.split('`').skip(1).step_by(2).collect();
        let invalid = Invalid::new(format!("unknown field {typed:?}"))
            .hint(format!("the fields here are {}", known.join(", ")))
            .suggesting(typed, known.clone());
        return Reworded { invalid, intended_field: suggest(typed, known).map(str::to_owned) };
    }
    Reworded { invalid: reword_other_error(message), intended_field: None }
}

fn reword_other_error(message: &str) -> Invalid {
    let message = message.replace("a sequence", "a list").replace("type: sequence", "type: list");

    if let Some((found, _)) = message.split_once(", expected struct ") {
        Invalid::new(format!("{found}, expected a map"))
    } else if message.starts_with("failed to ") {
        // This is how jiff's errors about a timestamp begin.
        Invalid::new(format!("not a time: {message}")).hint("write it like 2031-01-01T00:00:00Z")
    } else if message.starts_with("missing field") {
        Invalid::new(message.replace('`', "\""))
    } else if message.contains("`, expected a string") {
        // YAML took the value for a number or a boolean.
        Invalid::new(message).hint("put it in quotes")
    } else {
        Invalid::from_display(&message)
    }
}

/// Gets the faulty part at `path` out of serde's way, and returns whether it could.
///
/// A faulty field is renamed to `intended_field` if there is one, and is otherwise removed.
fn repair(value: &mut Value, path: &[&Segment], intended_field: Option<String>) -> bool {
    let Some((last, parents)) = path.split_last() else {
        return false;
    };
    let Some(parent) = descend(value, parents) else {
        return false;
    };

    match (*last, parent) {
        (Segment::Map { key }, Value::Object(fields)) => {
            let Some(removed) = fields.shift_remove(key) else {
                return false;
            };
            if let Some(name) = intended_field {
                fields.entry(name).or_insert(removed);
            }
            true
        }
        // Removing an item would change the indexes of the later ones, and so the lines that their problems are shown
        // at. The item before it, which serde has accepted, stands in for it.
        (Segment::Seq { index }, Value::Array(items)) if (1..items.len()).contains(index) => {
            items[*index] = items[*index - 1].clone();
            true
        }
        _ => false,
    }
}

/// The part of `value` that is at `path`.
fn descend<'a>(mut value: &'a mut Value, path: &[&Segment]) -> Option<&'a mut Value> {
    for segment in path {
        value = match segment {
            Segment::Map { key } => value.get_mut(key.as_str())?,
            Segment::Seq { index } => value.get_mut(*index)?,
            _ => return None,
        };
    }
    Some(value)
}
