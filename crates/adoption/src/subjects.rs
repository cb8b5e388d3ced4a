//! What Kubernetes' naming conventions say about a user, a group or a ServiceAccount.

use keelward_policy::rbac::Subject;

/// The group of everyone who has signed in.
pub(crate) const AUTHENTICATED: &str = "system:authenticated";

/// The group of every ServiceAccount.
pub(crate) const ALL_ACCOUNTS: &str = "system:serviceaccounts";

/// Kubernetes, its installers and Keelward begin the names of their own subjects and bindings with these.
const SYSTEM_PREFIXES: [&str; 4] = ["system:", "kubeadm:", "eks:", "keelward:"];

/// A name that begins with one of these looks like a component's, but stands for everyone, for workloads or for admins.
const NOT_COMPONENTS: [&str; 6] = [
    "system:authenticated",
    "system:unauthenticated",
    "system:anonymous",
    "system:serviceaccount",
    "system:masters",
    "kubeadm:cluster-admins",
];

/// Whether the subject is a part of Kubernetes or of Keelward, such as the user `system:kube-scheduler`.
///
/// The groups that take in everyone or every admin, such as `system:authenticated` and `system:masters`, are not.
pub fn is_system(subject: &Subject) -> bool {
    match subject {
        Subject::ServiceAccount(namespace, _) => matches!(namespace.as_str(), "kube-system" | "keelward-system"),
        Subject::User(name) | Subject::Group(name) => {
            has_system_prefix(name) && !NOT_COMPONENTS.iter().any(|prefix| name.starts_with(prefix))
        }
    }
}

/// Whether the name of a subject or a binding begins as those of system components do.
pub(crate) fn has_system_prefix(name: &str) -> bool {
    SYSTEM_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// The subject in its one spelling. A binding can also name the ServiceAccount `ci/runner` as the user
/// `system:serviceaccount:ci:runner`.
pub(crate) fn canonical(subject: &Subject) -> Subject {
    if let Subject::User(user) = subject
        && let Some(account) = user.strip_prefix("system:serviceaccount:")
        && let Some((namespace, name)) = account.split_once(':')
    {
        return Subject::ServiceAccount(namespace.into(), name.into());
    }
    subject.clone()
}

/// The groups that Kubernetes puts the subject in, whatever its credentials say. For a group, these are the other
/// groups that all of its members are in.
pub(crate) fn implicit_groups(subject: &Subject) -> Vec<Subject> {
    let mut groups = Vec::new();
    match subject {
        Subject::Group(group) if group == AUTHENTICATED => return groups,
        Subject::Group(group) if namespace_of_accounts(group).is_some() => {
            groups.push(Subject::Group(ALL_ACCOUNTS.into()));
        }
        Subject::ServiceAccount(namespace, _) => {
            groups.push(Subject::Group(format!("{ALL_ACCOUNTS}:{namespace}")));
            groups.push(Subject::Group(ALL_ACCOUNTS.into()));
        }
        Subject::Group(_) | Subject::User(_) => {}
    }
    groups.push(Subject::Group(AUTHENTICATED.into()));
    groups
}

/// Whether the subject is a group that [`implicit_groups`] can return.
pub(crate) fn is_implicit_group(subject: &Subject) -> bool {
    let Subject::Group(group) = subject else { return false };
    group == AUTHENTICATED || group == ALL_ACCOUNTS || namespace_of_accounts(group).is_some()
}

/// If this is the group of one namespace's ServiceAccounts, that namespace.
pub(crate) fn namespace_of_accounts(group: &str) -> Option<&str> {
    group.strip_prefix(ALL_ACCOUNTS)?.strip_prefix(':')
}
