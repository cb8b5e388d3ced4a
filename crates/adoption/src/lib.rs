//! Starting from the RBAC that a cluster already has. Nothing here does I/O.
//!
//! Everything begins with a [`Survey`]: the roles and bindings that were listed from a cluster, or that
//! [`read_export`] found in files. There are two things to do with one:
//!
//! - [`scan()`] says who is as good as cluster-admin, who can read Secrets and who can open a shell, and shows the
//!   bindings, roles and rules that give it.
//! - [`import()`] writes a draft Keelward policy, with a note on each thing that it could not carry over exactly.
//!
//! `docs/adoption.md` describes both for their users.

mod export;
mod import;
mod scan;
mod stock;
mod subjects;
mod survey;
mod titles;

pub use export::read_export;
pub use import::{Draft, ImportOptions, import};
pub use scan::{Finding, Power, scan};
pub use subjects::is_system;
pub use survey::Survey;
