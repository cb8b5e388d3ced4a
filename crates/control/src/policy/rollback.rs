//! Going back to the written policy of an earlier revision, or undoing one revision.

use std::sync::Arc;

use keelward_authority::{Error, Operation, Result, Snapshot, State, actions::ReviewAccess};
use keelward_policy::{
    Invalid, Problem,
    object::{Key, Objects},
};

use super::{
    applied::{Applied, carry_out},
    conflicts::UnchangedSince,
    credentials,
    edit::Edit,
};
use crate::{
    control::Control,
    impact::{Impact, ObjectDiff},
};

/// Makes the written policy what it was at `revision`, as a new revision. It takes `platform/access/review`, and the
/// right to make each change.
///
/// Locks, grants and tokens stay as they are. So does an object that is followed from a cluster, or was then.
/// With `if_unchanged_since`, it takes back no change that was made after that revision.
pub async fn roll_back(
    control: &Control,
    operation: &Operation,
    revision: i64,
    dry_run: bool,
    if_unchanged_since: Option<i64>,
) -> Result<Applied> {
    let state = operation.state()?;
    let permit = ReviewAccess::permit(operation, &state)?;
    check_exists(&state, revision)?;
    let earlier = control.ledger().state_at(&permit, revision).await?;

    let mut restoration = Restoration::new(control, &state, &earlier, |_| true);
    restoration.edit.unchanged_since = UnchangedSince::look_up_any(control, if_unchanged_since).await?;
    restoration.carry_out(control, operation, format!("roll back to {revision}"), dry_run).await
}

/// Like [`roll_back`], for only the objects that one revision changed. It fails if any has changed again since.
pub async fn undo(control: &Control, operation: &Operation, revision: i64, dry_run: bool) -> Result<Applied> {
    let state = operation.state()?;
    let permit = ReviewAccess::permit(operation, &state)?;
    check_exists(&state, revision)?;
    let changed = control.store().objects_changed(revision - 1, revision).await?;
    if changed.is_empty() {
        return Err(Error::bad_input(format!("revision {revision} changed no object of the policy")));
    }
    let earlier = control.ledger().state_at(&permit, revision - 1).await?;

    // A Template is written together with all that it makes.
    let maker = |key: &Key| Some(earlier.records.objects.get(key)?.stamp()?.template);
    let is_concerned = |key: &Key| changed.contains(key) || maker(key).is_some_and(|maker| changed.contains(&maker));
    let mut restoration = Restoration::new(control, &state, &earlier, is_concerned);
    restoration.edit.unchanged_since = Some(UnchangedSince::look_up(control, revision).await?);
    restoration.carry_out(control, operation, format!("undo {revision}"), dry_run).await
}

/// What one revision did to the written policy. It takes `platform/access/review`.
pub async fn changes_of(control: &Control, operation: &Operation, revision: i64) -> Result<Vec<ObjectDiff>> {
    let state = operation.state()?;
    let permit = ReviewAccess::permit(operation, &state)?;
    check_exists(&state, revision)?;
    let before = control.ledger().state_at(&permit, revision - 1).await?;
    let after = control.ledger().state_at(&permit, revision).await?;
    Ok(Impact::new(permit, Arc::new(before), Arc::new(after)).past_objects(&state))
}

fn check_exists(state: &Snapshot, revision: i64) -> Result<()> {
    if !(1..=state.revision).contains(&revision) {
        return Err(Error::NotFound(format!("there is no revision {revision}")));
    }
    Ok(())
}

/// The edit that makes some objects what they were, and what it cannot bring back.
struct Restoration {
    edit: Edit,
    warnings: Vec<Problem>,
}

impl Restoration {
    fn new(control: &Control, state: &State, earlier: &State, is_concerned: impl Fn(&Key) -> bool) -> Self {
        let (current, earlier) = (&state.records, &earlier.records);
        let settings = control.authority().settings();
        let is_followed = |key: &Key| {
            settings.followed_from(current.sets.get(key)).is_some()
                || settings.followed_from(earlier.sets.get(key)).is_some()
        };

        let edit = Edit { former_sets: (*earlier.sets).clone(), is_restoration: true, ..Edit::default() };
        let mut restoration = Self { edit, warnings: Vec::new() };
        let newer = current.objects.keys().filter(|key| !earlier.objects.contains_key(key));
        for key in earlier.objects.keys().chain(newer).filter(|key| is_concerned(key)) {
            if !is_followed(key) {
                restoration.restore(key, &current.objects, &earlier.objects);
            } else if current.objects.get(key) != earlier.objects.get(key) {
                restoration.warn(key, Invalid::new("it is left as it is: it is followed from a cluster, or was then"));
            }
        }
        restoration
    }

    fn restore(&mut self, key: &Key, current: &Objects, earlier: &Objects) {
        let Some(object) = earlier.get(key) else {
            self.edit.removals.push(key.clone());
            return;
        };
        let give_values = "apply it with their values";
        let Some(restored) = credentials::with_current_marks(object, current.get(key)) else {
            self.warn(
                key,
                Invalid::new("it is left as it is: its credentials of that time are gone").hint(give_values),
            );
            return;
        };
        if restored != *object {
            self.warn(
                key,
                Invalid::new("it keeps its present credentials: those of that time are gone").hint(give_values),
            );
        }
        self.edit.puts.insert(key.clone(), restored);
    }

    fn warn(&mut self, key: &Key, invalid: Invalid) {
        self.warnings.push(Problem::from(invalid).of(key).warning());
    }

    async fn carry_out(
        self,
        control: &Control,
        operation: &Operation,
        title: String,
        dry_run: bool,
    ) -> Result<Applied> {
        let Self { edit, mut warnings } = self;
        let mut applied = carry_out(control, operation, Edit { title, ..edit }, dry_run).await?;
        let left_as_is = warnings.iter().filter_map(|warning| warning.object.clone()).collect();
        warnings.append(&mut applied.warnings);
        Ok(Applied { warnings, left_as_is, ..applied })
    }
}
