//! Helm on the server. A change to a release is a [`Job`], which runs the real `helm` program in a new process.
//! [`releases`] are read without Helm, by the gateway.
//!
//! **A chart that does more than its caller may.** Helm talks to the gateway with a token for the caller, and the
//! gateway decides each of its requests. Helm never sees a cluster's credentials, and the token ends with the job.
//!
//! **A job that outlasts its right.** A job may wait long for its turn, so the gateway decides the change again when
//! that comes. The change, the cluster, the namespace and the release are read from the job's permit.
//!
//! **A chart that makes the server fetch or read something.** A caller gives an archive, or names one of the
//! [`repositories`] that admins keep, and never gives a URL or a path. A chart's schema is not checked, because it can
//! name any file or URL.
//!
//! **A secret that leaks.** Values go to Helm on its standard input, and tokens and passwords in files that only this
//! user can open. None is in its arguments or its environment, and all are taken out of its errors.
//!
//! **A job that dies unnoticed.** A job reports every second. One that falls silent is shown as interrupted, and its
//! lease on the release runs out, which ends its token too.

mod arguments;
mod chart;
mod fetch;
mod helm;
mod job;
mod kubeconfig;
mod order;
pub mod releases;
pub mod repositories;
mod run;
mod sandbox;
mod scrubbing;
mod secret_file;
#[cfg(test)]
mod tests;
mod values;

pub use chart::Chart;
pub use helm::Helm;
pub use job::{Job, Progress};
pub use order::{Order, Task};
