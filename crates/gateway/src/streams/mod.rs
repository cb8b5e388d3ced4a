//! Answers that stay open: watches, logs, shells, forwarded ports and proxied connections.

mod ending_notice;
pub(crate) mod guard;
mod guarded_body;
pub(crate) mod recorder;
pub(crate) mod registry;
pub(crate) mod shell;
#[cfg(test)]
mod tests;
pub(crate) mod upgrade;
mod websocket;
