//! Query parameters, read as the API server reads them.

use std::borrow::Cow;

use super::{escaping::is_well_escaped, target::Ambiguity};

/// Every value of a query parameter, decoded and in order.
pub fn values<'a>(query: &'a str, wanted: &'a str) -> impl Iterator<Item = Cow<'a, str>> {
    form_urlencoded::parse(query.as_bytes()).filter(move |(key, _)| key == wanted).map(|(_, value)| value)
}

/// The value of a parameter that a decision rests on. The query is refused if it gives the parameter twice, or if the
/// API server might split it in another way.
pub fn only_value<'a>(query: &'a str, key: &'a str) -> Result<Option<Cow<'a, str>>, Ambiguity> {
    // Go drops a pair that has a semicolon or a bad escape, and we would not.
    if query.contains(';') || !is_well_escaped(query) {
        return Err("the query is badly escaped");
    }
    let mut given = values(query, key);
    let Some(value) = given.next() else { return Ok(None) };
    if given.next().is_some() {
        return Err("a query parameter is given twice");
    }
    Ok(Some(value))
}

/// The query with this value for a parameter, in place of any that it had.
pub fn with_parameter(query: &str, key: &str, value: &str) -> String {
    let others = without_parameters(query, &[key]);
    form_urlencoded::Serializer::new(others).append_pair(key, value).finish()
}

/// The query without these parameters.
pub fn without_parameters(query: &str, keys: &[&str]) -> String {
    let others = form_urlencoded::parse(query.as_bytes()).filter(|(key, _)| !keys.contains(&&**key));
    form_urlencoded::Serializer::new(String::new()).extend_pairs(others).finish()
}

/// Whether Kubernetes reads a parameter's value as true, which it does for all but `0` and `false`.
pub fn is_true(value: &str) -> bool {
    value != "0" && !value.eq_ignore_ascii_case("false")
}

/// Whether a read of a collection is a watch, and not a list.
pub(super) fn is_watch(query: &str) -> Result<bool, Ambiguity> {
    Ok(only_value(query, "watch")?.is_some_and(|value| is_true(&value)))
}

/// The one name that the field selector asks for. Such a list or watch counts as a request for that name.
pub(super) fn selected_name(query: &str) -> Result<Option<String>, Ambiguity> {
    let Some(selector) = only_value(query, "fieldSelector")? else { return Ok(None) };
    // With escapes in it, the selector is taken to span every name, which needs more rights and never fewer.
    if selector.contains('\\') {
        return Ok(None);
    }

    let mut selected: Option<&str> = None;
    for term in selector.split(',') {
        let Some(name) = term.strip_prefix("metadata.name=") else { continue };
        // The operator may be written `=` or `==`.
        let name = name.strip_prefix('=').unwrap_or(name);
        if selected.is_some_and(|earlier| earlier != name) {
            return Err("the field selector has two names");
        }
        selected = Some(name);
    }
    match selected {
        Some(name) if is_plain_name(name) => Ok(Some(name.into())),
        _ => Ok(None),
    }
}

/// Whether a name could stand in a path, and cannot be read as a further part of the selector.
fn is_plain_name(name: &str) -> bool {
    !matches!(name, "" | "." | "..") && !name.contains(['/', '%', '='])
}
