//! Which subjects select which principals.
//!
//! A subject is anything that a binding can name: an ID (`ana@acme.example`), a team (`team:payments`), or a wildcard
//! over IDs (`*`, `github:*`, `playbook:ops/*`). Each gets a number, so that a decision compares no names.

use std::{borrow::Cow, collections::BTreeSet, sync::Arc};

use foldhash::HashMap;
use smallvec::{SmallVec, smallvec};

use crate::{
    Standing,
    syntax::{Principal, PrincipalKind},
};

/// A subject's number in the [`Directory`]. The numbers run from zero with no gaps.
pub(crate) type SubjectId = u32;

/// A principal, as all of the subjects that select it.
#[derive(Debug, Clone, Default)]
pub(crate) struct Actor {
    pub subjects: SmallVec<[SubjectId; 8]>,
    pub locked: bool,
    pub has_signed_in: bool,
}

impl Actor {
    /// Someone of whom nothing is known but that one subject selects them.
    pub fn only(subject: SubjectId) -> Self {
        Self { subjects: smallvec![subject], ..Self::default() }
    }

    /// Whether the subject selects this actor.
    pub fn is(&self, subject: SubjectId) -> bool {
        self.subjects.contains(&subject)
    }

    /// Whether any of the subjects selects this actor.
    pub fn is_any(&self, subjects: &[SubjectId]) -> bool {
        subjects.iter().any(|subject| self.is(*subject))
    }

    fn add_subjects(&mut self, subjects: impl IntoIterator<Item = SubjectId>) {
        self.subjects.extend(subjects);
        self.subjects.sort_unstable();
        self.subjects.dedup();
    }
}

/// Some subjects, with consecutive numbers.
#[derive(Debug, Clone, Default)]
struct SubjectTable {
    /// The number of the first.
    first: SubjectId,
    ids: HashMap<Arc<str>, SubjectId>,
    names: Vec<Arc<str>>,
}

impl SubjectTable {
    /// The number that the next subject would get.
    fn end(&self) -> SubjectId {
        self.first + self.names.len() as SubjectId
    }

    fn find(&self, name: &str) -> Option<SubjectId> {
        self.ids.get(name).copied()
    }

    fn add(&mut self, name: &str) -> SubjectId {
        let id = self.end();
        let name: Arc<str> = name.into();
        self.ids.insert(name.clone(), id);
        self.names.push(name);
        id
    }
}

/// The subjects and principals that the policy's objects name.
#[derive(Debug, Default)]
pub(crate) struct WrittenDirectory {
    subjects: SubjectTable,
    actors: HashMap<Principal, Actor>,
}

impl WrittenDirectory {
    /// The number of a subject, which is added if it is new.
    pub fn intern(&mut self, name: &str) -> SubjectId {
        self.subjects.find(name).unwrap_or_else(|| self.subjects.add(name))
    }

    pub fn add_member(&mut self, team: SubjectId, member: &Principal) {
        self.actors.entry(member.clone()).or_default().subjects.push(team);
    }

    /// Gives every actor the subjects that select it by its ID. Call this once every subject is interned: a wildcard
    /// that came later would select none of the known principals.
    pub fn finish(mut self) -> Directory {
        for name in &self.subjects.names {
            // A wildcard does not parse as a principal.
            if !name.starts_with("team:")
                && let Ok(principal) = name.parse::<Principal>()
            {
                self.actors.entry(principal).or_default();
            }
        }
        for (principal, actor) in &mut self.actors {
            actor.add_subjects(subjects_by_id(principal, |name| self.subjects.find(name)));
        }

        let later_subjects = SubjectTable { first: self.subjects.end(), ..SubjectTable::default() };
        Directory {
            written: Arc::new(self),
            later_subjects: Arc::new(later_subjects),
            amended: Arc::default(),
            holders: Vec::new(),
        }
    }
}

/// Every subject and every principal that the policy or the facts name. A clone shares what it does not change.
#[derive(Debug, Clone)]
pub(crate) struct Directory {
    written: Arc<WrittenDirectory>,
    /// The subjects that only facts have named: a provider's teams, and the holders of grants.
    later_subjects: Arc<SubjectTable>,
    /// The whole actor of everyone who has signed in, is locked or holds a grant.
    amended: Arc<HashMap<Principal, Actor>>,
    /// Those who hold grants, sorted.
    holders: Vec<Principal>,
}

impl Directory {
    pub fn find(&self, name: &str) -> Option<SubjectId> {
        self.written.subjects.find(name).or_else(|| self.later_subjects.find(name))
    }

    pub fn name(&self, subject: SubjectId) -> &str {
        match self.written.subjects.names.get(subject as usize) {
            Some(name) => name,
            None => &self.later_subjects.names[(subject - self.later_subjects.first) as usize],
        }
    }

    /// How many subjects there are.
    pub fn len(&self) -> usize {
        self.later_subjects.end() as usize
    }

    /// The actor of any principal. One whom the policy does not know can still be selected by a wildcard.
    pub fn actor(&self, principal: &Principal) -> Cow<'_, Actor> {
        match self.known_actor(principal) {
            Some(actor) => Cow::Borrowed(actor),
            None => Cow::Owned(self.actor_from_id(principal)),
        }
    }

    /// The actor of a principal whom the policy or the facts name.
    pub fn known_actor(&self, principal: &Principal) -> Option<&Actor> {
        self.amended.get(principal).or_else(|| self.written.actors.get(principal))
    }

    /// Everyone whom the policy or the facts name, in no particular order.
    pub fn known(&self) -> impl Iterator<Item = (&Principal, &Actor)> {
        let only_written = self.written.actors.iter().filter(|(principal, _)| !self.amended.contains_key(*principal));
        self.amended.iter().chain(only_written)
    }

    /// The principals who are known to only one of two directories, or whose teams or lock differ between them.
    pub fn principals_differing_from(&self, other: &Self) -> Vec<Principal> {
        let mut differing = Vec::new();
        let shares_objects = Arc::ptr_eq(&self.written, &other.written);
        if shares_objects && Arc::ptr_eq(&self.amended, &other.amended) {
            return differing;
        }

        for (principal, actor) in self.known() {
            let is_same = other
                .known_actor(principal)
                .is_some_and(|same| actor.locked == same.locked && self.has_same_teams(principal, actor, other, same));
            if !is_same {
                differing.push(principal.clone());
            }
        }
        let gone = other.known().filter(|(principal, _)| self.known_actor(principal).is_none());
        differing.extend(gone.map(|(principal, _)| principal.clone()));
        differing
    }

    /// Whether the same teams and wildcards select a principal here and in another directory.
    fn has_same_teams(&self, principal: &Principal, actor: &Actor, other: &Self, other_actor: &Actor) -> bool {
        let numbers_agree =
            Arc::ptr_eq(&self.written, &other.written) && Arc::ptr_eq(&self.later_subjects, &other.later_subjects);
        if numbers_agree && actor.subjects == other_actor.subjects {
            return true;
        }
        self.team_names(principal, actor) == other.team_names(principal, other_actor)
    }

    fn team_names(&self, principal: &Principal, actor: &Actor) -> SmallVec<[&str; 8]> {
        let names = actor.subjects.iter().map(|subject| self.name(*subject));
        let mut names: SmallVec<[&str; 8]> = names.filter(|name| *name != principal.as_str()).collect();
        names.sort_unstable();
        names
    }

    /// Replaces what the facts say of a principal.
    pub fn set_standing(&mut self, principal: &Principal, standing: &Standing) {
        let mut actor = self.written.actors.get(principal).cloned().unwrap_or_default();
        actor.add_subjects(self.actor_from_id(principal).subjects);
        actor.add_subjects(standing.teams.iter().flatten().map(|team| self.intern(&format!("team:{team}"))));
        actor.has_signed_in = standing.teams.is_some();
        actor.locked = standing.is_locked;

        Arc::make_mut(&mut self.amended).insert(principal.clone(), actor);
        self.drop_if_no_fact_names(principal);
    }

    /// Replaces the holders of grants. Each becomes a subject, so that a grant can name them.
    pub fn set_holders(&mut self, holders: &BTreeSet<&Principal>) {
        let earlier = std::mem::replace(&mut self.holders, holders.iter().copied().cloned().collect());

        for &holder in holders {
            if earlier.binary_search(holder).is_err() {
                let mut actor = self.actor(holder).into_owned();
                actor.add_subjects([self.intern(holder.as_str())]);
                Arc::make_mut(&mut self.amended).insert(holder.clone(), actor);
            }
        }
        for holder in &earlier {
            self.drop_if_no_fact_names(holder);
        }
    }

    fn drop_if_no_fact_names(&mut self, principal: &Principal) {
        let Some(actor) = self.amended.get(principal) else { return };
        if !actor.has_signed_in && !actor.locked && self.holders.binary_search(principal).is_err() {
            Arc::make_mut(&mut self.amended).remove(principal);
        }
    }

    fn intern(&mut self, name: &str) -> SubjectId {
        self.find(name).unwrap_or_else(|| Arc::make_mut(&mut self.later_subjects).add(name))
    }

    fn actor_from_id(&self, principal: &Principal) -> Actor {
        Actor { subjects: subjects_by_id(principal, |name| self.find(name)), ..Actor::default() }
    }
}

/// The subjects that select a principal by its ID alone: the wildcards that match it, and the ID itself.
fn subjects_by_id(principal: &Principal, find: impl Fn(&str) -> Option<SubjectId>) -> SmallVec<[SubjectId; 8]> {
    let wildcards = wildcards_matching(principal);
    wildcards.iter().map(String::as_str).chain([principal.as_str()]).filter_map(find).collect()
}

/// Every wildcard with which a binding could select the principal.
fn wildcards_matching(principal: &Principal) -> Vec<String> {
    if let PrincipalKind::Automation { kind, namespace, name } = principal.kind() {
        return vec![format!("{kind}:{namespace}/*"), format!("{kind}:*/{name}"), format!("{kind}:*/*")];
    }
    match principal.implicit_team() {
        Some(team) => vec![team],
        None => Vec::new(),
    }
}
