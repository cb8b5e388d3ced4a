//! The body of a POST, a PUT or a PATCH, as a list of operations that each change one attribute.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::{
    Error, Result,
    filter::Path,
    json::{self, Object},
};

const MAX_OPERATIONS: usize = 10_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Action {
    Add,
    Replace,
    Remove,
}

/// A change to one attribute that is kept.
pub(crate) struct Operation<'a> {
    pub action: Action,
    pub path: Path,
    /// The value as it was sent. It is null for a removal that has none.
    pub value: &'a Value,
}

impl Operation<'_> {
    /// The value that the path is to have afterwards, which is null for a removal.
    pub fn new_value(&self) -> &Value {
        if self.action == Action::Remove { &Value::Null } else { self.value }
    }

    /// The new value of an attribute that is one optional text.
    pub fn optional_text(&self, name: &str) -> Result<Option<String>> {
        self.expect_whole_attribute(name)?;
        json::text(name, self.new_value())
    }

    /// The new value of the attribute that a resource is known by.
    pub fn required_name(&self, name: &str) -> Result<String> {
        if self.action == Action::Remove {
            return Err(Error::mutability(format!("`{name}` is required, so it cannot be removed")));
        }
        let Some(text) = self.optional_text(name)? else {
            return Err(Error::invalid_value(format!("`{name}` is required")));
        };
        if text.contains(char::is_control) {
            return Err(Error::invalid_value(format!("`{name}` has a control character")));
        }
        Ok(text)
    }

    pub fn expect_whole_attribute(&self, name: &str) -> Result<()> {
        if !self.path.is_whole_attribute() {
            return Err(Error::invalid_path(format!("`{name}` has no elements and no sub-attributes")));
        }
        Ok(())
    }
}

/// The operations that turn an empty resource into this one. `kept` lists the attributes to read, in lower case.
pub(crate) fn from_resource<'a>(body: &'a Object, kept: &[&str]) -> Result<Vec<Operation<'a>>> {
    from_object(Action::Add, body, kept)
}

/// The operations of a PATCH, in order. `kept` lists the attributes to read, in lower case.
pub(crate) fn from_patch<'a>(body: &'a Object, kept: &[&str]) -> Result<Vec<Operation<'a>>> {
    let Some(Value::Array(entries)) = json::field(body, "Operations")? else {
        return Err(Error::invalid_syntax("a patch must have a list of `Operations`"));
    };
    if entries.len() > MAX_OPERATIONS {
        return Err(Error::invalid_value(format!("a patch has more than {MAX_OPERATIONS} operations")));
    }
    let mut operations = Vec::new();
    for entry in entries {
        let Some(entry) = entry.as_object() else {
            return Err(Error::invalid_syntax("an operation must be an object"));
        };
        operations.extend(from_patch_entry(entry, kept)?);
    }
    Ok(operations)
}

fn from_patch_entry<'a>(entry: &'a Object, kept: &[&str]) -> Result<Vec<Operation<'a>>> {
    let op = json::field(entry, "op")?.and_then(Value::as_str).unwrap_or_default();
    let action = match op.to_ascii_lowercase().as_str() {
        "add" => Action::Add,
        "replace" => Action::Replace,
        "remove" => Action::Remove,
        _ => return Err(Error::invalid_syntax("`op` must be `add`, `replace` or `remove`")),
    };
    let path = match json::field(entry, "path")? {
        None | Some(Value::Null) => "",
        Some(Value::String(path)) => path.as_str(),
        Some(_) => return Err(Error::invalid_path("`path` must be a string")),
    };
    let value = json::field(entry, "value")?;

    if is_whole_resource(path) {
        if action == Action::Remove {
            return Err(Error::no_target("a removal must have a `path`"));
        }
        let Some(Value::Object(object)) = value else {
            return Err(Error::invalid_value("an operation with no `path` must have an object as its `value`"));
        };
        return from_object(action, object, kept);
    }

    let attribute = attribute_of(path);
    // A path such as `/active` must not pass for an attribute that is not kept.
    if !is_attribute_name(&attribute) {
        return Err(Error::invalid_path(format!("`{path:.40}` does not name an attribute")));
    }
    if !kept.contains(&attribute.as_str()) {
        return Ok(Vec::new());
    }
    if value.is_none() && action != Action::Remove {
        return Err(Error::invalid_value(format!("the operation on `{path:.40}` has no `value`")));
    }
    Ok(vec![Operation { action, path: Path::parse(path)?, value: value.unwrap_or(&Value::Null) }])
}

/// One operation for each key of the object. A key may be any path.
fn from_object<'a>(action: Action, object: &'a Object, kept: &[&str]) -> Result<Vec<Operation<'a>>> {
    let mut operations = Vec::new();
    for (key, value) in object {
        if is_whole_resource(key) {
            if let Value::Object(inner) = value {
                operations.extend(from_object(action, inner, kept)?);
            }
        } else if kept.contains(&attribute_of(key).as_str()) {
            operations.push(Operation { action, path: Path::parse(key)?, value });
        }
    }

    // Keys have no order, so nothing says which of `active` and `Active` is meant.
    let mut seen = BTreeSet::new();
    for operation in &operations {
        if operation.path.is_whole_attribute() && !seen.insert(operation.path.attribute.clone()) {
            return Err(Error::invalid_syntax(format!("`{}` is given twice", operation.path.attribute)));
        }
    }
    Ok(operations)
}

/// Whether a path is empty, or is only the URN of a core schema.
fn is_whole_resource(path: &str) -> bool {
    let path = Path::dotted(path);
    path.attribute.is_empty() && path.is_whole_attribute()
}

/// The attribute that a path begins with. The rest is not read, so it cannot fail for an attribute that is not kept.
fn attribute_of(path: &str) -> String {
    let before_brackets = path.split_once('[').map_or(path, |(before, _)| before);
    Path::dotted(before_brackets).attribute
}

/// Whether this could be the name of an attribute, or the start of an extension schema's URI.
fn is_attribute_name(name: &str) -> bool {
    if name.contains(':') {
        return true;
    }
    !name.is_empty() && name.chars().all(|character| character.is_alphanumeric() || "_-$".contains(character))
}
