//! Asks the real API server what it would allow, and compares that with the engine.
//!
//! Asking about everything would take hours, so there are two sorts of question. The *survey* takes one of each
//! class of principal, action and place, where a class is those that the engine treats alike. The *suspects* come from
//! reading every binding in the cluster, whoever wrote it, for what it would give our principals beyond the policy.

mod check;
mod question;
mod report;
mod survey;
mod suspects;
#[cfg(test)]
mod tests;
mod view;

pub use check::verify;
pub use report::{Finding, Report};
