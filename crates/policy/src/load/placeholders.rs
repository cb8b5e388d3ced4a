//! The `$(name)` placeholders in one of a Template's objects.
//!
//! They are found in the parsed object, and never in its text, so no value can add a field or an item. A value that is
//! only a part of a field could still change what the field says, as `a,b` would in a selector or `a/b` in a path. So
//! such a value is held to characters that mean nothing there.
use std::collections::BTreeSet;

use serde_json::{Map, Value};

use crate::{Invalid, Problem};

/// Beside letters and digits, what a value may hold when it is only a part of a field.
const PLAIN_PUNCTUATION: &str = "-_.@+#' ";

/// The fields that only people read, and in which any text will do.
const PROSE_FIELDS: [&str; 2] = ["description", "displayName"];

/// A value with its placeholders found, so that it can be filled in many times.
pub(super) enum Form<'a> {
    /// It has no placeholder.
    Fixed(Value),
    /// The whole of it is one placeholder.
    Whole(Placeholder<'a>),
    /// Text with placeholders in it.
    Text {
        pieces: Vec<Piece<'a>>,
        is_prose: bool,
    },
    List(Vec<Form<'a>>),
    Map(Vec<(&'a str, Form<'a>)>),
}

pub(super) enum Piece<'a> {
    Fixed(&'a str),
    Placeholder(Placeholder<'a>),
}

pub(super) struct Placeholder<'a> {
    name: &'a str,
    /// Where it is written, such as `spec.objects[0].spec.role`.
    field: String,
}

/// Gives an entry's value of some name.
pub(super) type Lookup<'v> = &'v dyn Fn(&str) -> Result<&'v Value, Invalid>;

impl<'a> Form<'a> {
    /// Finds the placeholders in the value that is written at `field`, and adds their names to `used`.
    pub fn read(value: &'a Value, field: &str, used: &mut BTreeSet<&'a str>) -> Result<Self, Box<Problem>> {
        match value {
            Value::String(text) => Self::read_text(text, field, used),
            Value::Array(items) => {
                let mut forms = Vec::new();
                for (index, item) in items.iter().enumerate() {
                    forms.push(Self::read(item, &format!("{field}[{index}]"), used)?);
                }
                Ok(Self::List(forms))
            }
            Value::Object(fields) => {
                let mut forms = Vec::new();
                for (key, child) in fields {
                    if key.contains("$(") {
                        let invalid = Invalid::new("a placeholder can fill a field, and cannot name one");
                        return Err(invalid.at(format!("{field}.{key}")).into());
                    }
                    forms.push((key.as_str(), Self::read(child, &format!("{field}.{key}"), used)?));
                }
                Ok(Self::Map(forms))
            }
            Value::Null | Value::Bool(_) | Value::Number(_) => Ok(Self::Fixed(value.clone())),
        }
    }

    fn read_text(text: &'a str, field: &str, used: &mut BTreeSet<&'a str>) -> Result<Self, Box<Problem>> {
        let mut pieces = Vec::new();
        let mut rest = text;
        while let Some((before, after)) = rest.split_once("$(") {
            // As in a container's command, `$$(` stands for `$(`.
            if before.ends_with('$') {
                pieces.extend([Piece::Fixed(before), Piece::Fixed("(")]);
                rest = after;
                continue;
            }
            let Some((name, after)) = after.split_once(')') else {
                let invalid = Invalid::new("a placeholder is not closed").hint("write $(name), or $$( for a plain $(");
                return Err(invalid.at(field).into());
            };
            let name = name.trim();
            used.insert(name);
            let placeholder = Placeholder { name, field: field.into() };
            if pieces.is_empty() && before.is_empty() && after.is_empty() {
                return Ok(Self::Whole(placeholder));
            }
            pieces.extend([Piece::Fixed(before), Piece::Placeholder(placeholder)]);
            rest = after;
        }
        pieces.push(Piece::Fixed(rest));
        let is_prose = field.rsplit('.').next().is_some_and(|name| PROSE_FIELDS.contains(&name));
        Ok(Self::Text { pieces, is_prose })
    }

    /// The fewest bytes in which the filled value could be written. It is found without filling anything in.
    pub fn filled_size(&self, lookup: Lookup) -> usize {
        let size_of = |placeholder: &Placeholder| lookup(placeholder.name).map_or(0, size_of_value);
        let size_of_piece = |piece: &Piece| match piece {
            Piece::Fixed(text) => text.len(),
            Piece::Placeholder(placeholder) => size_of(placeholder),
        };
        1 + match self {
            Self::Fixed(_) => 0,
            Self::Whole(placeholder) => size_of(placeholder),
            Self::Text { pieces, .. } => pieces.len() + pieces.iter().map(size_of_piece).sum::<usize>(),
            Self::List(items) => items.iter().map(|item| item.filled_size(lookup)).sum(),
            Self::Map(fields) => fields.iter().map(|(key, form)| key.len() + form.filled_size(lookup)).sum(),
        }
    }

    /// The value with each placeholder replaced.
    pub fn fill(&self, lookup: Lookup) -> Result<Value, Box<Problem>> {
        match self {
            Self::Fixed(value) => Ok(value.clone()),
            Self::Whole(Placeholder { name, field }) => Ok(lookup(name).map_err(|invalid| invalid.at(field))?.clone()),
            Self::Text { pieces, is_prose } => {
                let mut text = String::new();
                for piece in pieces {
                    text.push_str(match piece {
                        Piece::Fixed(fixed) => fixed,
                        Piece::Placeholder(Placeholder { name, field }) => lookup(name)
                            .and_then(|value| as_part_of_text(name, value, *is_prose))
                            .map_err(|invalid| invalid.at(field))?,
                    });
                }
                Ok(Value::String(text))
            }
            Self::List(items) => items.iter().map(|item| item.fill(lookup)).collect(),
            Self::Map(fields) => {
                let mut filled = Map::with_capacity(fields.len());
                for (key, form) in fields {
                    filled.insert((*key).to_owned(), form.fill(lookup)?);
                }
                Ok(Value::Object(filled))
            }
        }
    }
}

fn size_of_value(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.len() + items.iter().map(size_of_value).sum::<usize>(),
        _ => 1,
    }
}

/// A number will not do, because YAML has already made `1.1` of `1.10`.
fn as_part_of_text<'v>(name: &str, value: &'v Value, is_prose: bool) -> Result<&'v str, Invalid> {
    let Value::String(text) = value else {
        let hint = if value.is_array() { "a list fills a whole field" } else { "put the value in quotes" };
        return Err(Invalid::new(format!("`{name}` is a part of this text, so it must be text")).hint(hint));
    };
    let is_plain =
        !text.trim().is_empty() && text.chars().all(|c| c.is_alphanumeric() || PLAIN_PUNCTUATION.contains(c));
    if !is_plain && !is_prose {
        return Err(Invalid::new(format!("`{name}` is {text:?}, which could change what the text around it says"))
            .hint(format!("a part of a field is made of letters, digits and {PLAIN_PUNCTUATION:?}")));
    }
    Ok(text)
}
