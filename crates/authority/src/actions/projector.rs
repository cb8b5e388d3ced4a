//! What Keelward writes to a cluster with the projector's own credentials.

use keelward_kubernetes::{admission::is_on_admission_policy, installation::SYSTEM_NAMESPACE, request::Attributes};
use keelward_policy::{catalogue::RBAC_GROUP, object::API_GROUP, syntax::Name};

use crate::{
    Decision, Operation, Result, Snapshot, SystemJob,
    audit::clip,
    judge::{Entry, Judge},
    permit::Durability,
};

/// A reason to write to a cluster. Each opens only the objects that it needs.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ProjectorTask {
    /// Brings RBAC into line with a new policy.
    SyncRbac,
    /// Undoes what someone did to our RBAC by hand, beginning with the named object.
    RepairRbac(String),
    /// Writes or deletes the admission policies of denies that close indirect routes.
    SyncAdmission,
    /// Gets new tokens for the two ServiceAccounts, on the same anchors.
    RenewTokens,
    /// Gets new tokens on new anchors.
    RotateTokens,
    /// Deletes the anchors of tokens that were replaced.
    RevokeOldTokens,
    /// Rewrites the ConfigMap that holds the API server's configuration.
    Configure,
    /// Takes the installation out of the cluster.
    Uninstall,
    /// Sets the conditions of the policy objects that are followed from the cluster.
    ReportPolicyStatus,
}

/// To write to one cluster as the projector, for one task.
pub struct ProjectorWrite {
    /// The cluster.
    pub cluster: Name,
    /// What the writes are for.
    pub task: ProjectorTask,
}

impl ProjectorWrite {
    /// For the projector, or for the policy follower when it reports on what it follows.
    pub fn decide(
        operation: &Operation,
        state: &Snapshot,
        cluster: &Name,
        task: ProjectorTask,
    ) -> Result<Decision<Self>> {
        // A full disk must not hold up a revocation, so only new credentials wait for their record.
        let (job, action, durability) = match task {
            ProjectorTask::SyncRbac => (SystemJob::Projector, "rbac/sync", Durability::Queued),
            ProjectorTask::RepairRbac(_) => (SystemJob::Projector, "rbac/repair", Durability::Queued),
            ProjectorTask::SyncAdmission => (SystemJob::Projector, "admission/sync", Durability::Queued),
            ProjectorTask::RenewTokens => (SystemJob::Projector, "cluster/renew", Durability::Durable),
            ProjectorTask::RotateTokens => (SystemJob::Projector, "cluster/rotate", Durability::Durable),
            ProjectorTask::RevokeOldTokens => (SystemJob::Projector, "cluster/revokeTokens", Durability::Queued),
            ProjectorTask::Configure => (SystemJob::Projector, "cluster/configure", Durability::Queued),
            ProjectorTask::Uninstall => (SystemJob::Projector, "cluster/uninstall", Durability::Queued),
            ProjectorTask::ReportPolicyStatus => (SystemJob::PolicyFollower, "policy/reportStatus", Durability::Queued),
        };
        let judge = Judge::new(operation, state);
        let mut allowance = judge.for_job(&job, Entry::new(action).in_cluster(cluster))?;
        if let ProjectorTask::RepairRbac(object) = &task {
            allowance.record.name = clip(object);
        }
        Ok(judge.decision(allowance, Self { cluster: cluster.clone(), task }, durability))
    }

    /// Whether the task includes this write.
    pub fn covers(&self, write: &Attributes) -> bool {
        let is_rbac = write.group == RBAC_GROUP;
        let is_installed = write.group.is_empty() && write.namespace.as_deref() == Some(SYSTEM_NAMESPACE);
        let resource = write.resource.as_str();
        match self.task {
            ProjectorTask::SyncRbac | ProjectorTask::RepairRbac(_) => is_rbac,
            ProjectorTask::SyncAdmission => is_on_admission_policy(write),
            ProjectorTask::RenewTokens => is_installed && resource == "serviceaccounts/token",
            ProjectorTask::RotateTokens => is_installed && matches!(resource, "serviceaccounts/token" | "secrets"),
            ProjectorTask::RevokeOldTokens => is_installed && resource == "secrets" && write.verb == "delete",
            ProjectorTask::Configure => is_installed && resource == "configmaps",
            ProjectorTask::Uninstall => is_rbac || (is_installed && write.verb == "delete"),
            ProjectorTask::ReportPolicyStatus => write.group == API_GROUP && write.subresource() == "status",
        }
    }

    /// Whether the task ends in new credentials, which must then be stored.
    pub fn replaces_credentials(&self) -> bool {
        matches!(self.task, ProjectorTask::RenewTokens | ProjectorTask::RotateTokens)
    }
}
