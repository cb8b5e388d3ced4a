//! What a scan reports.

use keelward_policy::rbac::Subject;
use serde::Serialize;

/// Something dangerous that RBAC can let a subject do. Findings are sorted in this order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Power {
    /// Doing anything in the cluster, or being able to gain the right to.
    ClusterAdmin,
    /// Learning the values of Secrets.
    ReadSecrets,
    /// Running commands in a pod.
    Shell,
    /// Acting as a namespace's ServiceAccounts. No finding that a scan returns has this power: it shows only as a step
    /// in a chain that leads to cluster-admin.
    #[serde(skip)]
    BecomeAccount,
    /// Impersonating named users. It too shows only as a step in a chain.
    #[serde(skip)]
    BecomeUser,
    /// Impersonating named groups. It too shows only as a step in a chain.
    #[serde(skip)]
    BecomeGroup,
}

impl Power {
    /// Whether this is a power to act as someone else, which is only a step in a chain.
    pub(super) fn is_step(self) -> bool {
        matches!(self, Self::BecomeAccount | Self::BecomeUser | Self::BecomeGroup)
    }
}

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
