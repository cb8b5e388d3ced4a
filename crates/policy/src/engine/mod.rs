//! The compiled policy.
//!
//! Every binding is filed under its place in the hierarchy and under each of its subjects. A decision finds the
//! few places that hold the resource, looks up the caller's few subjects in each, and reads only what it finds
//! there, so its cost follows what concerns the request and not the size of the policy.

mod builtin;
mod compile;
mod decide;
pub(crate) mod directory;
mod explain;
mod facets;
pub(crate) mod hierarchy;
mod index;
pub(crate) mod reach;
pub(crate) mod role;
pub(crate) mod site;
pub(crate) mod terms;

use std::{collections::BTreeMap, sync::Arc};

pub use decide::{Match, Verdict};
pub use explain::{Decision, Matched};
use jiff::Timestamp;
use smallvec::SmallVec;

use self::{
    directory::{Directory, SubjectId},
    hierarchy::{Hierarchy, PlaceId},
    index::Index,
    role::Role,
    terms::Terms,
};
use crate::{
    Facts, Grant, Problem,
    catalogue::{ActionSet, Catalogue},
    object::{Key, Object, Objects, Subjects},
    syntax::{Principal, ScopePath},
};

#[derive(Debug)]
pub struct Policy {
    /// With the built-in ones.
    objects: Objects,
    pub(crate) facts: Facts,
    catalogue: Catalogue,
    pub(crate) classes: Classes,
    pub(crate) roles: BTreeMap<Key, Arc<Role>>,
    pub(crate) hierarchy: Hierarchy,
    pub(crate) directory: Directory,
    /// Those whose references all resolve. Standing bindings come before grants.
    pub(crate) bindings: Vec<Binding>,
    terms: Vec<Arc<Terms>>,
    index: Index,
    pub(crate) unresolved: BTreeMap<Key, Unresolved>,
    errors: Vec<Problem>,
}

/// The catalogue, sorted into the classes that whole sets of actions get cut by.
#[derive(Debug)]
pub(crate) struct Classes {
    /// Data actions included.
    pub namespaced: ActionSet,
    pub cluster_scoped: ActionSet,
    pub namespace_change: ActionSet,
    pub data: ActionSet,
    pub on_bindings: ActionSet,
}

/// A reference that leads nowhere.
#[derive(Debug, Clone)]
pub(crate) enum Unresolved {
    Role(Key),
    Scope(Key),
    Path(ScopePath),
}

#[derive(Debug)]
pub struct Binding {
    /// The RoleBinding or AccessPolicy.
    pub object: Arc<Object>,
    pub origin: Origin,
    pub(crate) place: PlaceId,
    pub(crate) subjects: SmallVec<[SubjectId; 4]>,
    pub(crate) terms: Arc<Terms>,
}

#[derive(Debug)]
pub enum Origin {
    Standing,
    /// An AccessPolicy itself. It gives nothing; its subjects are the eligible.
    Offer,
    Grant(Box<Grant>),
}

impl Binding {
    pub fn key(&self) -> &Key {
        &self.object.key
    }

    pub fn role(&self) -> &Key {
        &self.terms.role.key
    }

    pub fn path(&self) -> &ScopePath {
        self.object.path().unwrap_or(&ScopePath::Root)
    }

    pub fn is_deny(&self) -> bool {
        self.terms.deny
    }

    pub fn expires(&self) -> Option<Timestamp> {
        self.terms.expires
    }

    pub(crate) fn is_offer(&self) -> bool {
        matches!(self.origin, Origin::Offer)
    }
}

impl Policy {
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

    pub fn is_locked(&self, principal: &Principal) -> bool {
        self.facts.locked.contains(principal)
    }

    /// Whether a list of subjects selects the principal.
    pub fn selects(&self, subjects: &Subjects, principal: &Principal) -> bool {
        let actor = self.directory.actor(principal);
        subjects.ids().filter_map(|id| self.directory.find(&id)).any(|subject| actor.is(subject))
    }

    pub fn teams_of(&self, principal: &Principal) -> Vec<&str> {
        let actor = self.directory.actor(principal);
        actor.subjects.iter().filter_map(|subject| self.directory.name(*subject).strip_prefix("team:")).collect()
    }

    /// Whether any decision can depend on a namespace's labels.
    pub fn reads_namespace_labels(&self) -> bool {
        self.hierarchy.reads_labels
    }

    /// The next moment at which an answer can change with no change to the policy.
    pub fn next_expiry(&self, now: Timestamp) -> Option<Timestamp> {
        let departures = self.facts.departures.iter().map(|departure| departure.until);
        self.index
            .expiries
            .iter()
            .copied()
            .find(|at| *at > now)
            .into_iter()
            .chain(departures.filter(|at| *at > now))
            .min()
    }
}
