//! The impact of files that nobody has applied.

use std::sync::Arc;

use jiff::Timestamp;
use keelward_authority::{Error, Operation, Result, actions::ReviewAccess};
use keelward_policy::{
    load::{Bundle, Source, objects_left_behind},
    object::{Credential, Object},
    syntax::Name,
};
use tokio::task::block_in_place;

use super::comparison::Impact;
use crate::{control::Control, policy::edit::pruned_from};

/// What applying the files would do, whoever did it. With `pruned_set`, that set's other objects are removed. It takes
/// `platform/access/review`.
pub fn of_sources(
    control: &Control,
    operation: &Operation,
    sources: Vec<Source>,
    pruned_set: Option<Name>,
) -> Result<Impact> {
    let before = control.authority().state()?;
    let permit = ReviewAccess::permit(operation, &before)?;

    block_in_place(move || {
        let bundle = Bundle::load(sources);
        let pruned = pruned_set.map(|set| pruned_from(&set, &before, &bundle.objects)).unwrap_or_default();
        let left_behind = objects_left_behind(&before.records.objects, &bundle.objects, &pruned)
            .map_err(|problems| Error::Policy(bundle.report(problems)))?;
        let after = permit.imagine(&before, |objects| {
            for key in pruned.iter().chain(&left_behind) {
                objects.remove(key);
            }
            for (key, given) in &bundle.objects {
                objects.insert(key.clone(), with_stored_marks(given, before.records.objects.get(key)));
            }
        });

        let problems = bundle.report(before.policy.objections_to(&after.policy, Timestamp::now()));
        if !problems.is_empty() {
            return Err(Error::Policy(problems));
        }
        Ok(Impact::new(permit, before.shared(), after))
    })
}

/// Takes every credential to be unchanged, whatever was given. Otherwise a diff would tell a reviewer whether they had
/// guessed one.
fn with_stored_marks(given: &Arc<Object>, stored: Option<&Arc<Object>>) -> Arc<Object> {
    if !given.key.kind.holds_credentials() {
        return given.clone();
    }

    let mut marks_by_field = stored.map(|stored| stored.spec.credentials_by_field()).unwrap_or_default();

    let mut marked = Object::clone(given);
    for (field, _, credential) in marked.spec.credentials_mut() {
        *credential = marks_by_field.remove(&field).unwrap_or_else(|| Credential::Sealed("new".into()));
    }
    Arc::new(marked)
}
