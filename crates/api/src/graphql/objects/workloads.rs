//! The objects that keep pods running.

use async_graphql::{Enum, Json, SimpleObject};
use k8s_openapi::{
    api::{
        apps::v1::{self as apps_v1, DaemonSet, Deployment, StatefulSet},
        core::v1::PodTemplateSpec,
    },
    apimachinery::pkg::apis::meta::v1::LabelSelector,
};
use keelward_authority::{Error, Result};
use keelward_kubernetes::collection::Collection;
use keelward_policy::syntax::Labels;
use serde_json::Value;

use super::summary::{ObjectMetadata, Summary, decode, required};

#[derive(Clone, Copy, PartialEq, Eq, Enum)]
#[graphql(rename_items = "PascalCase")]
pub enum WorkloadKind {
    Deployment,
    StatefulSet,
    DaemonSet,
}

impl WorkloadKind {
    /// Every kind, in the order in which they are listed.
    pub const ALL: [Self; 3] = [Self::Deployment, Self::StatefulSet, Self::DaemonSet];

    /// What the kind is called in URLs.
    pub fn plural(self) -> &'static str {
        match self {
            Self::Deployment => "deployments",
            Self::StatefulSet => "statefulsets",
            Self::DaemonSet => "daemonsets",
        }
    }

    /// Where objects of the kind are found.
    pub fn collection(self) -> Collection {
        Collection::new("apps/v1", self.plural())
    }
}

#[derive(SimpleObject)]
pub struct Workload {
    #[graphql(flatten)]
    metadata: ObjectMetadata,
    kind: WorkloadKind,
    desired: i32,
    ready: i32,
    updated: i32,
    /// A paused Deployment rolls nothing out, not even a restart.
    paused: bool,
    images: Vec<String>,
    /// The labels that its pods have.
    selector: Json<Labels>,
}

impl Summary for Workload {
    fn read(plural: &str, object: &Value) -> Result<Self> {
        match WorkloadKind::ALL.into_iter().find(|kind| kind.plural() == plural) {
            Some(WorkloadKind::Deployment) => Self::of_deployment(plural, decode(plural, object)?),
            Some(WorkloadKind::StatefulSet) => Self::of_stateful_set(plural, decode(plural, object)?),
            Some(WorkloadKind::DaemonSet) => Self::of_daemon_set(plural, decode(plural, object)?),
            None => Err(Error::internal(format!("{plural} are not workloads"))),
        }
    }
}

impl Workload {
    fn of_deployment(plural: &str, deployment: Deployment) -> Result<Self> {
        let spec = required(plural, "spec", deployment.spec)?;
        let status = deployment.status.unwrap_or_default();
        Ok(Self {
            metadata: ObjectMetadata::read(plural, deployment.metadata)?,
            kind: WorkloadKind::Deployment,
            paused: spec.paused.unwrap_or_default(),
            desired: required(plural, "spec.replicas", spec.replicas)?,
            ready: status.ready_replicas.unwrap_or_default(),
            updated: status.updated_replicas.unwrap_or_default(),
            images: images_of(plural, spec.template)?,
            selector: labels_of(spec.selector),
        })
    }

    fn of_stateful_set(plural: &str, stateful_set: StatefulSet) -> Result<Self> {
        let spec = required(plural, "spec", stateful_set.spec)?;
        let status = stateful_set.status.unwrap_or_default();
        Ok(Self {
            metadata: ObjectMetadata::read(plural, stateful_set.metadata)?,
            kind: WorkloadKind::StatefulSet,
            paused: false,
            desired: required(plural, "spec.replicas", spec.replicas)?,
            ready: status.ready_replicas.unwrap_or_default(),
            updated: status.updated_replicas.unwrap_or_default(),
            images: images_of(plural, spec.template)?,
            selector: labels_of(spec.selector),
        })
    }

    fn of_daemon_set(plural: &str, daemon_set: DaemonSet) -> Result<Self> {
        let spec = required(plural, "spec", daemon_set.spec)?;
        let status = daemon_set.status.unwrap_or_default();
        Ok(Self {
            metadata: ObjectMetadata::read(plural, daemon_set.metadata)?,
            kind: WorkloadKind::DaemonSet,
            paused: false,
            desired: status.desired_number_scheduled,
            ready: status.number_ready,
            updated: status.updated_number_scheduled.unwrap_or_default(),
            images: images_of(plural, spec.template)?,
            selector: labels_of(spec.selector),
        })
    }
}

fn images_of(plural: &str, template: PodTemplateSpec) -> Result<Vec<String>> {
    let pod = required(plural, "spec.template.spec", template.spec)?;
    Ok(pod.containers.into_iter().map(|container| container.image.unwrap_or_default()).collect())
}

fn labels_of(selector: LabelSelector) -> Json<Labels> {
    Json(selector.match_labels.unwrap_or_default())
}

#[derive(SimpleObject)]
pub struct ReplicaSet {
    #[graphql(flatten)]
    metadata: ObjectMetadata,
}

impl Summary for ReplicaSet {
    fn read(plural: &str, object: &Value) -> Result<Self> {
        let replica_set: apps_v1::ReplicaSet = decode(plural, object)?;
        Ok(Self { metadata: ObjectMetadata::read(plural, replica_set.metadata)? })
    }
}
