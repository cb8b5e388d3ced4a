//! The Jinja templates in playbooks and notifications.

use std::{fmt, str::FromStr};

use serde_json::Value;

use crate::{Invalid, syntax::written_as_text};

written_as_text!(Template);

/// Text whose Jinja syntax is valid, such as `{{ params.deployment }}`. The names that it uses are not checked.
#[derive(Debug, Clone, PartialEq)]
pub struct Template(String);

impl FromStr for Template {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        match minijinja::Environment::empty().template_from_str(text) {
            Ok(_) => Ok(Self(text.into())),
            Err(error) => {
                let detail = error.detail().unwrap_or("bad syntax");
                Err(Invalid::new(format!("the template is not valid: {detail}")))
            }
        }
    }
}

impl fmt::Display for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Checks that every string in a JSON value is a valid template. The keys of maps are not checked.
pub(super) fn check_templates(value: &Value) -> Result<(), Invalid> {
    match value {
        Value::String(text) => {
            Template::from_str(text)?;
            Ok(())
        }
        Value::Array(items) => items.iter().try_for_each(check_templates),
        Value::Object(fields) => fields.values().try_for_each(check_templates),
        Value::Null | Value::Bool(_) | Value::Number(_) => Ok(()),
    }
}
