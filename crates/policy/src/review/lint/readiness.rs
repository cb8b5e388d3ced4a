//! A failing condition as a warning, with a guess at what a reference that leads nowhere was meant to be.

use super::linter::Linter;
use crate::{
    Invalid, Policy, Problem,
    engine::Unresolved,
    invalid::suggest,
    object::{Key, Kind, Object, Spec},
    review::{Condition, status::READY},
    syntax::ScopePath,
};

impl Linter<'_> {
    /// Warns of the first of the object's conditions that fails.
    pub(super) fn check_conditions(&self, object: &Object, found: &mut Vec<Problem>) {
        let key = &object.key;
        let conditions = match self.policy.binding_of(key) {
            Some(binding) => self.summary(binding).failing.clone(),
            None => self.policy.conditions(key),
        };
        let Some(failing) = conditions.iter().find(|condition| !condition.holds()) else { return };

        let invalid = Invalid::new(describe_failure(object, failing));
        let problem = match self.policy.unresolved.get(key) {
            None => Problem::from(invalid),
            Some(Unresolved::Path(missing)) => {
                let guess = || guess_path(self.policy, missing);
                self.guesses.hint(invalid, "path", &missing.to_string(), guess).at("spec.scope")
            }
            Some(Unresolved::Role(missing) | Unresolved::Scope(missing)) => {
                let field = if missing.kind == Kind::Role { "spec.role" } else { "spec.constraint" };
                let guess = || guess_object(self.policy, missing);
                self.guesses.hint(invalid, "object", &missing.to_string(), guess).at(field)
            }
        };
        found.push(problem);
    }
}

fn describe_failure(object: &Object, failing: &Condition) -> String {
    let Condition { name, reason, message, .. } = failing;
    if name.as_str() != READY {
        return format!("not all of its rules apply: {message}");
    }

    // Someone soon complains of an allow that does not work. Nobody notices a deny that does not.
    let is_deny = matches!(&object.spec, Spec::RoleBinding(spec) if spec.deny);
    if is_deny {
        format!("THIS DENY IS NOT IN FORCE: it is not Ready ({reason}): {message}")
    } else {
        format!("it is not Ready ({reason}), and has no effect: {message}")
    }
}

/// A path that is spelled like the missing one.
fn guess_path(policy: &Policy, missing: &ScopePath) -> Option<String> {
    let existing: Vec<String> = policy.hierarchy.paths().map(ToString::to_string).collect();
    suggest(&missing.to_string(), existing.iter().map(String::as_str)).map(str::to_owned)
}

/// A Role or Scope that is named like the missing one.
fn guess_object(policy: &Policy, missing: &Key) -> Option<String> {
    let same_kind: Vec<&Key> = policy.objects().keys().filter(|key| key.kind == missing.kind).collect();

    // The commonest slip is the right name in another namespace.
    if let Some(meant) = same_kind.iter().find(|key| key.name == missing.name) {
        return Some(meant.reference().to_string());
    }

    let existing: Vec<String> = same_kind.iter().map(|key| key.reference().to_string()).collect();
    suggest(&missing.reference().to_string(), existing.iter().map(String::as_str)).map(str::to_owned)
}
