//! One edit of the written policy, and how it is put into a draft.

use std::{collections::BTreeMap, sync::Arc};

use itertools::Itertools;
use keelward_authority::{Draft, Error, Operation, Result, Right, State, SystemJob, Verb};
use keelward_policy::{
    Problem, Severity,
    load::{changed_by_takeover, objects_left_behind, owner_of},
    object::{Key, Object, Objects},
    review::Change,
    syntax::Name,
};
use keelward_store::Store;
use tokio::task::block_in_place;

use super::{
    conflicts::UnchangedSince,
    credentials::{self, Marked},
};
use crate::control::Control;

/// A revision's summary names this many changes, and counts the rest.
const CHANGES_IN_SUMMARY: usize = 3;

/// Objects to write and keys to remove, all or nothing.
#[derive(Default)]
pub(crate) struct Edit {
    /// What the policy's history calls the edit, such as `apply`.
    pub title: String,
    /// The objects to create or replace, with all that the Templates among them make. Credentials may be in the clear.
    pub puts: Objects,
    /// The objects to remove.
    pub removals: Vec<Key>,
    /// The set that `puts` belong to.
    pub set: Option<Name>,
    /// Whether the set's other objects are removed.
    pub prune: bool,
    /// The sets that deleted objects return to.
    pub former_sets: BTreeMap<Key, Name>,
    /// Whether it brings back what was stored before, in which case no name is taken over by chance.
    pub is_restoration: bool,
    /// If it is set, the edit may change no object that has changed since.
    pub unchanged_since: Option<UnchangedSince>,
}

/// What an edit did, or would do.
pub(crate) struct Effect {
    /// The revision that holds the result. After a rehearsal, the one that it was tried on.
    pub revision: i64,
    /// The state that the edit began from.
    pub before: Arc<State>,
    /// The state that it leads to.
    pub after: Arc<State>,
    /// The objects that differ between the two.
    pub changes: Vec<Change>,
}

impl Edit {
    /// Makes the edit. If it changes anything, that is one new revision.
    pub async fn commit(&self, control: &Control, operation: &Operation) -> Result<Effect> {
        let store = control.store();
        let (newest, effect) = control.ledger().change(operation, |draft| self.stage(store, operation, draft)).await?;
        Ok(Effect { revision: newest.revision, ..effect })
    }

    /// Applies every rule that [`Edit::commit`] would, and changes nothing.
    pub fn rehearse(&self, control: &Control, operation: &Operation) -> Result<Effect> {
        block_in_place(|| {
            let mut draft = Draft::rehearsal(operation)?;
            self.stage(control.store(), operation, &mut draft)
        })
    }

    fn stage(&self, store: &Store, operation: &Operation, draft: &mut Draft) -> Result<Effect> {
        let before = draft.base().shared();
        let stored = &before.records.objects;
        let mut removals = self.removals.clone();
        if self.prune
            && let Some(set) = &self.set
        {
            removals.extend(pruned_from(set, &before, &self.puts));
        }
        // Rights are judged first: an objection would tell anyone which Template has made an object.
        let left_behind = objects_left_behind(stored, &self.puts, &removals);
        for object in self.puts.values() {
            self.stage_put(store, operation, draft, object)?;
        }
        for key in &removals {
            draft.remove_object(key)?;
        }
        for key in left_behind.map_err(Error::Policy)? {
            draft.remove_object(&key)?;
        }

        let mut takeovers = self.takeovers(stored);
        takeovers.retain(|problem| problem.severity == Severity::Error);
        if !takeovers.is_empty() {
            return Err(Error::Policy(takeovers));
        }

        let changes = draft.check_policy()?;
        if let Some(unchanged_since) = &self.unchanged_since {
            unchanged_since.check(&before, &changes)?;
        }
        if !changes.is_empty() {
            draft.summarize(self.summary(&changes));
        }
        Ok(Effect { revision: before.revision, before, after: draft.preview(), changes })
    }

    /// What is wrong, or worth a warning, where its Templates take over objects that were written by hand.
    pub fn takeovers(&self, stored: &Objects) -> Vec<Problem> {
        if self.is_restoration { Vec::new() } else { changed_by_takeover(stored, &self.puts) }
    }

    fn stage_put(&self, store: &Store, operation: &Operation, draft: &mut Draft, given: &Arc<Object>) -> Result<()> {
        let base = draft.base().shared();
        let stored = base.records.objects.get(&given.key);
        let Marked { object, new_values } = credentials::replace_with_marks(store, given, stored)?;
        let joins_set = self.set_to_join(&base, &given.key);

        // Someone may apply a whole folder of which only a part is theirs, as long as the rest is as it was.
        let is_unchanged = stored == Some(&object) && joins_set.is_none();
        if is_unchanged && may_learn_it_is_unchanged(operation, &base, given) {
            return Ok(());
        }
        draft.put_object(object, new_values, joins_set)
    }

    /// The set that the edit puts an object in, unless the object is there already.
    fn set_to_join(&self, base: &State, key: &Key) -> Option<&Name> {
        let set = match &self.set {
            Some(set) => set,
            None if base.records.objects.contains_key(key) => return None,
            None => self.former_sets.get(key)?,
        };
        if base.records.sets.get(key) == Some(set) {
            return None;
        }
        Some(set)
    }

    /// The line for the policy's history, such as `apply: create Team sre, update Role default/deployer`.
    fn summary(&self, changes: &[Change]) -> String {
        let title = &self.title;
        let describe = |change: &Change| format!("{} {}", change.verb(), change.key);
        let named = changes.iter().take(CHANGES_IN_SUMMARY).map(describe).join(", ");
        if changes.len() <= CHANGES_IN_SUMMARY {
            return format!("{title}: {named}");
        }
        format!("{title}: {named} and {} more", changes.len() - CHANGES_IN_SUMMARY)
    }
}

fn may_learn_it_is_unchanged(operation: &Operation, base: &State, given: &Object) -> bool {
    if operation.is_job(&SystemJob::PolicyFollower) {
        return true;
    }
    // To hear that a credential is unchanged is to have guessed it.
    let verb = if credentials::has_values(given) { Verb::Update } else { Verb::Read };
    operation.allows(base, Right::Item(verb, &given.as_item()))
}

/// The objects of a set that are not among `kept`. Those that a Template has made are left out: they go with it.
pub(crate) fn pruned_from(set: &Name, state: &State, kept: &Objects) -> Vec<Key> {
    let stored = &state.records.objects;
    let is_made = |key: &Key| stored.get(key).is_some_and(|object| owner_of(object, stored).is_some());
    let of_set = state.records.sets.iter().filter(|(_, own)| *own == set).map(|(key, _)| key);
    of_set.filter(|key| !kept.contains_key(key) && !is_made(key)).cloned().collect()
}
