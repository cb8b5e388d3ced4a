//! Carrying out a caller's edit, and telling them what came of it.

use std::collections::BTreeSet;

use jiff::Timestamp;
use keelward_authority::{Operation, Result, Right, actions::ReviewAccess};
use keelward_policy::{
    Invalid, Problem,
    object::{Key, Kind, Objects, Spec},
    review::Change,
};
use tokio::task::block_in_place;

use super::edit::{Edit, Effect};
use crate::{control::Control, impact::Impact};

/// What came of an apply, a deletion or a rollback.
pub struct Applied {
    /// The revision that holds the result. After a dry run, the one that it was tried on.
    pub revision: i64,
    /// The objects that were created, updated or deleted.
    pub changes: Vec<Change>,
    /// How many of the given objects were stored already, just as they were given.
    pub unchanged: usize,
    /// Warnings about the given objects. A reviewer also gets those that the change causes elsewhere.
    pub warnings: Vec<Problem>,
    /// Those of the given objects that have no effect, changed or not.
    pub not_in_force: Vec<NotInForce>,
    /// The objects that a rollback or an undo could not wholly restore. A warning says why of each.
    pub left_as_is: Vec<Key>,
    /// The means to ask who gains and loses what. It is `None` without `platform/access/review`. It is an error if the
    /// review could not be recorded, which does not undo the change.
    pub impact: Result<Option<Impact>>,
}

/// An object that was applied, and does nothing.
#[derive(Debug)]
pub struct NotInForce {
    /// The object.
    pub object: Key,
    /// Whether it is a deny, which leaves open what its author meant to close.
    pub deny: bool,
    /// Why it does nothing.
    pub reason: String,
}

/// Makes a caller's edit or, in a dry run, tries it out.
pub(super) async fn carry_out(control: &Control, operation: &Operation, edit: Edit, dry_run: bool) -> Result<Applied> {
    // The edit may take the right to review away, so that is decided first.
    let state = operation.state()?;
    let is_reviewer = operation.allows(&state, Right::ReviewAccess);
    let review = if is_reviewer { Some(ReviewAccess::permit(operation, &state)) } else { None };

    let effect = if dry_run { edit.rehearse(control, operation)? } else { edit.commit(control, operation).await? };

    let now = Timestamp::now();
    // A rollback writes every object, and was asked about only those that it changes.
    let is_subject = |key: &Key| {
        let is_left_alone = edit.is_restoration && effect.before.records.objects.get(key) == edit.puts.get(key);
        edit.puts.contains_key(key) && !is_left_alone
    };
    let mut warnings = block_in_place(|| effect.after.policy.warnings(now, is_subject));
    if is_reviewer && !effect.changes.is_empty() {
        warnings.extend(block_in_place(|| new_warnings_elsewhere(is_subject, &effect, now)));
    }
    warnings.extend(effect.changes.iter().filter_map(warning_of_ended_tokens));
    warnings.extend(edit.takeovers(&effect.before.records.objects));
    let not_in_force = not_in_force(&edit.puts, &effect, now);

    let Effect { revision, before, after, changes } = effect;
    let written = changes.iter().filter(|change| change.after.is_some()).count();
    let impact = review.map(|permit| Ok(Impact::new(permit?, before, after))).transpose();
    Ok(Applied {
        revision,
        changes,
        unchanged: edit.puts.len() - written,
        warnings,
        not_in_force,
        left_as_is: Vec::new(),
        impact,
    })
}

/// No binding changes with it, so the deletion would otherwise look harmless.
fn warning_of_ended_tokens(change: &Change) -> Option<Problem> {
    if change.after.is_some() || !matches!(change.key.kind, Kind::ServicePrincipal | Kind::Plugin) {
        return None;
    }
    let why = format!("deleting it ends every token of {} for good, even if it is restored", change.key.principal()?);
    Some(Problem::from(Invalid::new(why)).of(&change.key).warning())
}

/// A change can spoil objects that it does not touch, such as a deny that a new allow leads around.
fn new_warnings_elsewhere(is_subject: impl Fn(&Key) -> bool, effect: &Effect, now: Timestamp) -> Vec<Problem> {
    let mut warnings = effect.after.policy.warnings(now, |key| !is_subject(key));

    let warned_of: BTreeSet<Key> = warnings.iter().filter_map(|warning| warning.object.clone()).collect();
    let earlier = effect.before.policy.warnings(now, |key| warned_of.contains(key));
    let known: BTreeSet<_> = earlier.into_iter().map(|warning| (warning.object, warning.message)).collect();

    warnings.retain(|warning| !known.contains(&(warning.object.clone(), warning.message.clone())));
    warnings
}

fn not_in_force(applied: &Objects, effect: &Effect, now: Timestamp) -> Vec<NotInForce> {
    let mut found = Vec::new();
    for (key, object) in applied {
        // A binding that has run out since it was first applied has done what it was written for, and is left out.
        let reason = if effect.before.records.objects.get(key) == Some(object) {
            effect.after.policy.why_not_in_force(key)
        } else {
            effect.after.policy.why_never_in_force(key, now)
        };
        if let Some(reason) = reason {
            let deny = matches!(&object.spec, Spec::RoleBinding(binding) if binding.deny);
            found.push(NotInForce { object: key.clone(), deny, reason });
        }
    }
    found
}
