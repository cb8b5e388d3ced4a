//! Between the policy crate's sets and Kubernetes' RBAC objects.
//!
//! [`Found`] reads an object into sets, and [`render`] writes sets as an object. What is rendered and then read again
//! is the same sets, so the projector can tell whether a cluster has what it should.

pub mod expiry;
mod found;
mod kind;
mod rendering;
#[cfg(test)]
mod tests;

pub use found::{Found, is_resource, to_rbac};
pub use kind::Kind;
pub use rendering::{render, rules};
