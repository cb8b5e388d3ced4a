//! Pods, with the status that kubectl shows.

use async_graphql::SimpleObject;
use jiff::Timestamp;
use k8s_openapi::api::core::v1 as core_v1;
use keelward_authority::Result;
use keelward_control::kubernetes::PRINTED;
use serde_json::Value;

use super::summary::{ObjectMetadata, Summary, decode, required};

const DEFAULT_CONTAINER: &str = "kubectl.kubernetes.io/default-container";

#[derive(SimpleObject)]
pub struct Pod {
    #[graphql(flatten)]
    metadata: ObjectMetadata,
    /// As kubectl shows it, such as `Running`, `Error` or `Init:CrashLoopBackOff`.
    status: String,
    containers: Vec<String>,
    init_containers: Vec<String>,
    ephemeral_containers: Vec<String>,
    /// The container that kubectl takes when none is named.
    default_container: Option<String>,
    /// Of `totalContainers`. Both count sidecars, as kubectl does.
    ready_containers: usize,
    total_containers: usize,
    restarts: i64,
    /// When a container last ended and was started again. Between two crashes a pod is `Running`.
    last_restart_at: Option<Timestamp>,
    node: Option<String>,
}

impl Summary for Pod {
    fn read(plural: &str, object: &Value) -> Result<Self> {
        let pod: core_v1::Pod = decode(plural, object)?;
        let spec = required(plural, "spec", pod.spec)?;
        let names =
            |containers: Vec<core_v1::Container>| containers.into_iter().map(|container| container.name).collect();
        let containers: Vec<String> = names(spec.containers);
        let init_containers: Vec<String> = names(spec.init_containers.unwrap_or_default());
        let ephemeral_containers: Vec<String> =
            spec.ephemeral_containers.into_iter().flatten().map(|container| container.name).collect();

        let annotated = pod.metadata.annotations.as_ref().and_then(|annotations| annotations.get(DEFAULT_CONTAINER));
        let mut every_container = containers.iter().chain(&init_containers).chain(&ephemeral_containers);
        let default_container = every_container.find(|name| Some(*name) == annotated).or(containers.first()).cloned();

        let cell = |column: &str| object[PRINTED][column].as_str();
        let (ready_containers, total_containers) = required(plural, "Ready", cell("Ready").and_then(fraction))?;
        Ok(Self {
            metadata: ObjectMetadata::read(plural, pod.metadata)?,
            status: required(plural, "Status", cell("Status"))?.to_owned(),
            containers,
            init_containers,
            ephemeral_containers,
            default_container,
            ready_containers,
            total_containers,
            restarts: required(plural, "Restarts", cell("Restarts").and_then(leading_number))?,
            last_restart_at: pod.status.and_then(last_restart),
            node: spec.node_name,
        })
    }
}

fn last_restart(status: core_v1::PodStatus) -> Option<Timestamp> {
    let containers = status.container_statuses.into_iter().chain(status.init_container_statuses).flatten();
    containers.filter_map(|container| Some(container.last_state?.terminated?.finished_at?.0)).max()
}

/// Reads a cell such as `1/2`.
fn fraction(cell: &str) -> Option<(usize, usize)> {
    let (part, whole) = cell.split_once('/')?;
    Some((part.parse().ok()?, whole.parse().ok()?))
}

/// Reads a cell such as `3 (5m ago)`.
fn leading_number(cell: &str) -> Option<i64> {
    cell.split(' ').next()?.parse().ok()
}
