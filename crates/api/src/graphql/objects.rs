//! Kubernetes objects, cut down to what a list shows.

use async_graphql::{Enum, Json, OutputType, SimpleObject};
use jiff::Timestamp;
use keelward_policy::syntax::Labels;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{relay::Collection, service::kubernetes};

/// The value at a JSON pointer, or its type's default: Kubernetes leaves out what is zero.
fn at<T: DeserializeOwned + Default>(object: &Value, pointer: &str) -> T {
    object.pointer(pointer).and_then(|value| T::deserialize(value).ok()).unwrap_or_default()
}

fn each<T: DeserializeOwned + Default>(object: &Value, list: &str, pointer: &str) -> Vec<T> {
    object.pointer(list).and_then(Value::as_array).into_iter().flatten().map(|item| at(item, pointer)).collect()
}

pub trait Summary: OutputType {
    fn of(plural: &str, object: &Value) -> Self;
}

/// Declares each type with the fields that all objects have, and how to read its own.
macro_rules! summaries {
    ($($(#[$meta:meta])* $name:ident($plural:pat, $object:ident) { $($(#[$field_meta:meta])* $field:ident: $type:ty = $read:expr,)+ })+) => {$(
        $(#[$meta])*
        #[derive(SimpleObject)]
        pub struct $name {
            name: String,
            namespace: Option<String>,
            labels: Json<Labels>,
            created_at: Option<Timestamp>,
            $($(#[$field_meta])* $field: $type,)+
        }

        impl Summary for $name {
            fn of($plural: &str, $object: &Value) -> Self {
                Self {
                    name: at($object, "/metadata/name"),
                    namespace: at($object, "/metadata/namespace"),
                    labels: Json(at($object, "/metadata/labels")),
                    created_at: at($object, "/metadata/creationTimestamp"),
                    $($field: $read,)+
                }
            }
        }
    )+};
}

summaries! {
    Namespace(_, object) {
        phase: String = at(object, "/status/phase"),
    }

    Workload(plural, object) {
        kind: WorkloadKind = WorkloadKind::ALL.into_iter().find(|kind| kind.plural() == plural).unwrap_or(WorkloadKind::Deployment),
        desired: u32 = at::<u32>(object, "/spec/replicas").max(at(object, "/status/desiredNumberScheduled")),
        ready: u32 = at::<u32>(object, "/status/readyReplicas").max(at(object, "/status/numberReady")),
        updated: u32 = at::<u32>(object, "/status/updatedReplicas").max(at(object, "/status/updatedNumberScheduled")),
        images: Vec<String> = each(object, "/spec/template/spec/containers", "/image"),
        /// The labels that its pods have.
        selector: Json<Labels> = Json(at(object, "/spec/selector/matchLabels")),
    }

    Pod(_, object) {
        /// As kubectl shows it: a phase, or why a container waits.
        status: String = pod_status(object),
        containers: Vec<String> = each(object, "/spec/containers", "/name"),
        ready_containers: usize = each::<bool>(object, "/status/containerStatuses", "/ready").into_iter().filter(|ready| *ready).count(),
        restarts: u32 = each::<u32>(object, "/status/containerStatuses", "/restartCount").into_iter().sum(),
        node: Option<String> = at(object, "/spec/nodeName"),
    }

    Node(_, object) {
        ready: bool = each::<Value>(object, "/status/conditions", "").iter().any(|condition| condition["type"] == "Ready" && condition["status"] == "True"),
        schedulable: bool = !at::<bool>(object, "/spec/unschedulable"),
        version: String = at(object, "/status/nodeInfo/kubeletVersion"),
    }

    Event(_, object) {
        /// `Normal` or `Warning`.
        severity: String = at(object, "/type"),
        reason: String = at(object, "/reason"),
        message: String = at(object, "/message"),
        about: String = format!("{}/{}", at::<String>(object, "/involvedObject/kind"), at::<String>(object, "/involvedObject/name")),
        count: u32 = at::<u32>(object, "/count").max(1),
        last_seen: Option<Timestamp> = at::<Option<_>>(object, "/lastTimestamp").or_else(|| at(object, "/eventTime")),
    }

    Service(_, object) {
        service_type: String = at(object, "/spec/type"),
        cluster_ip: Option<String> = at(object, "/spec/clusterIP"),
        ports: Vec<u16> = each(object, "/spec/ports", "/port"),
    }

    ConfigMap(_, object) {
        data: Json<Labels> = Json(at(object, "/data")),
    }

    Secret(_, object) {
        secret_type: String = at(object, "/type"),
        /// In base64 when revealed. Otherwise each value is `(hidden)`.
        data: Json<Labels> = Json(at(object, "/data")),
    }
}

fn pod_status(pod: &Value) -> String {
    let waiting =
        each::<Option<String>>(pod, "/status/containerStatuses", "/state/waiting/reason").into_iter().flatten().next();
    pod.pointer("/metadata/deletionTimestamp")
        .map(|_| "Terminating".into())
        .or(waiting)
        .unwrap_or_else(|| at(pod, "/status/phase"))
}

#[derive(Clone, Copy, PartialEq, Eq, Enum)]
#[graphql(rename_items = "PascalCase")]
pub enum WorkloadKind {
    Deployment,
    StatefulSet,
    DaemonSet,
}

impl WorkloadKind {
    pub const ALL: [Self; 3] = [Self::Deployment, Self::StatefulSet, Self::DaemonSet];

    pub fn plural(self) -> &'static str {
        match self {
            Self::Deployment => "deployments",
            Self::StatefulSet => "statefulsets",
            Self::DaemonSet => "daemonsets",
        }
    }

    pub(crate) fn collection(self) -> Collection {
        Collection::new("apps/v1", self.plural())
    }
}

#[derive(SimpleObject)]
#[graphql(
    concrete(name = "NamespacePage", params(Namespace)),
    concrete(name = "WorkloadPage", params(Workload)),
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
}

impl<T: Summary> From<kubernetes::Page> for Page<T> {
    fn from(page: kubernetes::Page) -> Self {
        Self { items: page.items.iter().map(|(plural, object)| T::of(plural, object)).collect(), next: page.next }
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
    pub fn of(plural: &str, event: &Value) -> Self {
        Self { deleted: event["type"] == "DELETED", object: T::of(plural, &event["object"]) }
    }
}
