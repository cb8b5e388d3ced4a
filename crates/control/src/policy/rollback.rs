//! Going back to the written policy of an earlier revision.

use keelward_authority::{Error, Operation, Result, actions::ReviewAccess};
use keelward_policy::{Invalid, Problem, object::Key};

use super::{
    applied::{Applied, carry_out},
    credentials,
    edit::Edit,
};
use crate::control::Control;

/// Makes the written policy what it was at `revision`, as a new revision. It takes `platform/access/review`, and the
/// right to make each change.
///
/// Locks, grants and tokens stay as they are. So does an object that is followed from a cluster, or was then.
pub async fn roll_back(control: &Control, operation: &Operation, revision: i64, dry_run: bool) -> Result<Applied> {
    let state = operation.state()?;
    let permit = ReviewAccess::permit(operation, &state)?;
    if !(1..=state.revision).contains(&revision) {
        return Err(Error::NotFound(format!("there is no revision {revision}")));
    }
    let earlier = control.ledger().state_at(&permit, revision).await?.records;
    let current = &state.records;

    let settings = control.authority().settings();
    let is_followed = |key: &Key| {
        settings.followed_from(current.sets.get(key)).is_some()
            || settings.followed_from(earlier.sets.get(key)).is_some()
    };

    let title = format!("roll back to {revision}");
    let mut edit = Edit { title, former_sets: (*earlier.sets).clone(), ..Edit::default() };
    let mut warnings = Vec::new();
    for (key, object) in &earlier.objects {
        if is_followed(key) {
            continue;
        }
        if let Some(restored) = credentials::with_current_marks(object, current.objects.get(key)) {
            edit.puts.insert(key.clone(), restored);
        } else {
            warnings.push(lost_credentials_warning(key));
        }
    }
    for key in current.objects.keys() {
        if !earlier.objects.contains_key(key) && !is_followed(key) {
            edit.removals.push(key.clone());
        }
    }

    let mut applied = carry_out(control, operation, edit, dry_run).await?;
    warnings.append(&mut applied.warnings);
    Ok(Applied { warnings, ..applied })
}

fn lost_credentials_warning(key: &Key) -> Problem {
    let invalid = Invalid::new("it is left as it is: its credentials of that time are gone");
    Problem::from(invalid.hint("apply it with their values")).of(key).warning()
}
