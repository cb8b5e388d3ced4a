//! Refusing an edit of objects that have changed since its author read them.

use std::{collections::BTreeSet, sync::Arc};

use itertools::Itertools;
use keelward_authority::{Error, Result, State};
use keelward_policy::{object::Key, review::Change};

use crate::control::Control;

/// The error names this many objects, and counts the rest.
const OBJECTS_IN_ERROR: usize = 5;

/// What has become of the policy since a revision.
pub(crate) struct UnchangedSince {
    revision: i64,
    /// The objects that changed between that revision and `checked`.
    changed: BTreeSet<Key>,
    checked: Arc<State>,
}

impl UnchangedSince {
    /// Asks the database. A draft cannot wait for that, so [`Self::check`] covers the time between.
    pub async fn look_up(control: &Control, revision: i64) -> Result<Self> {
        // The author may have read from a replica that is ahead of this one.
        control.ledger().refresh().await?;
        let checked = control.authority().state()?.shared();
        if !(0..=checked.revision).contains(&revision) {
            return Err(Error::NotFound(format!("there is no revision {revision}")));
        }
        let changed = control.store().objects_changed(revision, checked.revision).await?;
        Ok(Self { revision, changed, checked })
    }

    /// The same, if a revision was given.
    pub async fn look_up_any(control: &Control, revision: Option<i64>) -> Result<Option<Self>> {
        match revision {
            Some(revision) => Ok(Some(Self::look_up(control, revision).await?)),
            None => Ok(None),
        }
    }

    /// Fails if any of these changes to `base` is to an object that someone else has changed first.
    pub fn check(&self, base: &State, changes: &[Change]) -> Result<()> {
        let has_changed = |key: &&Key| {
            self.changed.contains(key) || base.records.objects.get(key) != self.checked.records.objects.get(key)
        };
        let conflicts: Vec<&Key> = changes.iter().map(|change| &change.key).filter(has_changed).collect();
        if conflicts.is_empty() {
            return Ok(());
        }
        let mut names = conflicts.iter().take(OBJECTS_IN_ERROR).join(", ");
        if conflicts.len() > OBJECTS_IN_ERROR {
            names += &format!(" and {} more", conflicts.len() - OBJECTS_IN_ERROR);
        }
        Err(Error::Conflict(format!("{names} changed after revision {}, so nothing was done", self.revision)))
    }
}
