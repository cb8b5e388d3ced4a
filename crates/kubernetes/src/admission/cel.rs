//! Writing CEL, the language of admission policies. All of it is in Kubernetes 1.30.

use itertools::Itertools;
use serde_json::Value;

/// The name of whoever sent the request.
pub(super) const USER: &str = "request.userInfo.username";
/// Their groups.
pub(super) const GROUPS: &str = "request.userInfo.?groups.orValue([])";
/// An API server takes expressions of up to 100,000 characters.
const LONGEST_LIST_BYTES: usize = 60_000;

/// A string literal. A JSON string is a CEL string too.
pub(super) fn quote(text: &str) -> String {
    Value::from(text).to_string()
}

/// A literal list of strings.
pub(super) fn list<T: AsRef<str>>(texts: impl IntoIterator<Item = T>) -> String {
    format!("[{}]", texts.into_iter().map(|text| quote(text.as_ref())).join(", "))
}

/// True if any of the conditions is.
pub(super) fn any(conditions: impl IntoIterator<Item = String>) -> String {
    joined(conditions, " || ", "false")
}

/// True if all of the conditions are.
pub(super) fn all(conditions: impl IntoIterator<Item = String>) -> String {
    joined(conditions, " && ", "true")
}

fn joined(conditions: impl IntoIterator<Item = String>, operator: &str, if_none: &str) -> String {
    let text = conditions.into_iter().join(operator);
    if text.is_empty() { if_none.into() } else { format!("({text})") }
}

/// The first string of a list that is not empty, or else the empty string.
pub(super) fn first_text(list: &str) -> String {
    format!("({list}.filter(text, text != '') + [''])[0]")
}

/// The first text that is not empty, among those that `text` makes of each `value` at a path below `root`.
pub(super) fn first_text_at(root: &str, path: &str, text: &str) -> String {
    let optional = |fields: &str| fields.split('.').map(|field| format!(".?{field}")).join("");
    match path.split_once("[]") {
        Some((list, "")) => first_text(&format!("{root}{}.orValue([]).map(value, {text})", optional(list))),
        Some((list, rest)) => {
            let of_item = first_text_at("item", rest.trim_start_matches('.'), text);
            first_text(&format!("{root}{}.orValue([]).map(item, {of_item})", optional(list)))
        }
        None => format!("{root}{}.optMap(value, {text}).orValue('')", optional(path)),
    }
}

/// Splits texts, in order, into lists that each fit into one expression. There is always at least one.
pub(super) fn in_parts<T: AsRef<str>>(texts: impl IntoIterator<Item = T>) -> Vec<Vec<T>> {
    let mut parts = Vec::new();
    let (mut part, mut bytes) = (Vec::new(), 0);
    for text in texts {
        let length = quote(text.as_ref()).len() + ", ".len();
        if bytes + length > LONGEST_LIST_BYTES {
            parts.push(std::mem::take(&mut part));
            bytes = 0;
        }
        bytes += length;
        part.push(text);
    }
    parts.push(part);
    parts
}
