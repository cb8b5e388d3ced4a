//! What an import produces.

use std::collections::{BTreeMap, BTreeSet};

use keelward_policy::object::{API_VERSION, Kind};
use serde_json::{Value, json};

/// A policy made from RBAC, for a person to review before they apply it.
#[derive(Default)]
pub struct Draft {
    objects: BTreeMap<(Kind, String), Value>,
    /// A sentence for each thing that was not carried over exactly, which also says why.
    pub notes: BTreeSet<String>,
}

impl Draft {
    /// The policy's objects as they are written in a file, ordered by kind and then by name.
    pub fn objects(&self) -> impl Iterator<Item = &Value> {
        self.objects.values()
    }

    /// Adds an object, in place of any that has its kind and name.
    pub(super) fn add(&mut self, kind: Kind, name: &str, spec: Value) {
        let object = json!({"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name}, "spec": spec});
        self.objects.insert((kind, name.to_owned()), object);
    }

    /// Adds a note about a role or a binding, which `title` names.
    pub(super) fn note(&mut self, title: &str, text: &str) {
        self.notes.insert(format!("{title}: {text}"));
    }
}
