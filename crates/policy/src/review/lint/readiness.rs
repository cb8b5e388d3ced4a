//! A failing condition as a warning, with a guess at what a reference that leads nowhere was meant to be.

use super::linter::Linter;
use crate::{
    Invalid, Policy, Problem,
    engine::Unresolved,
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
            Some(Unresolved::Path(missing)) => suggest_path(self.policy, missing, invalid),
            Some(Unresolved::Role(missing) | Unresolved::Scope(missing)) => {
                suggest_object(self.policy, missing, invalid)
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

/// Points the warning at `spec.scope`, and hints at a path that is spelled like the missing one.
fn suggest_path(policy: &Policy, missing: &ScopePath, invalid: Invalid) -> Problem {
    let existing: Vec<String> = policy.hierarchy.paths().map(ToString::to_string).collect();
    invalid.suggesting(&missing.to_string(), existing.iter().map(String::as_str)).at("spec.scope")
}

/// Points the warning at the reference to a missing Role or Scope, and hints at one that is named like it.
fn suggest_object(policy: &Policy, missing: &Key, invalid: Invalid) -> Problem {
    let field = if missing.kind == Kind::Role { "spec.role" } else { "spec.constraint" };
    let same_kind: Vec<&Key> = policy.objects().keys().filter(|key| key.kind == missing.kind).collect();

    // The commonest slip is the right name in another namespace.
    if let Some(meant) = same_kind.iter().find(|key| key.name == missing.name) {
        return invalid.hint(format!("did you mean \"{}\"?", meant.reference())).at(field);
    }

    let existing: Vec<String> = same_kind.iter().map(|key| key.reference().to_string()).collect();
    invalid.suggesting(&missing.reference().to_string(), existing.iter().map(String::as_str)).at(field)
}
