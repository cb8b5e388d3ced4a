//! The mark that a Template leaves on the objects that it makes.
use std::fmt;

use super::{Key, Kind, Object};
use crate::{
    Problem,
    syntax::{Name, Reference},
};

/// The annotation that names the Template which made an object, as `namespace/name`.
pub(crate) const TEMPLATE_ANNOTATION: &str = "keelward.dev/template";
/// The annotation that names the entry for which it was made.
pub(crate) const ENTRY_ANNOTATION: &str = "keelward.dev/entry";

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
