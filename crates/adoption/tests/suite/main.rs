//! `scan` and `import`, in process. The tests that compare them with a real API server are in the `keelward` crate.

#![allow(clippy::unwrap_used)]

mod chains;
mod exports;
mod findings;
mod impersonation;
mod import;
mod kit;
mod named_roles;
mod roles;
mod routes;
mod soundness;
