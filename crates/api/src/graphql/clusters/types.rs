//! What the schema says of a cluster.

use async_graphql::{Context, Enum, Json, Object, SimpleObject};
use jiff::Timestamp;
use keelward_authority::Result;
use keelward_control::clusters::{self, VisibleCluster};
use keelward_policy::{rbac, syntax::Labels};
use keelward_projector::{Status, verify};

use crate::graphql::context::Begin;

pub struct Cluster(pub VisibleCluster);

/// Whoever has a right inside a cluster sees its name and address. The rest takes `platform/cluster/read`.
#[Object]
impl Cluster {
    async fn name(&self) -> &str {
        self.0.name()
    }

    async fn direct(&self) -> DirectEndpoint {
        DirectEndpoint {
            server: self.0.server().into(),
            certificate_authority: self.0.certificate_authority().map(Into::into),
            tls_server_name: self.0.tls_server_name().map(Into::into),
        }
    }

    async fn labels(&self) -> Option<Json<&Labels>> {
        self.0.labels().map(Json)
    }

    async fn status(&self, context: &Context<'_>) -> Result<Option<ClusterStatus>> {
        let status = self.0.status(context.control()?).await?;
        Ok(status.map(|status| ClusterStatus::new(self.0.name(), status)))
    }

    /// Null without `rbac/projector/read`.
    async fn gateway_only(&self) -> Option<Vec<GatewayOnly>> {
        Some(self.0.gateway_only()?.into_iter().map(Into::into).collect())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Enum)]
#[graphql(remote = "keelward_projector::Health", rename_items = "PascalCase")]
pub enum ClusterState {
    InSync,
    Syncing,
    NeedsClusterAdmin,
    Unreachable,
}

#[derive(SimpleObject)]
pub struct ClusterStatus {
    state: ClusterState,
    /// Why it is not in sync.
    message: String,
    last_sync: Option<Timestamp>,
    /// How many RBAC objects it should hold, and how many writes remain.
    objects: usize,
    remaining: usize,
    missing_rules: Vec<String>,
    /// Whether its installation lets `k8s/cluster/administer` work. Null until the cluster has been seen.
    can_administer: Option<bool>,
    /// What to run when it needs a cluster admin.
    commands: Vec<String>,
    credentials_expire: Option<Timestamp>,
}

impl ClusterStatus {
    fn new(cluster: &str, status: Status) -> Self {
        let state = status.health.into();
        let mut commands = Vec::new();
        if state == ClusterState::NeedsClusterAdmin {
            commands.push(format!("keelward cluster manifest {cluster}"));
            commands.push(format!("keelward cluster apply {cluster} --kubeconfig ADMIN_KUBECONFIG"));
        }
        if state == ClusterState::NeedsClusterAdmin
            && !status.missing_rules.is_empty()
            && status.can_administer == Some(true)
        {
            commands.push(format!("keelward cluster apply {cluster} --through-gateway"));
        }
        Self {
            state,
            message: status.message,
            last_sync: status.last_sync,
            objects: status.objects,
            remaining: status.remaining,
            missing_rules: status.missing_rules,
            can_administer: status.can_administer,
            commands,
            credentials_expire: status.credentials_expire,
        }
    }
}

/// Something that the policy allows and the cluster's RBAC cannot say.
#[derive(SimpleObject)]
pub struct GatewayOnly {
    binding: String,
    reason: String,
}

impl From<rbac::GatewayOnly> for GatewayOnly {
    fn from(gap: rbac::GatewayOnly) -> Self {
        Self { binding: gap.binding, reason: gap.reason }
    }
}

/// How far one cluster has come with a revision.
#[derive(SimpleObject)]
pub struct Enforcement {
    /// Null for a cluster that the caller may not see.
    cluster: Option<String>,
    /// It gives nothing that the revision takes away.
    revoked: bool,
    /// It also gives all that the revision adds.
    enforced: bool,
    /// False if waiting will not help: the cluster does not answer, or it needs a cluster admin.
    reachable: bool,
    /// The Actions that it will not enforce until a cluster admin raises its ceiling.
    beyond_ceiling: Vec<String>,
    objects: usize,
    remaining: usize,
    message: String,
}

impl From<clusters::Enforcement> for Enforcement {
    fn from(enforcement: clusters::Enforcement) -> Self {
        Self {
            cluster: enforcement.cluster,
            revoked: enforcement.is_revoked,
            enforced: enforcement.is_enforced,
            reachable: enforcement.is_reachable,
            beyond_ceiling: enforcement.beyond_ceiling,
            objects: enforcement.objects,
            remaining: enforcement.remaining,
            message: enforcement.message,
        }
    }
}

#[derive(SimpleObject)]
pub struct Verification {
    asked: usize,
    beyond_policy: Vec<Finding>,
    gateway_only: usize,
}

impl From<verify::Report> for Verification {
    fn from(report: verify::Report) -> Self {
        Self {
            asked: report.asked,
            beyond_policy: report.beyond_policy.into_iter().map(Into::into).collect(),
            gateway_only: report.gateway_only,
        }
    }
}

#[derive(SimpleObject)]
pub struct Finding {
    binding: String,
    principal: String,
    examples: Vec<String>,
}

impl From<verify::Finding> for Finding {
    fn from(finding: verify::Finding) -> Self {
        Self { binding: finding.binding, principal: finding.principal.to_string(), examples: finding.examples }
    }
}

/// How to reach a cluster's own API server.
#[derive(SimpleObject)]
pub struct DirectEndpoint {
    server: String,
    certificate_authority: Option<String>,
    tls_server_name: Option<String>,
}

#[derive(SimpleObject)]
pub struct DirectToken {
    pub token: String,
    pub expires_at: Timestamp,
}

#[derive(SimpleObject)]
pub struct ClusterChange {
    pub revision: i64,
    pub cluster: String,
}
