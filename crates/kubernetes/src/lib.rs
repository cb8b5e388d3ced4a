//! Kubernetes as data. Nothing here does I/O.
//!
//! The gateway, the API, the projector and the CLI all need to read a request, write an RBAC object or mask a Secret.
//! Each of those is defined once, here, so that no two paths into a cluster can come to differ.
//!
//! **A request that the cluster reads in another way.** A decision is sound only if it is about what the API server
//! will do. [`request`] reads a method and a URL as the API server does, and refuses one that could be read in two
//! ways.
//!
//! **A name that reaches into the rest of a URL.** [`collection`] builds URLs from names that a caller gave, and makes
//! each name exactly one part of the path.
//!
//! **A Secret's value in an unexpected field.** [`masking`] passes on only the fields that it names.
//!
//! **A forged Helm release.** Whoever can write a Secret chooses what it unpacks to, so [`release`] limits how much it
//! unpacks and how much it keeps.
//!
//! **An object that cannot be read.** One of those would stop every list that holds it. [`times`] deals with the one
//! sort of value that a cluster takes and our types do not.
//!
//! **A Namespace that does more than hold labels.** [`namespace`] names each other field that its author has set.
//!
//! **A pod that reads a Secret for someone who may not.** [`admission`] has the cluster itself refuse it.
//!
//! [`rbac`], [`installation`], [`agent`] and [`crds`] build the objects that Keelward puts into a cluster.

pub mod admission;
pub mod agent;
pub mod collection;
pub mod crds;
pub mod escalation;
pub mod installation;
pub mod masking;
pub mod namespace;
mod object;
pub mod rbac;
pub mod release;
pub mod request;
pub mod restart;
pub mod times;
mod yaml;

pub use yaml::{to_manifest, to_yaml};
