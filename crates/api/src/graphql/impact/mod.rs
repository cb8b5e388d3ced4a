//! What a change would do.

mod query;
mod source;
mod types;

pub use query::{Impact, ImpactQuery};
pub use source::SourceInput;
pub use types::ObjectDiff;
