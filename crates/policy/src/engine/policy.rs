//! What a compiled policy holds, and the questions that it answers without making a decision.

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;

use super::{
    binding::{Binding, Unresolved},
    classes::Classes,
    directory::Directory,
    hierarchy::Hierarchy,
    index::Index,
    role::Role,
    terms::Terms,
};
use crate::{
    Facts, Problem,
    catalogue::Catalogue,
    object::{Key, Objects, Subjects},
    syntax::Principal,
};

/// An immutable, indexed snapshot of the policy objects and the [`Facts`].
///
/// [`Policy::compile`] makes one, and [`Policy::decide`] asks it whether a request is allowed. It reads no clock: each
/// method whose answer can depend on an expiry takes the time as `now`.
#[derive(Debug)]
pub struct Policy {
    /// Every object, the built-in ones too.
    pub(super) objects: Objects,
    pub(crate) facts: Facts,
    pub(super) catalogue: Catalogue,
    pub(crate) classes: Classes,
    pub(crate) roles: BTreeMap<Key, Arc<Role>>,
    pub(crate) hierarchy: Hierarchy,
    pub(crate) directory: Directory,
    /// The bindings whose references all resolve. Standing bindings come before grants.
    pub(crate) bindings: Vec<Binding>,
    /// The terms of those bindings, with shared ones listed once. The index refers to them by position.
    pub(super) terms: Vec<Arc<Terms>>,
    pub(super) index: Index,
    /// The RoleBindings and AccessPolicies that are not in `bindings`, and what each one lacks.
    pub(crate) unresolved: BTreeMap<Key, Unresolved>,
    pub(super) errors: Vec<Problem>,
}

impl Policy {
    /// Every action that exists: the built-in ones, and those that Action objects add.
    pub fn catalogue(&self) -> &Catalogue {
        &self.catalogue
    }

    /// Every object, the built-in ones too.
    pub fn objects(&self) -> &Objects {
        &self.objects
    }

    /// What is wrong between objects, such as a Role that names no known action. The policy still decides, with
    /// each such entry read in the way that gives least.
    pub fn errors(&self) -> &[Problem] {
        &self.errors
    }

    /// Whether the principal is locked, and so is refused everything whatever the bindings say.
    pub fn is_locked(&self, principal: &Principal) -> bool {
        self.facts.locked.contains(principal)
    }

    /// Whether a list of subjects selects the principal: by its ID, by one of its teams, or by a wildcard.
    ///
    /// The list should come from one of this policy's own objects. An entry that the policy has never seen selects
    /// nobody.
    pub fn selects(&self, subjects: &Subjects, principal: &Principal) -> bool {
        let actor = self.directory.actor(principal);
        subjects.ids().filter_map(|id| self.directory.find(&id)).any(|subject| actor.is(subject))
    }

    /// The names of the principal's teams, whether a Team object or their identity provider puts them there.
    pub fn teams_of(&self, principal: &Principal) -> Vec<&str> {
        let actor = self.directory.actor(principal);
        actor.subjects.iter().filter_map(|subject| self.directory.name(*subject).strip_prefix("team:")).collect()
    }

    /// Whether any decision can depend on a namespace's labels. If none can, a caller need not fetch them.
    pub fn reads_namespace_labels(&self) -> bool {
        self.hierarchy.reads_labels
    }

    /// The next moment at which an answer can change with no change to the policy: a binding or a grant expires, or
    /// the last token of someone who has left a team does.
    pub fn next_expiry(&self, now: Timestamp) -> Option<Timestamp> {
        let next_binding = self.index.next_expiry(now);
        let next_departure =
            self.facts.departures.iter().map(|departure| departure.until).filter(|until| *until > now).min();

        match (next_binding, next_departure) {
            (Some(binding), Some(departure)) => Some(binding.min(departure)),
            _ => next_binding.or(next_departure),
        }
    }
}
