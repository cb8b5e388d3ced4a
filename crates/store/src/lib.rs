//! What Keelward keeps, on SQLite or PostgreSQL through the same SQL. Only the control plane depends on this crate.
//!
//! - The [`Ledger`] holds everything that decides access, as numbered revisions with their history. It feeds each new
//!   revision to the authority, and [`Ledger::change`] and its urgent form are the only ways to the next.
//! - Secrets are sealed by the [`vault`] and kept outside the ledger, so that a replaced one is really gone.
//! - The [`audit`] log is one keyed hash chain.
//! - [`recordings`] of shells are sealed, and tied to that chain.
//! - Tokens are kept as hashes. A [`Note`] or a [`Lease`] is something that replicas tell each other.
//! - The [`catalogue`] and [`tasks`] are automation's.
//!
//! **A forgotten check.** No method runs SQL of the caller's choosing, or reads or writes a row by a free name. One
//! that acts for a caller takes the permit for that, and reads from the permit whose rows it may touch. One that only
//! a part of the server needs takes that part's actor, which no other part is given. The server's own keys are
//! opened through `&mut self`, and so only while it starts, before the store is shared. Notes and leases are the
//! exception: any part of the control plane can read and write them.

pub mod audit;
mod backup;
pub mod catalogue;
mod changes;
mod database;
mod error;
mod housekeeping;
mod leadership;
mod leases;
mod ledger;
mod notes;
mod opening;
mod postgres_url;
pub mod recordings;
mod revisions;
mod secrets;
mod shards;
mod sql;
mod store;
pub mod tasks;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
#[cfg(test)]
mod tests;
pub mod tokens;
pub mod vault;

pub use backup::Backup;
pub use database::Database;
pub use error::{Error, Result};
pub use housekeeping::Retention;
pub use leases::Lease;
pub use ledger::Ledger;
pub use notes::{Folder, Note};
pub use revisions::Revision;
pub use secrets::SigningKey;
pub use shards::Sharing;
pub use store::Store;
