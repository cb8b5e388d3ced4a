//! The clusters that a caller may see, and as much of each as they may.

use jiff::Timestamp;
use keelward_authority::{
    Cluster, Error, Operation, Result, Right, Snapshot,
    actions::{Look, Sight},
};

use keelward_policy::{rbac::GatewayOnly, syntax::Labels};
use keelward_projector::Status;

use crate::control::Control;

/// A cluster, for one caller. Whoever has a right inside it sees its name and address.
pub struct VisibleCluster {
    operation: Operation,
    state: Snapshot,
    record: Cluster,
    sight: Sight,
}

impl VisibleCluster {
    /// Its name.
    pub fn name(&self) -> &str {
        &self.record.name
    }

    /// The URL of its own API server.
    pub fn server(&self) -> &str {
        &self.record.server
    }

    /// The certificates to trust there, as PEM.
    pub fn certificate_authority(&self) -> Option<&str> {
        self.record.ca.as_deref()
    }

    /// The name in its certificate, if that is not the URL's.
    pub fn tls_server_name(&self) -> Option<&str> {
        self.record.tls_server_name.as_deref()
    }

    /// Whether the server reaches it through agents.
    pub fn has_agents(&self) -> bool {
        self.record.agent.is_some()
    }

    /// Whether its unused enrolment admits nobody, because of what has become of its maker.
    pub fn has_blocked_enrolment(&self) -> bool {
        self.state.has_blocked_enrolment(&self.record)
    }

    /// Its whole record, or `None` without `platform/cluster/read`.
    pub fn record(&self) -> Option<&Cluster> {
        if self.sight == Sight::Whole { Some(&self.record) } else { None }
    }

    /// Its labels, or `None` without `platform/cluster/read`.
    pub fn labels(&self) -> Option<&Labels> {
        if self.sight == Sight::Whole { Some(&self.record.labels) } else { None }
    }

    /// Where it stands, or `None` without `platform/cluster/read`.
    pub async fn status(&self, control: &Control) -> Result<Option<Status>> {
        if self.sight != Sight::Whole {
            return Ok(None);
        }
        Ok(Some(control.cluster_status(&self.record).await?))
    }

    /// What the policy allows there and its RBAC cannot say, or `None` without `rbac/projector/read`.
    pub fn gateway_only(&self) -> Option<Vec<GatewayOnly>> {
        if !self.operation.allows(&self.state, Right::ReadProjector) {
            return None;
        }
        Some(self.state.policy.gateway_only(self.record.id(), Timestamp::now()))
    }
}

/// Every cluster that the caller may see.
pub fn list(operation: &Operation) -> Result<Vec<VisibleCluster>> {
    visible(operation, None)
}

/// The cluster of this name.
pub fn find(operation: &Operation, name: &str) -> Result<VisibleCluster> {
    visible(operation, Some(name))?.pop().ok_or_else(|| Error::NotFound(format!("there is no cluster {name:?}")))
}

pub(super) fn visible(operation: &Operation, name: Option<&str>) -> Result<Vec<VisibleCluster>> {
    let state = operation.state()?;
    operation.look(&state, Look::Clusters(name))?;
    let mut visible = Vec::new();
    for record in state.records.clusters.values().filter(|cluster| name.is_none_or(|name| name == &*cluster.name)) {
        let sight = operation.sight(&state, record);
        if sight != Sight::Hidden {
            visible.push(VisibleCluster {
                operation: operation.clone(),
                state: state.clone(),
                record: record.clone(),
                sight,
            });
        }
    }
    Ok(visible)
}
