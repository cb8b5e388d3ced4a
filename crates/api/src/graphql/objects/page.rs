//! The forms in which summaries are delivered: a page of a list, or one update of a watch.

use async_graphql::{OutputType, SimpleObject};
use keelward_authority::Result;
use keelward_control::kubernetes;
use serde_json::Value;

use super::{
    cluster::{Event, Namespace, Node, Service},
    configuration::{ConfigMap, Secret},
    pods::Pod,
    summary::Summary,
    workloads::{ReplicaSet, Workload},
};

#[derive(SimpleObject)]
#[graphql(
    concrete(name = "NamespacePage", params(Namespace)),
    concrete(name = "WorkloadPage", params(Workload)),
    concrete(name = "ReplicaSetPage", params(ReplicaSet)),
    concrete(name = "PodPage", params(Pod)),
    concrete(name = "NodePage", params(Node)),
    concrete(name = "EventPage", params(Event)),
    concrete(name = "ServicePage", params(Service)),
    concrete(name = "ConfigMapPage", params(ConfigMap)),
    concrete(name = "SecretPage", params(Secret))
)]
pub struct Page<T: OutputType> {
    items: Vec<T>,
    /// Pass it as `after` for more. Null on the last page.
    next: Option<String>,
    /// Sentences for the reader. A list that is only a part of what was asked for says so here.
    warnings: Vec<String>,
}

impl<T: Summary> Page<T> {
    /// Sums up each object. One that cannot be read fails the page, which would otherwise pass for complete.
    pub fn read(page: kubernetes::Page) -> Result<Self> {
        let mut items = Vec::new();
        for (plural, object) in &page.items {
            items.push(T::read(plural, object)?);
        }
        Ok(Self { items, next: page.next, warnings: page.warnings.into_iter().collect() })
    }
}

#[derive(SimpleObject)]
#[graphql(
    concrete(name = "WorkloadUpdate", params(Workload)),
    concrete(name = "PodUpdate", params(Pod)),
    concrete(name = "EventUpdate", params(Event))
)]
pub struct Update<T: OutputType> {
    deleted: bool,
    object: T,
}

impl<T: Summary> Update<T> {
    /// Reads one event of a watch on the collection `plural`.
    pub fn read(plural: &str, event: &Value) -> Result<Self> {
        Ok(Self { deleted: event["type"] == "DELETED", object: T::read(plural, &event["object"])? })
    }
}
