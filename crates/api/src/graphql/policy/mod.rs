//! The written policy.

mod mutation;
mod query;
mod types;

pub use mutation::PolicyMutation;
pub use query::PolicyQuery;
