//! Applying files, and deleting an object.

use itertools::Itertools;
use keelward_authority::{Error, Operation, Result, actions::Look};
use keelward_policy::{
    load::{Bundle, Source},
    object::Key,
    syntax::Name,
};
use tokio::task::block_in_place;

use super::{
    applied::{Applied, carry_out},
    conflicts::UnchangedSince,
    edit::Edit,
};
use crate::control::Control;

/// How files are applied.
#[derive(Debug, Default)]
pub struct Options {
    /// Whether to apply every rule and change nothing.
    pub dry_run: bool,
    /// The set that the objects belong to.
    pub set: Option<Name>,
    /// Whether the set's other objects are removed.
    pub prune: bool,
    /// Objects to remove in the same revision, as when one is renamed.
    pub remove: Vec<Key>,
    /// Refuses to change an object that has changed after this revision.
    pub if_unchanged_since: Option<i64>,
}

/// Creates or updates every object in the files, or none. Errors and warnings come with their place in the files.
pub async fn apply(
    control: &Control,
    operation: &Operation,
    sources: Vec<Source>,
    options: Options,
) -> Result<Applied> {
    operation.look(&operation.state()?, Look::PolicyErrors)?;

    let Options { dry_run, set, prune, remove, if_unchanged_since } = options;
    let bundle = block_in_place(|| Bundle::load(sources));
    if !bundle.is_whole() {
        return Err(Error::Policy(bundle.report([])));
    }
    // Pruning by an empty folder is far more often a wrong path than a wish to delete everything.
    if bundle.objects.is_empty() {
        return Err(Error::bad_input("there are no objects to apply"));
    }
    if prune && set.is_none() {
        return Err(Error::bad_input("pruning needs the name of a set"));
    }

    if let Some(both) = remove.iter().find(|key| bundle.objects.contains_key(key)) {
        return Err(Error::bad_input(format!("{both} cannot be both applied and removed")));
    }

    let edit = Edit {
        title: "apply".into(),
        puts: bundle.objects.clone(),
        removals: remove.into_iter().unique().collect(),
        set,
        prune,
        unchanged_since: UnchangedSince::look_up_any(control, if_unchanged_since).await?,
        ..Edit::default()
    };
    match carry_out(control, operation, edit, dry_run).await {
        Ok(applied) => Ok(Applied { warnings: bundle.report(applied.warnings), ..applied }),
        Err(Error::Policy(problems)) => Err(Error::Policy(bundle.report(problems))),
        Err(other) => Err(other),
    }
}

/// Removes one object.
pub async fn delete(
    control: &Control,
    operation: &Operation,
    key: Key,
    dry_run: bool,
    if_unchanged_since: Option<i64>,
) -> Result<Applied> {
    let unchanged_since = UnchangedSince::look_up_any(control, if_unchanged_since).await?;
    let edit = Edit { title: "delete".into(), removals: vec![key], unchanged_since, ..Edit::default() };
    carry_out(control, operation, edit, dry_run).await
}
