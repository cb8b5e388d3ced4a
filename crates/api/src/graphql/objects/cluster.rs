//! Namespaces, nodes, services and events.

use async_graphql::SimpleObject;
use jiff::Timestamp;
use k8s_openapi::api::core::v1 as core_v1;
use keelward_authority::Result;
use serde_json::Value;

use super::summary::{ObjectMetadata, Summary, decode, required};

#[derive(SimpleObject)]
pub struct Namespace {
    #[graphql(flatten)]
    metadata: ObjectMetadata,
    phase: String,
}

impl Summary for Namespace {
    fn read(plural: &str, object: &Value) -> Result<Self> {
        let namespace: core_v1::Namespace = decode(plural, object)?;
        let status = namespace.status.unwrap_or_default();
        Ok(Self {
            metadata: ObjectMetadata::read(plural, namespace.metadata)?,
            phase: status.phase.unwrap_or_default(),
        })
    }
}

#[derive(SimpleObject)]
pub struct Node {
    #[graphql(flatten)]
    metadata: ObjectMetadata,
    ready: bool,
    schedulable: bool,
    version: String,
}

impl Summary for Node {
    fn read(plural: &str, object: &Value) -> Result<Self> {
        let node: core_v1::Node = decode(plural, object)?;
        let spec = node.spec.unwrap_or_default();
        let status = node.status.unwrap_or_default();
        let conditions = status.conditions.unwrap_or_default();
        Ok(Self {
            metadata: ObjectMetadata::read(plural, node.metadata)?,
            ready: conditions.iter().any(|condition| condition.type_ == "Ready" && condition.status == "True"),
            schedulable: spec.unschedulable != Some(true),
            version: status.node_info.unwrap_or_default().kubelet_version,
        })
    }
}

#[derive(SimpleObject)]
pub struct Service {
    #[graphql(flatten)]
    metadata: ObjectMetadata,
    service_type: String,
    cluster_ip: Option<String>,
    ports: Vec<i32>,
}

impl Summary for Service {
    fn read(plural: &str, object: &Value) -> Result<Self> {
        let service: core_v1::Service = decode(plural, object)?;
        let spec = required(plural, "spec", service.spec)?;
        Ok(Self {
            metadata: ObjectMetadata::read(plural, service.metadata)?,
            service_type: required(plural, "spec.type", spec.type_)?,
            cluster_ip: spec.cluster_ip,
            ports: spec.ports.unwrap_or_default().iter().map(|port| port.port).collect(),
        })
    }
}

#[derive(SimpleObject)]
pub struct Event {
    #[graphql(flatten)]
    metadata: ObjectMetadata,
    /// `Normal` or `Warning`.
    severity: String,
    reason: String,
    message: String,
    about: String,
    count: i32,
    last_seen: Option<Timestamp>,
}

impl Summary for Event {
    fn read(plural: &str, object: &Value) -> Result<Self> {
        let event: core_v1::Event = decode(plural, object)?;
        let subject = event.involved_object;
        // An event that was written through `events.k8s.io` has an `eventTime`, and no count or `lastTimestamp`.
        let last_seen = match event.last_timestamp {
            Some(time) => Some(time.0),
            None => event.event_time.map(|time| time.0),
        };
        Ok(Self {
            metadata: ObjectMetadata::read(plural, event.metadata)?,
            severity: event.type_.unwrap_or_default(),
            reason: event.reason.unwrap_or_default(),
            message: event.message.unwrap_or_default(),
            about: format!("{}/{}", subject.kind.unwrap_or_default(), subject.name.unwrap_or_default()),
            count: event.count.unwrap_or_default().max(1),
            last_seen,
        })
    }
}
