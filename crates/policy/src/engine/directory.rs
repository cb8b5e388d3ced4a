//! Which subjects select which principals.
//!
//! A subject is anything that a binding can name: an ID (`ana@acme.example`), a team (`team:payments`), or a wildcard
//! over IDs (`*`, `github:*`, `playbook:ops/*`). Each gets a number, so that a decision compares no names.

use std::{borrow::Cow, sync::Arc};

use foldhash::HashMap;
use smallvec::{SmallVec, smallvec};

use crate::syntax::{Principal, PrincipalKind};

/// A subject's number in the [`Directory`]. The numbers run from zero with no gaps.
pub(crate) type SubjectId = u32;

/// A principal, as all of the subjects that select it.
#[derive(Debug, Clone, Default)]
pub(crate) struct Actor {
    pub subjects: SmallVec<[SubjectId; 8]>,
    pub locked: bool,
}

impl Actor {
    /// Someone of whom nothing is known but that one subject selects them.
    pub fn only(subject: SubjectId) -> Self {
        Self { subjects: smallvec![subject], locked: false }
    }

    /// Whether the subject selects this actor.
    pub fn is(&self, subject: SubjectId) -> bool {
        self.subjects.contains(&subject)
    }

    /// Whether any of the subjects selects this actor.
    pub fn is_any(&self, subjects: &[SubjectId]) -> bool {
        subjects.iter().any(|subject| self.is(*subject))
    }
}

/// Every subject and every principal that the policy or the facts name.
#[derive(Debug, Default)]
pub(crate) struct Directory {
    ids: HashMap<Arc<str>, SubjectId>,
    /// The name of each subject, by its number.
    names: Vec<Arc<str>>,
    known: HashMap<Principal, Actor>,
}

impl Directory {
    /// The number of a subject, which is added if it is new.
    pub fn intern(&mut self, name: &str) -> SubjectId {
        if let Some(id) = self.find(name) {
            return id;
        }

        let id = self.names.len() as SubjectId;
        let name: Arc<str> = name.into();
        self.ids.insert(name.clone(), id);
        self.names.push(name);
        id
    }

    pub fn find(&self, name: &str) -> Option<SubjectId> {
        self.ids.get(name).copied()
    }

    pub fn name(&self, subject: SubjectId) -> &str {
        &self.names[subject as usize]
    }

    /// How many subjects there are.
    pub fn len(&self) -> usize {
        self.names.len()
    }

    /// The actor of a principal, who is added if they are new.
    pub fn actor_mut(&mut self, principal: &Principal) -> &mut Actor {
        self.known.entry(principal.clone()).or_default()
    }

    /// Gives every actor the subjects that select it by its ID. Call this once every subject is interned: a wildcard
    /// that came later would select none of the known principals.
    pub fn finish(&mut self) {
        let only_named = self.principals_without_actor();
        let mut known = std::mem::take(&mut self.known);
        known.extend(only_named.into_iter().map(|principal| (principal, Actor::default())));

        for (principal, actor) in &mut known {
            actor.subjects.extend(self.actor_from_id(principal).subjects);
            actor.subjects.sort_unstable();
            actor.subjects.dedup();
        }
        self.known = known;
    }

    /// The actor of any principal. One whom the policy does not know can still be selected by a wildcard.
    pub fn actor(&self, principal: &Principal) -> Cow<'_, Actor> {
        match self.known.get(principal) {
            Some(actor) => Cow::Borrowed(actor),
            None => Cow::Owned(self.actor_from_id(principal)),
        }
    }

    /// Everyone whom the policy or the facts name, in no particular order.
    pub fn known(&self) -> impl Iterator<Item = (&Principal, &Actor)> {
        self.known.iter()
    }

    /// The principals who are subjects in their own right, and have no actor yet.
    fn principals_without_actor(&self) -> Vec<Principal> {
        let mut principals = Vec::new();
        for name in &self.names {
            let name: &str = name;
            if name.starts_with("team:") || self.known.contains_key(name) {
                continue;
            }
            // A wildcard does not parse as a principal.
            if let Ok(principal) = name.parse::<Principal>() {
                principals.push(principal);
            }
        }
        principals
    }

    /// The subjects that select a principal by its ID alone: the wildcards that match it, and the ID itself.
    fn actor_from_id(&self, principal: &Principal) -> Actor {
        let wildcards = wildcards_matching(principal);
        let names = wildcards.iter().map(String::as_str).chain([principal.as_str()]);
        Actor { subjects: names.filter_map(|name| self.find(name)).collect(), locked: false }
    }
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
