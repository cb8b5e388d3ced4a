//! Just-in-time access: what is on offer, asking for it, answering, and listing what was asked.
//!
//! Who may ask, answer and revoke is decided by the ledger's [`Draft`](keelward_authority::Draft), on the state that
//! the change is committed to. What this module says a caller can do is only for showing them.

mod changes;
mod listing;
mod narrowing;
mod offers;
mod status;
#[cfg(test)]
mod tests;
mod traces;

pub use changes::{answer, create, extend};
pub use listing::{find, list};
pub use offers::{Offer, offers};
pub use status::RequestStatus;
pub use traces::{GrantChange, GrantUse, Remnant, show};
