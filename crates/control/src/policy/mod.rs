//! Reading and changing the written policy.
//!
//! Applying, deleting and rolling back each become one edit: some objects to write and some to remove, all or nothing.
//! Who may make it is not decided here. The ledger's [`Draft`](keelward_authority::Draft) judges each object, and then
//! the policy as a whole.
//!
//! **A credential in the history.** The ledger keeps every revision, so it holds only a mark of each credential. The
//! value is sealed apart, and is gone once it is replaced.
//!
//! **A credential sent elsewhere.** A mark holds only for the address that its value was given with. Whoever changes
//! the address must give the value again.
//!
//! **Guessing by applying.** An object that is applied unchanged takes no right to write it. But "unchanged" confirms
//! what the object says, so it is told only to those who may read it or, if they gave a credential, update it.

mod applied;
mod apply;
mod conflicts;
mod credentials;
pub(crate) mod edit;
mod read;
mod rollback;
#[cfg(test)]
mod tests;

pub use applied::{Applied, NotInForce};
pub use apply::{Options, apply, delete};
pub use keelward_store::Revision;
pub use read::{GrantablePlace, ReadableObject, grantable_places, history, lint, readable};
pub use rollback::{changes_of, roll_back, undo};
