//! What a change of policy would do, and what the audit log says of it.
//!
//! An [`Impact`] is two states, with a permit to compare them. A reviewer gets one for files that nobody has applied,
//! or with the answer to their own change. Whatever reads the audit log takes `platform/audit/read` as well.

mod comparison;
mod log;
mod replay;
mod sources;
#[cfg(test)]
mod tests;

pub use comparison::{Impact, ObjectDiff};
pub use log::{Progress, UsedBindings, used_bindings};
pub use replay::{Difference, Replay};
pub use sources::of_sources;
