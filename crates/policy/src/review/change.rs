//! The written objects that differ between two policies.

use std::sync::Arc;

use itertools::{EitherOrBoth, Itertools};

use crate::{
    Policy,
    object::{Credential, Key, Object},
};

/// One object that is created, updated or deleted. At least one of `before` and `after` is there.
#[derive(Debug, Clone)]
pub struct Change {
    /// The object's kind, namespace and name.
    pub key: Key,
    /// The object in the old policy, or `None` if the change creates it.
    pub before: Option<Arc<Object>>,
    /// The object in the new policy, or `None` if the change deletes it.
    pub after: Option<Arc<Object>>,
}

impl Change {
    /// The verb of the platform action that the change needs: `create`, `update` or `delete`.
    pub fn verb(&self) -> &'static str {
        match (&self.before, &self.after) {
            (None, _) => "create",
            (_, None) => "delete",
            _ => "update",
        }
    }

    /// A unified diff of the object's YAML. A credential that is written in plain text is hidden, and the diff says
    /// if it has changed.
    pub fn diff(&self) -> String {
        let before = masked_yaml(self.before.as_deref(), None);
        let after = masked_yaml(self.after.as_deref(), self.before.as_deref());
        similar::TextDiff::from_lines(&before, &after).unified_diff().context_radius(2).to_string()
    }
}

/// One side of a diff: the object without its plain-text credentials, or no text if there is no object.
fn masked_yaml(object: Option<&Object>, earlier: Option<&Object>) -> String {
    let Some(object) = object else { return String::new() };
    let earlier_credentials = earlier.map(|earlier| earlier.spec.credentials_by_field()).unwrap_or_default();

    let mut masked = object.clone();
    for (field, _, credential) in masked.spec.credentials_mut() {
        if matches!(credential, Credential::Value(_)) {
            let has_changed = earlier_credentials.get(&field).is_some_and(|earlier| earlier != credential);
            let mask = if has_changed { "hidden and changed" } else { "hidden" };
            *credential = Credential::Sealed(mask.into());
        }
    }

    serde_saphyr::to_string(&masked.to_json()).unwrap_or_default()
}

impl Policy {
    /// The objects that differ in `next`, in the order of their keys. Built-in objects are left out.
    pub fn changes_to(&self, next: &Self) -> Vec<Change> {
        let pairs = self.objects().iter().merge_join_by(next.objects(), |(a, _), (b, _)| a.cmp(b));

        let mut changes = Vec::new();
        for pair in pairs {
            let change = match pair {
                EitherOrBoth::Both((_, before), (_, after)) if before == after => continue,
                EitherOrBoth::Both((key, before), (_, after)) => {
                    Change { key: key.clone(), before: Some(before.clone()), after: Some(after.clone()) }
                }
                EitherOrBoth::Left((key, before)) => {
                    Change { key: key.clone(), before: Some(before.clone()), after: None }
                }
                EitherOrBoth::Right((key, after)) => {
                    Change { key: key.clone(), before: None, after: Some(after.clone()) }
                }
            };
            if !change.key.is_builtin() {
                changes.push(change);
            }
        }
        changes
    }
}
