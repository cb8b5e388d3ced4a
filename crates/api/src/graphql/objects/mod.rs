//! Kubernetes objects, cut down to what a list shows.
//!
//! Kubernetes leaves out a field that is zero or empty, so such a field is shown as that. An object that does not have
//! the shape of its kind is an error, and is never shown with blanks.

mod cluster;
mod configuration;
mod page;
mod pods;
mod summary;
#[cfg(test)]
mod tests;
mod workloads;

pub use cluster::{Event, Namespace, Node, Service};
pub use configuration::{ConfigMap, Secret};
pub use page::{Page, Update};
pub use pods::Pod;
pub use summary::Summary;
pub use workloads::{ReplicaSet, Workload, WorkloadKind};
