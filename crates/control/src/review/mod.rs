//! Questions about the policy, answered with what the server knows of its clusters and objects.

mod answers;
mod completion;
mod entitlements;
#[cfg(test)]
mod tests;

pub use answers::{access, actions, check, who_can};
pub use entitlements::{Review, Row, review};
