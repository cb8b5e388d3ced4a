//! Playbook runs: starting, approving and cancelling them, carrying them out, and their history.
//!
//! A running run holds a lease. One that has lost it is interrupted, and stays so: its step may or may not have
//! happened, and only a person can know whether to do it again.

pub(crate) mod create;
pub(crate) mod execute;
mod history;
pub(crate) mod run;
mod service;
mod steps;
mod storage;
pub(crate) mod sweep;
#[cfg(test)]
mod tests;

pub use history::{changed, list, read};
pub use run::{Run, RunState, Step};
pub use service::{approve, cancel, reject, start};
