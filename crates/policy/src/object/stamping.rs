//! A Template, which makes ordinary objects, and the mark that those objects carry.
use std::{
    collections::{BTreeMap, HashSet},
    fmt,
};

use serde_json::Value;

use super::{Check, Key, Kind, Object, declare::spec};
use crate::{
    Invalid, Problem,
    syntax::{Name, Reference},
};

/// The annotation that names the Template which made an object, as `namespace/name`.
pub(crate) const TEMPLATE_ANNOTATION: &str = "keelward.dev/template";
/// The annotation that names the entry for which it was made.
pub(crate) const ENTRY_ANNOTATION: &str = "keelward.dev/entry";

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

/// Says which Template made an object, and for which entry.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Stamp {
    /// The Template.
    pub template: Key,
    /// The `name` of the entry.
    pub entry: Name,
}

impl fmt::Display for Stamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, entry {}", self.template, self.entry)
    }
}

impl Object {
    /// What made the object, unless it was written by hand.
    pub fn stamp(&self) -> Option<Stamp> {
        let Reference { namespace, name } = self.annotations.get(TEMPLATE_ANNOTATION)?.parse().ok()?;
        let entry = self.annotations.get(ENTRY_ANNOTATION)?.parse().ok()?;
        Some(Stamp { template: Key::new(Kind::Template, namespace, name), entry })
    }

    /// The same object, as if it had been written by hand.
    pub fn without_stamp(&self) -> Self {
        let mut plain = self.clone();
        plain.annotations.remove(TEMPLATE_ANNOTATION);
        plain.annotations.remove(ENTRY_ANNOTATION);
        plain
    }

    pub(crate) fn set_stamp(&mut self, stamp: &Stamp) {
        self.annotations.insert(TEMPLATE_ANNOTATION.into(), stamp.template.reference().to_string());
        self.annotations.insert(ENTRY_ANNOTATION.into(), stamp.entry.to_string());
    }
}

impl Problem {
    /// Adds what made the problem's object to its message, unless that says so already.
    pub(crate) fn made_by(mut self, stamp: &Stamp) -> Self {
        let note = format!(" (from {stamp})");
        if !self.message.ends_with(&note) {
            self.message.push_str(&note);
        }
        self
    }
}
