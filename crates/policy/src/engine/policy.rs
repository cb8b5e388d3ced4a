//! What a compiled policy holds, and the questions that it answers without making a decision.

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
};

use itertools::Itertools;
use jiff::Timestamp;

use super::{
    binding::{Binding, Unresolved},
    classes::Classes,
    directory::{Directory, SubjectId},
    hierarchy::{Hierarchy, PlaceId},
    index::Index,
    layered::Layered,
    recording_rule::RecordingRule,
    role::Role,
    rosters::Rosters,
    terms::Terms,
};
use crate::{
    ClusterRef, Departure, Problem,
    catalogue::Catalogue,
    object::{IdentityProviderSpec, Key, Objects, Subjects},
    syntax::{Name, Principal, ScopePath},
};

/// An immutable, indexed snapshot of the policy objects and the [`Facts`](crate::Facts).
///
/// [`Policy::compile`] makes one, and [`Policy::decide`] asks it whether a request is allowed. It reads no clock: each
/// method whose answer can depend on an expiry takes the time as `now`.
#[derive(Debug)]
pub struct Policy {
    /// Every object, the built-in ones too.
    pub(super) objects: Arc<Objects>,
    pub(super) catalogue: Arc<Catalogue>,
    pub(crate) classes: Arc<Classes>,
    pub(crate) roles: Arc<BTreeMap<Key, Arc<Role>>>,
    pub(crate) hierarchy: Arc<Hierarchy>,
    pub(crate) directory: Directory,
    /// The bindings whose references all resolve: the written ones in the order of their keys, and then the grants.
    pub(crate) bindings: Layered<Binding>,
    /// The terms of those bindings, with shared ones listed once. The index refers to them by position.
    pub(super) terms: Layered<Arc<Terms>>,
    pub(super) index: Index,
    /// The RoleBindings and AccessPolicies that are not in `bindings`, and what each one lacks.
    pub(crate) unresolved: Arc<BTreeMap<Key, Unresolved>>,
    pub(super) recording_rules: Arc<[RecordingRule]>,
    pub(super) errors: Arc<[Problem]>,
    pub(super) departures: Vec<Departure>,
    /// Made when a projection or a token first needs it.
    pub(super) rosters: OnceLock<Rosters>,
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
        self.directory.known_actor(principal).is_some_and(|actor| actor.locked)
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
        let names = actor.subjects.iter().map(|subject| self.directory.name(*subject));
        names.filter_map(|name| name.strip_prefix("team:")).sorted_unstable().collect()
    }

    /// Every path: the root, and that of each Boundary and each ResourceGroup.
    pub fn paths(&self) -> impl Iterator<Item = &ScopePath> {
        self.hierarchy.paths()
    }

    /// Those of the teams that the policy names into which a provider could put someone.
    pub(crate) fn teams_filled_by(&self, provider: &IdentityProviderSpec) -> impl Iterator<Item = SubjectId> {
        let subjects = 0..self.directory.len() as SubjectId;
        subjects.filter(|subject| {
            self.directory.name(*subject).strip_prefix("team:").is_some_and(|team| provider.may_fill(team))
        })
    }

    /// Whether any decision can depend on a namespace's labels. If none can, a caller need not fetch them.
    pub fn reads_namespace_labels(&self) -> bool {
        self.hierarchy.reads_labels
    }

    /// The next moment at which an answer can change with no change to the policy: a binding or a grant expires, or
    /// the last token of someone who has left a team does.
    pub fn next_expiry(&self, now: Timestamp) -> Option<Timestamp> {
        self.next_expiry_at(now, |_| true)
    }

    /// As [`Policy::next_expiry`], for the answers about one cluster and the RBAC that it should hold.
    pub fn next_expiry_in(&self, cluster: ClusterRef, now: Timestamp) -> Option<Timestamp> {
        self.next_expiry_at(now, |place| self.hierarchy.reaches(place, cluster))
    }

    /// As [`Policy::next_expiry`], for the answers about one principal.
    pub fn next_expiry_for(&self, principal: &Principal, now: Timestamp) -> Option<Timestamp> {
        let actor = self.directory.actor(principal);
        let positions = actor.subjects.iter().flat_map(|subject| self.index.naming(*subject));
        positions.filter_map(|position| self.bindings[position as usize].expires()).filter(|end| *end > now).min()
    }

    fn next_expiry_at(&self, now: Timestamp, counts: impl Fn(PlaceId) -> bool) -> Option<Timestamp> {
        let binding = self.index.expiries_after(now).iter().find(|(_, place)| counts(*place)).map(|(end, _)| *end);
        let grants = self.bindings.granted().iter().filter(|grant| counts(grant.place)).filter_map(Binding::expires);
        let departures = self.departures.iter().filter(|left| self.team_places(&left.team).any(&counts));

        grants.chain(departures.map(|left| left.until)).chain(binding).filter(|end| *end > now).min()
    }

    /// Whom each subject selects, and who has lately left each team.
    pub(crate) fn rosters(&self) -> &Rosters {
        self.rosters.get_or_init(|| Rosters::new(&self.directory, &self.departures))
    }

    /// The place of each binding that names a team.
    pub(crate) fn team_places(&self, team: &Name) -> impl Iterator<Item = PlaceId> {
        let subject = self.directory.find(&format!("team:{team}"));
        let positions = subject.into_iter().flat_map(|subject| self.index.naming(subject));
        positions.map(|position| self.bindings[position as usize].place)
    }
}
