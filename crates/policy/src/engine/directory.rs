//! Who is which subject. A subject is anything that a binding can name: an ID, a team, or a wildcard over IDs.

use std::{borrow::Cow, sync::Arc};

use foldhash::HashMap;
use smallvec::SmallVec;

use crate::syntax::{Principal, PrincipalKind};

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
        Self { subjects: [subject][..].into(), locked: false }
    }

    pub fn is(&self, subject: SubjectId) -> bool {
        self.subjects.contains(&subject)
    }

    pub fn is_any(&self, subjects: &[SubjectId]) -> bool {
        subjects.iter().any(|subject| self.is(*subject))
    }
}

#[derive(Debug, Default)]
pub(crate) struct Directory {
    ids: HashMap<Arc<str>, SubjectId>,
    names: Vec<Arc<str>>,
    known: HashMap<Principal, Actor>,
}

impl Directory {
    pub fn intern(&mut self, name: &str) -> SubjectId {
        self.find(name).unwrap_or_else(|| {
            let id = self.names.len() as SubjectId;
            let name: Arc<str> = name.into();
            self.ids.insert(name.clone(), id);
            self.names.push(name);
            id
        })
    }

    pub fn find(&self, name: &str) -> Option<SubjectId> {
        self.ids.get(name).copied()
    }

    pub fn name(&self, subject: SubjectId) -> &str {
        &self.names[subject as usize]
    }

    pub fn len(&self) -> usize {
        self.names.len()
    }

    pub fn meet(&mut self, principal: &Principal) -> &mut Actor {
        self.known.entry(principal.clone()).or_default()
    }

    /// Call once every subject is interned.
    pub fn finish(&mut self) {
        let named = self.names.iter().filter(|name| !name.starts_with("team:") && !self.known.contains_key(&***name));
        let named: Vec<Principal> = named.filter_map(|name| name.parse().ok()).collect();
        let mut known = std::mem::take(&mut self.known);
        known.extend(named.into_iter().map(|principal| (principal, Actor::default())));
        for (principal, actor) in &mut known {
            actor.subjects.extend(self.stranger(principal).subjects);
            actor.subjects.sort_unstable();
            actor.subjects.dedup();
        }
        self.known = known;
    }

    pub fn actor(&self, principal: &Principal) -> Cow<'_, Actor> {
        self.known.get(principal).map_or_else(|| Cow::Owned(self.stranger(principal)), Cow::Borrowed)
    }

    /// Everyone whom the policy or the facts name.
    pub fn known(&self) -> impl Iterator<Item = (&Principal, &Actor)> {
        self.known.iter()
    }

    /// What selects a principal by its ID alone.
    fn stranger(&self, principal: &Principal) -> Actor {
        let wildcards = match principal.kind() {
            PrincipalKind::Automation { kind, namespace, name } => {
                vec![format!("{kind}:{namespace}/*"), format!("{kind}:*/{name}"), format!("{kind}:*/*")]
            }
            _ => Vec::from_iter(principal.implicit_team()),
        };
        let names = wildcards.iter().map(String::as_str).chain([principal.as_str()]);
        Actor { subjects: names.filter_map(|name| self.find(name)).collect(), locked: false }
    }
}
