//! The parts of a person's name.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Error, Result, json::text, operation::Operation};

/// The parts of a person's name. This is a stored format.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PersonName {
    /// The whole name, written out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub formatted: Option<String>,
    /// The given name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub given_name: Option<String>,
    /// The middle name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub middle_name: Option<String>,
    /// The family name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub family_name: Option<String>,
}

impl PersonName {
    fn set(&mut self, sub_attribute: &str, value: &Value) -> Result<()> {
        match sub_attribute.to_ascii_lowercase().as_str() {
            "formatted" => self.formatted = text("name.formatted", value)?,
            "givenname" => self.given_name = text("name.givenName", value)?,
            "middlename" => self.middle_name = text("name.middleName", value)?,
            "familyname" => self.family_name = text("name.familyName", value)?,
            _ => {}
        }
        Ok(())
    }
}

/// The name after an operation, or `None` if no part is left. An object changes only the parts that it has.
pub(super) fn apply(mut name: PersonName, operation: &Operation) -> Result<Option<PersonName>> {
    if operation.path.filter.is_some() {
        return Err(Error::invalid_path("`name` is not a list, so it takes no filter"));
    }
    match (&operation.path.sub_attribute, operation.new_value()) {
        (Some(sub_attribute), value) => name.set(sub_attribute, value)?,
        (None, Value::Null) => return Ok(None),
        (None, Value::Object(parts)) => {
            for (sub_attribute, value) in parts {
                name.set(sub_attribute, value)?;
            }
        }
        (None, _) => return Err(Error::invalid_value("`name` must be an object")),
    }
    Ok(if name == PersonName::default() { None } else { Some(name) })
}
