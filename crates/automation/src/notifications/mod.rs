//! Telling notifications of events, and delivering what they send.
//!
//! Each delivery is stored before it is tried, so it survives a restart, and may then arrive twice.

pub(crate) mod deliver;
pub(crate) mod event;
mod filter;
pub(crate) mod queue;
#[cfg(test)]
mod tests;
pub(crate) mod watch;
