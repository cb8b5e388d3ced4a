//! Registered clusters.

mod mutation;
mod query;
mod types;

pub use mutation::ClusterMutation;
pub use query::ClusterQuery;
