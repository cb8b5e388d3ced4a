//! What this crate's tests are made from.

use std::sync::Arc;

use keelward_fleet::Failure;
use keelward_policy::{
    catalogue::Permission,
    rbac::{Bound, Id, Rbac, RoleRef, Step, Subject},
};

/// Ana may read in every namespace.
pub(crate) const POLICY: &str = "
apiVersion: keelward.dev/v1
kind: RoleBinding
metadata: {name: ana}
spec:
  role: keelward-builtin/reader
  subjects: {people: [ana@acme.example]}
";

/// An ID that is written as `namespace/name`, or as just the name.
pub(crate) fn id(text: &str) -> Id {
    match text.split_once('/') {
        Some((namespace, name)) => Id { namespace: Some(namespace.into()), name: name.into() },
        None => Id { namespace: None, name: text.into() },
    }
}

pub(crate) fn user(name: &str) -> Subject {
    Subject::User(name.into())
}

/// Writes a role with these verbs on Secrets.
pub(crate) fn role(name: &str, verbs: &[&str]) -> Step {
    let rules = verbs.iter().map(|verb| (Permission::new("", "secrets", verb), None)).collect();
    Step::Role(id(name), Some(Arc::new(rules)))
}

/// Writes a binding to a role of its own namespace or, if it has none, to a ClusterRole.
pub(crate) fn binding(name: &str, role: &str, users: &[&str]) -> Step {
    let id = id(name);
    let role = RoleRef { cluster_wide: id.namespace.is_none(), name: role.into() };
    Step::Binding(id, Some(Bound { role, subjects: users.iter().copied().map(user).collect() }))
}

/// What an empty cluster holds after these steps.
pub(crate) fn rbac(steps: impl IntoIterator<Item = Step>) -> Rbac {
    let mut rbac = Rbac::default();
    for step in steps {
        rbac.apply(step);
    }
    rbac
}

/// A cluster's answer with this HTTP status.
pub(crate) fn answered(code: u16) -> Failure {
    Failure::Answered { code, message: "no".into() }
}
