//! Whether one version of a RoleBinding or AccessPolicy is no wider than another.

use std::collections::BTreeSet;

use crate::object::{AccessPolicySpec, Object, RoleBindingSpec, Spec, Subjects};

/// Whether `inner` reaches nobody and nothing that `outer` does not.
///
/// It compares what is written, so it may say no where the truth is yes, and never the reverse. For example, it does
/// not see that one Role has fewer actions than another, or that a person is in a team.
pub(super) fn is_within(inner: &Object, outer: &Object) -> bool {
    if inner.constraint() != outer.constraint() || !is_path_within(inner, outer) {
        return false;
    }

    match (&inner.spec, &outer.spec) {
        (Spec::RoleBinding(inner), Spec::RoleBinding(outer)) => is_role_binding_within(inner, outer),
        (Spec::AccessPolicy(inner), Spec::AccessPolicy(outer)) => is_access_policy_within(inner, outer),
        _ => false,
    }
}

fn is_path_within(inner: &Object, outer: &Object) -> bool {
    let (Some(inner), Some(outer)) = (inner.path(), outer.path()) else { return false };

    // Moving off `/` can add: a custom Role begins to give, and protected namespaces come in.
    outer == inner || (!outer.is_root() && outer.contains(inner))
}

fn is_role_binding_within(inner: &RoleBindingSpec, outer: &RoleBindingSpec) -> bool {
    let same_effect = inner.deny == outer.deny && inner.role == outer.role;
    let adds_no_subject = is_subset(Some(&inner.subjects), Some(&outer.subjects));
    let keeps_every_exception = is_subset(outer.except.as_deref(), inner.except.as_deref());
    let ends_no_later = match outer.expires_at {
        None => true,
        Some(outer_end) => inner.expires_at.is_some_and(|inner_end| inner_end <= outer_end),
    };

    let closes_no_more = outer.close_indirect_routes || !inner.close_indirect_routes;

    same_effect && closes_no_more && adds_no_subject && keeps_every_exception && ends_no_later
}

fn is_access_policy_within(inner: &AccessPolicySpec, outer: &AccessPolicySpec) -> bool {
    let adds_nobody_eligible = is_subset(Some(&inner.eligible), Some(&outer.eligible));
    // Where no approval was needed, any list of approvers is stricter.
    let adds_no_approver = outer.approvers.is_none() || is_subset(inner.approvers.as_ref(), outer.approvers.as_ref());

    inner.role == outer.role
        && adds_nobody_eligible
        && adds_no_approver
        && inner.approvals_needed() >= outer.approvals_needed()
        && inner.max_duration <= outer.max_duration
        && (outer.sign_in.is_none() || inner.sign_in == outer.sign_in)
}

/// Whether every entry of `some` is also written in `all`. A list that is left out has no entries.
fn is_subset(some: Option<&Subjects>, all: Option<&Subjects>) -> bool {
    subject_ids(some).is_subset(&subject_ids(all))
}

/// The entries of a list of subjects, such as `team:ops` and `ana@acme.example`.
pub(super) fn subject_ids(subjects: Option<&Subjects>) -> BTreeSet<String> {
    match subjects {
        Some(subjects) => subjects.ids().collect(),
        None => BTreeSet::new(),
    }
}
