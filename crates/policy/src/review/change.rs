//! Whether one policy may follow another, whoever asks.

use std::sync::Arc;

use itertools::{EitherOrBoth, Itertools};
use jiff::Timestamp;

use crate::{
    Invalid, Policy, Problem,
    engine::Unresolved,
    object::{Key, Kind, Object, Spec},
};

/// One object's fate. At least one side is there.
#[derive(Debug, Clone)]
pub struct Change {
    pub key: Key,
    pub before: Option<Arc<Object>>,
    pub after: Option<Arc<Object>>,
}

impl Change {
    /// The platform verb that it takes.
    pub fn verb(&self) -> &'static str {
        match (&self.before, &self.after) {
            (None, _) => "create",
            (_, None) => "delete",
            _ => "update",
        }
    }
}

impl Policy {
    /// The written objects that differ in `next`.
    pub fn changes_to(&self, next: &Self) -> Vec<Change> {
        let pairs = self.objects().iter().merge_join_by(next.objects(), |(a, _), (b, _)| a.cmp(b));
        let differing = pairs.filter(|pair| !matches!(pair, EitherOrBoth::Both((_, a), (_, b)) if a == b));
        let changes = differing.map(|pair| {
            let key = pair.into_left().0.clone();
            let (before, after) =
                pair.map_any(|(_, object)| object.clone(), |(_, object)| object.clone()).left_and_right();
            Change { key, before, after }
        });
        changes.filter(|change| !change.key.is_builtin()).collect()
    }

    /// Why `next` must not replace this policy: its own errors, denies that would lapse, or the last admin gone.
    pub fn objections_to(&self, next: &Self, now: Timestamp) -> Vec<Problem> {
        let mut objections = next.errors().to_vec();
        for deny in self.bindings.iter().filter(|binding| binding.is_deny() && binding.terms.is_live(now)) {
            let key = deny.key();
            let Some(Spec::RoleBinding(after)) = next.objects().get(key).map(|object| &object.spec) else { continue };
            let team_gone = after
                .subjects
                .teams
                .iter()
                .map(|team| Key::new(Kind::Team, None, team.clone()))
                .find(|team| self.objects().contains_key(team) && !next.objects().contains_key(team));
            let cause = next
                .unresolved
                .get(key)
                .map(Unresolved::to_string)
                .or(team_gone.map(|team| format!("{team} would be gone")));
            if let Some(cause) = cause.filter(|_| after.deny) {
                let invalid =
                    Invalid::new(format!("this deny is in force, and the change would make it lapse: {cause}"));
                objections.push(Problem::from(invalid.hint("to lift a deny, edit or delete the deny itself")).of(key));
            }
        }
        if !next.has_lasting_admin(now) && self.has_lasting_admin(now) {
            objections.push(
                Invalid::new("the change would leave no admin").hint("add another to the team `admins` first").into(),
            );
        }
        objections
    }
}
