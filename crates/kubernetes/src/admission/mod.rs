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
mod names;
mod objects;
mod requests;
mod rules;
mod sighting;
#[cfg(test)]
mod tests;
mod variables;

pub use exposure::Exposure;
pub use names::{ADMISSION_GROUP, ADMISSION_PREFIX, INSPECTED_GROUP, refusal_in};
pub use objects::{AdmissionKind, AdmissionPolicy, Installed, name_for, probe_for, probe_object};
pub use requests::{is_judged, is_on_admission_policy, is_shell};
pub use sighting::{AnyObject, Sighting};
