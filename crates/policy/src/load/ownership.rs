//! What an edit of a stored policy does to the objects that Templates have made.
//!
//! Those objects are stored beside the others, and change only together with their Template. So a Template always says
//! what is in force.
use std::collections::BTreeSet;

use crate::{
    Invalid, Problem,
    object::{Key, Object, Objects, Spec, Stamp},
};

/// What made a stored object, if that Template is stored too.
pub fn owner_of(object: &Object, stored: &Objects) -> Option<Stamp> {
    object.stamp().filter(|stamp| stored.contains_key(&stamp.template))
}

/// The objects that go because their Template is removed, or no longer makes them. It fails if the edit would change
/// or remove an object apart from its Template.
///
/// With each Template in `puts` must come all that it makes, as in a [`Bundle`](super::Bundle).
pub fn objects_left_behind(stored: &Objects, puts: &Objects, removals: &[Key]) -> Result<Vec<Key>, Vec<Problem>> {
    let removals: BTreeSet<&Key> = removals.iter().collect();
    let mut left_behind = Vec::new();
    let mut problems = Vec::new();
    for (key, object) in stored {
        let Some(owner) = owner_of(object, stored) else { continue };
        let is_template_edited = puts.contains_key(&owner.template) || removals.contains(&owner.template);
        let is_changed = removals.contains(key) || puts.get(key).is_some_and(|given| given != object);
        if is_changed && !is_template_edited {
            let invalid = Invalid::new(format!("it is made by {owner}"))
                .hint("change that Template or its entry, or prune the Template in the same apply");
            problems.push(Problem::from(invalid).of(key));
        }
        if is_template_edited && !puts.contains_key(key) && !removals.contains(key) {
            left_behind.push(key.clone());
        }
    }
    for (key, given) in puts {
        if let Some(stamp) = given.stamp()
            && !puts.contains_key(&stamp.template)
            && stored.get(key).and_then(|object| object.stamp()).as_ref() != Some(&stamp)
        {
            problems.push(not_made_by(&stamp).of(key));
        }
    }
    if problems.is_empty() { Ok(left_behind) } else { Err(problems) }
}

/// The objects that were written by hand, and that a Template in `puts` would take over and make different. It may have
/// come upon their names by chance. That is an error for a deny, which it could lift, and otherwise a warning.
pub fn changed_by_takeover(stored: &Objects, puts: &Objects) -> Vec<Problem> {
    let mut problems = Vec::new();
    for (key, given) in puts {
        let (Some(stamp), Some(old)) = (given.stamp(), stored.get(key)) else { continue };
        if owner_of(old, stored).is_some() || old.spec == given.spec {
            continue;
        }
        let problem = if matches!(&old.spec, Spec::RoleBinding(binding) if binding.deny) {
            let invalid = Invalid::new(format!(
                "this deny was written by hand, and {stamp} would replace it with something else"
            ));
            Problem::from(invalid.hint("give one of them another name, or take it over unchanged first"))
        } else {
            Problem::from(Invalid::new(format!("it was written by hand, and {stamp} replaces it with something else")))
                .warning()
        };
        problems.push(problem.of(key));
    }
    problems
}

/// The problem with an object whose annotations name a Template that does not make it so.
pub(super) fn not_made_by(stamp: &Stamp) -> Problem {
    Invalid::new(format!("its annotations say that it is made by {stamp}, which makes no such object"))
        .hint("change the Template, or remove the annotations to write the object by hand")
        .at("metadata.annotations")
}
