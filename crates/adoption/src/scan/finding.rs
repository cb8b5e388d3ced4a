//! What a scan reports.

use keelward_policy::rbac::Subject;
pub use keelward_policy::routes::Power;
use serde::Serialize;

/// One power that one subject holds in one place, and how they come by it.
#[derive(Debug, Clone, Serialize)]
pub struct Finding {
    /// What the subject can do.
    pub power: Power,
    /// Who can do it, such as `User ana` or `ServiceAccount ci/deployer`.
    pub subject: String,
    /// Whether the subject is a component of Kubernetes or of Keelward, which a report may fold away.
    pub system: bool,
    /// The namespace in which the power holds, or `None` if it holds everywhere.
    pub namespace: Option<String>,
    /// The only objects on which the power holds. If this is empty, it holds on all.
    pub names: Vec<String>,
    /// Whether RBAC allows the very request, such as `get secrets`, with no escalation on the way.
    pub direct: bool,
    /// The steps that give the power, one to a line:
    ///
    /// ```text
    /// RoleBinding billing/deployers > Role billing/deployer > create deployments in apps
    /// can run a workload that mounts any Secret, as any ServiceAccount
    /// ```
    pub chain: Vec<String>,
}

/// A finding together with its subject, which the finding itself has only as text.
pub(super) struct SubjectFinding<'a> {
    pub subject: &'a Subject,
    pub finding: Finding,
}
