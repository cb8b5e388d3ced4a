//! Filling in templates. What a template puts in is always a value, and never part of a request's structure.

use std::{collections::BTreeMap, sync::Arc};

use keelward_authority::{Error, Operation, Result};
use keelward_policy::{catalogue::ResourceType, object::Template};
use minijinja::{Environment, ErrorKind, UndefinedBehavior, value::Serde};
use parking_lot::Mutex;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Map, Value};
use tokio::{runtime::Handle, task::block_in_place};

use crate::{automation::Automation, catalogue::service::get};

/// Roughly the number of instructions after which a template is stopped.
const FUEL: u64 = 100_000;
const LONGEST_RESULT: usize = 1 << 20;
const ESCAPED_IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// Fills in the templates of one operation.
pub(crate) struct Renderer {
    environment: Environment<'static>,
    variables: minijinja::Value,
    /// Why `config()` failed, kept whole so that a refusal stays a refusal.
    config_error: Arc<Mutex<Option<Error>>>,
}

impl Renderer {
    /// Templates get the variables, and `config(id)`, which reads as the operation's principal.
    pub fn new(automation: &Arc<Automation>, operation: &Operation, variables: &Value) -> Self {
        let mut environment = Environment::new();
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        environment.set_fuel(Some(FUEL));

        let config_error = Arc::new(Mutex::new(None));
        let error_slot = config_error.clone();
        let automation = automation.clone();
        let operation = operation.clone();
        environment.add_function("config", move |reference: String| {
            match Handle::current().block_on(get(&automation, &operation, ResourceType::Config, &reference)) {
                Ok(entry) => Ok(minijinja::Value::from(Serde(entry))),
                Err(error) => {
                    *error_slot.lock() = Some(error);
                    Err(minijinja::Error::from(ErrorKind::InvalidOperation))
                }
            }
        });
        Self { environment, variables: Serde(variables).into(), config_error }
    }

    /// Fills in plain text, and escapes nothing.
    pub fn text(&self, template: &Template) -> Result<String> {
        self.render(&self.environment, &template.to_string())
    }

    /// The same, for a field that may be left out.
    pub fn optional(&self, template: Option<&Template>) -> Result<Option<String>> {
        template.map(|template| self.text(template)).transpose()
    }

    /// Each value is escaped, and none may be empty: `/items/` is not a case of `/items/{{ id }}`.
    pub fn path(&self, template: &Template) -> Result<String> {
        let mut environment = self.environment.clone();
        environment.set_formatter(|output, _, value| {
            let text = value.to_string();
            if text.is_empty() {
                return Err(minijinja::Error::new(ErrorKind::InvalidOperation, "a value in a path is empty"));
            }
            write!(output, "{}", utf8_percent_encode(&text, ESCAPED_IN_PATH))?;
            Ok(())
        });
        self.render(&environment, &template.to_string())
    }

    /// Fills in the strings, and leaves keys and shape as they were written.
    pub fn json(&self, value: &Value) -> Result<Value> {
        match value {
            Value::String(template) => Ok(Value::String(self.render(&self.environment, template)?)),
            Value::Array(items) => items.iter().map(|item| self.json(item)).collect(),
            Value::Object(fields) => {
                let mut filled = Map::new();
                for (key, field) in fields {
                    filled.insert(key.clone(), self.json(field)?);
                }
                Ok(Value::Object(filled))
            }
            other => Ok(other.clone()),
        }
    }

    /// Reads a field that is a whole number, or a template for one.
    pub fn number(&self, value: &Value) -> Result<u32> {
        let text = match self.json(value)? {
            Value::String(text) => text.trim().to_owned(),
            other => other.to_string(),
        };
        text.parse().map_err(|_| Error::bad_input(format!("{text:?} is not a whole number")))
    }

    /// Fills in the parameters with which a playbook is called.
    pub fn parameters(&self, templates: Option<&BTreeMap<String, Template>>) -> Result<BTreeMap<String, String>> {
        let mut parameters = BTreeMap::new();
        for (name, template) in templates.into_iter().flatten() {
            parameters.insert(name.clone(), self.text(template)?);
        }
        Ok(parameters)
    }

    fn render(&self, environment: &Environment, template: &str) -> Result<String> {
        // The template engine is synchronous, and `config()` waits for the database.
        let text = match block_in_place(|| environment.render_str(template, self.variables.clone())) {
            Ok(text) => text,
            Err(error) => {
                if let Some(config_error) = self.config_error.lock().take() {
                    return Err(config_error);
                }
                return Err(Error::bad_input(format!("the template {template:?} failed: {error}")));
            }
        };
        if text.len() > LONGEST_RESULT {
            return Err(Error::bad_input(format!("the template {template:?} gives over {} MiB", LONGEST_RESULT >> 20)));
        }
        Ok(text)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{ADMIN, ANA, TestAutomation};

    fn template(text: &str) -> Template {
        text.parse().unwrap()
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn a_value_changes_neither_a_path_nor_the_shape_of_json() {
        let test = TestAutomation::new(&[]).await;
        let quoted = r#"a", "admin": true"#;
        let variables = json!({"id": "a/b?c#", "quoted": quoted, "empty": ""});
        let renderer = Renderer::new(&test.automation, &test.operation(ANA), &variables);

        assert_eq!(renderer.path(&template("/items/{{ id }}")).unwrap(), "/items/a%2Fb%3Fc%23");
        let error = renderer.path(&template("/items/{{ empty }}")).unwrap_err();
        assert!(error.to_string().contains("a value in a path is empty"), "{error}");

        let body = renderer.json(&json!({"{{ id }}": ["{{ quoted }}", 1]})).unwrap();
        assert_eq!(body, json!({"{{ id }}": [quoted, 1]}));
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn a_template_reads_a_config_as_its_own_principal() {
        let test = TestAutomation::new(&[]).await;
        test.push(ADMIN, json!([{"type": "config", "name": "db", "data": {"host": "db.internal"}}])).await.unwrap();
        let host = template("{{ config('db').data.host }}");
        let render_as = |who| Renderer::new(&test.automation, &test.operation(who), &json!({})).text(&host);

        assert_eq!(render_as(ADMIN).unwrap(), "db.internal");
        assert!(matches!(render_as(ANA), Err(Error::Refused(_))));
    }
}
