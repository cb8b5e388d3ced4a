//! A user's e-mail addresses.

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    Error, Result,
    filter::Filter,
    json::{boolean, elements, text},
    operation::{Action, Operation},
};

const MAX_EMAILS: usize = 100;

/// One e-mail address of a user. This is a stored format.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Email {
    /// The address as it was sent. Nothing checks that it is well formed.
    pub value: String,
    /// What the address is for, such as `work` or `home`.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// Whether this is the user's main address, if the provider said.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub primary: Option<bool>,
}

impl Email {
    pub(super) fn is_primary(&self) -> bool {
        self.primary == Some(true)
    }

    pub(super) fn is_for_work(&self) -> bool {
        self.kind.as_deref().is_some_and(|kind| kind.eq_ignore_ascii_case("work"))
    }

    fn set(&mut self, sub_attribute: &str, value: &Value) -> Result<()> {
        match sub_attribute.to_ascii_lowercase().as_str() {
            "value" => self.value = text("emails.value", value)?.unwrap_or_default(),
            "type" => self.kind = text("emails.type", value)?,
            "primary" if value.is_null() => self.primary = None,
            "primary" => self.primary = Some(boolean("emails.primary", value)?),
            _ => {}
        }
        Ok(())
    }

    /// Takes the sub-attributes that an object has. A string is the address alone, and null clears everything.
    fn merge(&mut self, element: &Value) -> Result<()> {
        match element {
            Value::Null => *self = Self::default(),
            Value::Object(object) => {
                for (sub_attribute, value) in object {
                    self.set(sub_attribute, value)?;
                }
            }
            _ => self.set("value", element)?,
        }
        Ok(())
    }

    /// Takes the sub-attributes that a filter such as `type eq "work"` asks for.
    fn conform_to(&mut self, filter: &Filter) -> Result<()> {
        if let Filter::And(filters) = filter {
            return filters.iter().try_for_each(|filter| self.conform_to(filter));
        }
        let Some((sub_attribute, wanted)) = filter.as_equality() else {
            return Err(Error::no_target("no e-mail address matches the filter"));
        };
        self.set(sub_attribute, &json!(wanted))
    }
}

/// Applies an operation on `emails`. This may leave elements with an empty address, which the caller must drop.
pub(super) fn apply(emails: &mut Vec<Email>, operation: &Operation) -> Result<()> {
    if operation.path.is_whole_attribute() {
        apply_to_list(emails, operation)
    } else {
        apply_to_matches(emails, operation)
    }
}

fn apply_to_list(emails: &mut Vec<Email>, operation: &Operation) -> Result<()> {
    let removes_all = operation.action == Action::Remove && operation.value.is_null();
    if operation.action == Action::Replace || removes_all {
        emails.clear();
    }
    for element in elements(operation.value) {
        let mut given = Email::default();
        given.merge(element)?;
        if operation.action == Action::Remove {
            emails.retain(|email| !email.value.eq_ignore_ascii_case(&given.value));
            continue;
        }
        let index = match emails.iter().position(|email| email.value == given.value && email.kind == given.kind) {
            Some(index) => index,
            None => append(emails, given)?,
        };
        emails[index].merge(element)?;
        demote_others_if_primary(emails, index);
    }
    Ok(())
}

fn apply_to_matches(emails: &mut Vec<Email>, operation: &Operation) -> Result<()> {
    let filter = operation.path.filter.as_deref();
    let value = operation.new_value();
    let mut matches: Vec<usize> =
        emails.iter().positions(|email| filter.is_none_or(|filter| filter.matches(&json!(email)))).collect();

    // By the RFC this is an error, but it is how Microsoft Entra ID gives a user a first address.
    if matches.is_empty() && !value.is_null() {
        let mut email = Email::default();
        if let Some(filter) = filter {
            email.conform_to(filter)?;
        }
        matches.push(append(emails, email)?);
    }

    for index in matches {
        match (&operation.path.sub_attribute, value) {
            (Some(sub_attribute), _) => emails[index].set(sub_attribute, value)?,
            (None, Value::Array(list)) if list.len() == 1 => emails[index].merge(&list[0])?,
            (None, _) => emails[index].merge(value)?,
        }
        demote_others_if_primary(emails, index);
    }
    Ok(())
}

/// Adds an address at the end, and returns its index.
fn append(emails: &mut Vec<Email>, email: Email) -> Result<usize> {
    if emails.len() >= MAX_EMAILS {
        return Err(Error::invalid_value(format!("a user has more than {MAX_EMAILS} e-mail addresses")));
    }
    emails.push(email);
    Ok(emails.len() - 1)
}

fn demote_others_if_primary(emails: &mut [Email], changed: usize) {
    if !emails[changed].is_primary() {
        return;
    }
    for (index, email) in emails.iter_mut().enumerate() {
        if index != changed && email.is_primary() {
            email.primary = Some(false);
        }
    }
}
