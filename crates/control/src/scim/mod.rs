//! SCIM 2.0, by which an identity provider says who its people are without waiting for them to sign in.
//!
//! A provider sees and changes only its own records. Each change is a revision of the ledger. One that takes somebody's
//! access away goes ahead of all that wait, and the rest take turns, so a lock waits for at most one of them.

mod directory;
mod groups;
mod routing;
mod users;

pub use routing::{Answer, Failure, Request, answer};
