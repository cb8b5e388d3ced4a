//! Actions on Keelward itself, and their short forms.

use strum::VariantArray;

use super::{Action, Class, ResourceType};

/// An allow has an action that begins with one of these only by an entry that does too. These came after the first
/// release, and a wildcard that was written before must not gain them.
const NAMED_ONLY_PREFIXES: [&str; 2] = ["platform/recording", "platform/template"];

/// Whether an action, or an entry of a Role in lower case, is one that no wider wildcard stands for in an allow.
pub(crate) fn has_named_only_prefix(name: &str) -> bool {
    NAMED_ONLY_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// Every type has an action for each of these. Alone, a verb is a short form: `read` for `platform/<type>/read`.
const VERBS: [&str; 4] = ["read", "create", "update", "delete"];

/// The other short forms. `playbook:run` stands for `platform/playbook/run`, and so on.
const COLON_FORMS: [&str; 5] =
    ["playbook:run", "playbook:approve", "playbook:cancel", "connection:use", "access:review"];

/// The actions that are not one of [`VERBS`] on a type.
const OTHER_ACTIONS: [(&str, Class); 11] = [
    ("platform/playbook/run", Class::Playbook),
    ("platform/playbook/approve", Class::Playbook),
    ("platform/playbook/cancel", Class::Playbook),
    ("platform/connection/use", Class::Platform(ResourceType::Connection)),
    ("platform/access/review", Class::NoResource),
    ("platform/audit/read", Class::NoResource),
    ("platform/recording/read", Class::NoResource),
    ("platform/token/issue", Class::NoResource),
    ("platform/lock/write", Class::NoResource),
    ("rbac/projector/read", Class::NoResource),
    ("rbac/projector/apply", Class::NoResource),
];

/// Every short form, for spelling suggestions.
pub(super) fn short_forms<'a>() -> impl Iterator<Item = &'a str> {
    VERBS.into_iter().chain(COLON_FORMS)
}

/// The full name for a short form in lower case, or `None` if `name` is not one.
///
/// A bare verb applies to `resource_type`, which is the name of a type or `*`.
pub(super) fn expand_short_form(name: &str, resource_type: &str) -> Option<String> {
    if VERBS.contains(&name) {
        Some(format!("platform/{resource_type}/{name}"))
    } else if COLON_FORMS.contains(&name) {
        Some(format!("platform/{}", name.replace(':', "/")))
    } else {
        None
    }
}

/// Every action on the platform.
pub(super) fn actions() -> Vec<Action> {
    let mut actions = Vec::new();
    for &of in ResourceType::VARIANTS {
        for verb in VERBS {
            let class = if verb == "read" { Class::Platform(of) } else { Class::PlatformChange(of) };
            actions.push(Action::new(format!("platform/{of}/{verb}"), class));
        }
    }
    for (name, class) in OTHER_ACTIONS {
        actions.push(Action::new(name, class));
    }
    actions
}
