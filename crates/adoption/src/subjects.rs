//! What Kubernetes' naming conventions say about a user, a group or a ServiceAccount.

use keelward_policy::rbac::Subject;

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

/// The groups that Kubernetes puts the subject in, whatever its credentials say.
pub(crate) fn implicit_groups(subject: &Subject) -> Vec<Subject> {
    let mut groups = Vec::new();
    if let Subject::ServiceAccount(namespace, _) = subject {
        groups.push(Subject::Group(format!("system:serviceaccounts:{namespace}")));
        groups.push(Subject::Group("system:serviceaccounts".into()));
    }
    groups.push(Subject::Group("system:authenticated".into()));
    groups
}
