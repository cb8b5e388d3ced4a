//! A Template, which makes ordinary objects.
use std::collections::{BTreeMap, HashSet};

use serde_json::Value;

use super::{Check, declare::spec};
use crate::{Invalid, Problem, syntax::Name};

/// The values of one entry of a Template, by name.
pub type EntryValues = BTreeMap<String, Value>;

spec! {
    /// Makes the same objects for each entry of a list, such as each team.
    pub struct TemplateSpec {
        /// What the Template is for.
        pub description: Option<String>,
        /// Each entry has a unique `name`, and any other values. A value is text, a number, a boolean or a list of those.
        pub entries: Vec<EntryValues>,
        /// The values of an entry that does not give its own.
        pub defaults: Option<EntryValues>,
        /// The objects to make, in which `$(name)` stands for the entry's value of that name. They need no `apiVersion`.
        pub objects: Vec<Value>,
    }
}

impl TemplateSpec {
    /// An entry's `name`, if it has a valid one.
    pub(crate) fn name_of(entry: &EntryValues) -> Result<Name, Invalid> {
        match entry.get("name") {
            Some(Value::String(name)) => name.parse(),
            Some(_) => Err(Invalid::new("an entry's `name` is text").hint("put it in quotes")),
            None => Err(Invalid::new("the entry has no `name`").hint("write it like {name: payments}")),
        }
    }
}

impl Check for TemplateSpec {
    fn check(&self, _: &Name, problems: &mut Vec<Problem>) {
        for (field, is_empty) in [("entries", self.entries.is_empty()), ("objects", self.objects.is_empty())] {
            if is_empty {
                let invalid = Invalid::new(format!("the Template has no `{field}`"))
                    .hint("to remove all that it makes, delete it");
                problems.push(invalid.at(format!("spec.{field}")));
            }
        }
        if let Some(defaults) = &self.defaults {
            check_values(defaults, "spec.defaults", problems);
        }
        let mut names = HashSet::new();
        for (index, entry) in self.entries.iter().enumerate() {
            let field = format!("spec.entries[{index}]");
            check_values(entry, &field, problems);
            match Self::name_of(entry) {
                Ok(name) if names.contains(&name) => {
                    problems.push(Invalid::new(format!("two entries are named {name}")).at(field));
                }
                Ok(name) => _ = names.insert(name),
                Err(invalid) => problems.push(invalid.at(field)),
            }
        }
    }
}

/// A map would bring fields of its own, which the Template's author has not written.
fn check_values(values: &EntryValues, field: &str, problems: &mut Vec<Problem>) {
    let is_plain = |value: &Value| value.is_string() || value.is_number() || value.is_boolean();
    for (name, value) in values {
        if !is_plain(value) && !value.as_array().is_some_and(|items| items.iter().all(is_plain)) {
            let invalid = Invalid::new(format!("`{name}` must be text, a number, a boolean or a list of those"));
            problems.push(invalid.hint("a value fills a field, and cannot add any").at(format!("{field}.{name}")));
        }
    }
}
