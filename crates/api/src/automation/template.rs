//! Filling in templates. What a template puts in is always a value, and never part of a request's structure.

use std::{collections::BTreeMap, fmt::Display, sync::Arc};

use keelward_authority::{Error, Operation, Result};
use keelward_policy::{catalogue::ResourceType, object::PlaybookCall};
use minijinja::{Environment, ErrorKind, UndefinedBehavior, value::Serde};
use parking_lot::Mutex;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use tokio::{runtime::Handle, task::block_in_place};

use super::catalogue;

const FUEL: u64 = 100_000;
const LONGEST_RESULT: usize = 1 << 20;
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

pub(super) struct Filler {
    environment: Environment<'static>,
    variables: minijinja::Value,
    /// Why `config()` failed, kept whole so that a refusal stays a refusal.
    failure: Arc<Mutex<Option<Error>>>,
}

impl Filler {
    /// Templates get the variables, and `config(id)`, which reads as the operation's principal.
    pub fn new(operation: &Operation, variables: &Value) -> Self {
        let (mut environment, failure) = (Environment::new(), Arc::new(Mutex::new(None)));
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        environment.set_fuel(Some(FUEL));
        let (operation, noted) = (operation.clone(), failure.clone());
        environment.add_function("config", move |reference: String| {
            let entry = Handle::current().block_on(catalogue::get(&operation, ResourceType::Config, &reference));
            entry.map(|entry| minijinja::Value::from(Serde(entry))).map_err(|error| {
                *noted.lock() = Some(error);
                minijinja::Error::from(ErrorKind::InvalidOperation)
            })
        });
        Self { environment, variables: Serde(variables).into(), failure }
    }

    fn render(&self, environment: &Environment, template: &str) -> Result<String> {
        match block_in_place(|| environment.render_str(template, self.variables.clone())) {
            Ok(text) if text.len() <= LONGEST_RESULT => Ok(text),
            Ok(_) => {
                Err(Error::bad_input(format!("the template {template:?} gives over {} MiB", LONGEST_RESULT >> 20)))
            }
            Err(error) => Err(self
                .failure
                .lock()
                .take()
                .unwrap_or_else(|| Error::bad_input(format!("the template {template:?} failed: {error}")))),
        }
    }

    pub fn text(&self, template: impl Display) -> Result<String> {
        self.render(&self.environment, &template.to_string())
    }

    pub fn optional(&self, template: Option<impl Display>) -> Result<Option<String>> {
        template.map(|template| self.text(template)).transpose()
    }

    /// Each value is escaped, and none may be empty: `/items/` is not a case of `/items/{{ id }}`.
    pub fn path(&self, template: impl Display) -> Result<String> {
        let mut environment = self.environment.clone();
        environment.set_formatter(|output, _, value| match value.to_string() {
            text if text.is_empty() => {
                Err(minijinja::Error::new(ErrorKind::InvalidOperation, "a value in a path is empty"))
            }
            text => Ok(write!(output, "{}", utf8_percent_encode(&text, RESERVED))?),
        });
        self.render(&environment, &template.to_string())
    }

    /// Fills in the strings, and leaves keys and shape as they were written.
    pub fn json(&self, value: &Value) -> Result<Value> {
        match value {
            Value::String(template) => self.text(template).map(Value::from),
            Value::Array(items) => items.iter().map(|item| self.json(item)).collect(),
            Value::Object(fields) => fields.iter().map(|(key, value)| Ok((key.clone(), self.json(value)?))).collect(),
            other => Ok(other.clone()),
        }
    }

    pub fn number(&self, value: &Value) -> Result<u32> {
        let filled = self.json(value)?;
        let text = filled.as_str().map_or_else(|| filled.to_string(), |text| text.trim().into());
        text.parse().map_err(|_| Error::bad_input(format!("{text:?} is not a whole number")))
    }

    /// The parameters and the target of a call.
    pub fn arguments(&self, call: &PlaybookCall) -> Result<(BTreeMap<String, String>, Option<String>)> {
        let parameters =
            call.parameters.iter().flatten().map(|(name, template)| Ok((name.clone(), self.text(template)?)));
        Ok((parameters.collect::<Result<_>>()?, self.optional(call.target.as_ref())?))
    }
}
