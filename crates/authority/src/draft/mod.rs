//! The one way to the next revision.
//!
//! A [`Draft`] keeps its tables to itself. Each of its methods applies one rule, adds the audit record and makes the
//! edit, and the record commits with the edit or not at all.

mod access_requests;
mod agents;
mod clusters;
mod commit;
mod consequences;
mod objects;
mod people;
mod provisioning;
mod repositories;
mod scim;
mod staging;

pub use access_requests::{NewAccessRequest, RequestAnswer, check_reason};
pub use clusters::ClusterEdit;
pub use commit::{Commit, SecretEdit, SecretName};
pub use objects::FOLLOWED_SET;
#[cfg(test)]
pub(crate) use objects::check_size;
pub use staging::Draft;
