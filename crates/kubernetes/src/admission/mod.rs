//! The ValidatingAdmissionPolicy by which a cluster enforces a [`Seal`](keelward_policy::routes::Seal).
//!
//! The policy tests namespaces, names and pod fields by itself, so it holds while Keelward is down. It can look nothing
//! up, so it is told what else in the cluster leads to a sealed Secret: an [`Exposure`].
//!
//! **A field that was forgotten.** [`fields`] lists every kind that makes pods, and every field that names a Secret or
//! reaches a node. A test compares those lists with the API server's own schema.
//!
//! **A shell.** Admission sees a pod's name and not the pod, so the policy refuses every shell. The gateway first has
//! it judge the pod, by a dry run of adding no debug container, and only then asserts [`INSPECTED_GROUP`].
//!
//! **A policy that was changed.** Kubernetes lets no admission policy guard another. Each has the digest of its own
//! text, by which the gateway tells that it is whole.
//!
//! **A policy that is stored and not in force.** An API server takes a second to load one. Each refuses the ConfigMaps
//! that are named as its probes, so a dry run shows that it is loaded, and in which version.
//!
//! **A name that is read as code.** Every text from a policy or a cluster enters an expression as a quoted literal.

mod cel;
mod exposure;
pub mod fields;
mod objects;
mod rules;
mod sighting;
#[cfg(test)]
mod tests;

pub use exposure::Exposure;
pub use objects::{AdmissionKind, AdmissionPolicy, Installed, name_for, probe_for, probe_object};
pub use sighting::{AnyObject, Sighting};

use crate::request::Attributes;

/// The API group of admission policies.
pub const ADMISSION_GROUP: &str = "admissionregistration.k8s.io";
/// Begins the name of each of our admission policies, and of its binding.
pub const ADMISSION_PREFIX: &str = "keelward-seal-";
/// The group that the gateway asserts for a shell, once the admission policies have passed its pod.
pub const INSPECTED_GROUP: &str = "keelward:inspected";

/// Whether our admission policies have a say in a request.
pub fn is_judged(request: &Attributes) -> bool {
    let is_write = matches!(&*request.verb, "create" | "update" | "patch");
    let is_listed =
        || rules::written_resources().any(|(group, resource)| group == request.group && resource == request.resource);
    is_shell(request) || (is_write && is_listed())
}

/// Whether a request runs a command in a pod, or attaches to one.
pub fn is_shell(request: &Attributes) -> bool {
    request.group.is_empty() && rules::SHELLS.contains(&request.resource.as_str())
}

/// Our own words, if this message of the API server's is a refusal by one of our policies.
pub fn refusal_in(message: &str) -> Option<&str> {
    let (_, from_policy) = message.split_once(&format!("ValidatingAdmissionPolicy '{ADMISSION_PREFIX}"))?;
    Some(from_policy.split_once("denied request: keelward: ")?.1)
}
