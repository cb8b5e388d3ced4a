//! The audit log: one keyed hash chain, shared by all replicas.
//!
//! **A changed, removed or reordered record.** Each record's MAC covers its ID, its body and the MAC before it, so
//! any of these breaks the chain. The columns that filters read are checked against the body.
//!
//! **Records cut from either end.** A signed row names both ends of the chain. If that row is altered, the log goes on
//! with a break in it, which no later signature hides.
//!
//! **Retention used to remove evidence.** Only records that verify are trimmed, so a forged date removes nothing.
//!
//! **A return to an earlier copy of the whole database.** This cannot show from inside. A chain head that was kept
//! elsewhere catches it.
//!
//! **An action without its record.** A change waits until its record is durable, and is refused if that fails. A read
//! only queues its record, and is refused once too many are waiting. The records of a change to the ledger are
//! committed with it, signed, and join the chain a moment later.

mod append;
mod columns;
mod cursors;
mod ends;
mod last_uses;
mod link;
mod outbox;
mod query;
mod recordings;
mod retention;
mod search;
mod verification;
pub(crate) mod writer;

pub(crate) use cursors::Cursor;
pub use cursors::FeedLag;
pub use last_uses::LastUses;
pub use link::Link;
pub use query::{Entry, Filter};
pub use search::Found;
pub use verification::Verification;
