//! SCIM 2.0 (RFC 7643 and RFC 7644) as data. Nothing here does I/O or reads a clock.
//!
//! An identity provider uses SCIM to say who its people are and which groups they are in. This crate reads its requests
//! and writes the answers. The server routes requests, chooses IDs, keeps names unique and stores the results.
//!
//! The body of a POST, a PUT or a PATCH becomes a list of operations, and [`User`] and [`Group`] each apply such a list
//! in one place. So an attribute is read in the same way whichever method carries it.
//!
//! **A deactivation that is lost.** A provider that hears of success does not ask again. So an `active` that is neither
//! true nor false is an error, and only an `active` that is true makes an inactive user active. Leaving it out or
//! removing it does not.
//!
//! **A removal that is lost, or that takes too many.** Microsoft Entra ID lists the members to remove in the value of
//! an operation which, by the RFC, would empty the group. Only the listed members are removed. A removal that cannot be
//! read is an error.
//!
//! **A provider that departs from the RFCs.** Names are read in any case, a boolean may be a string, and a key of an
//! object may be a whole path. An attribute that is not kept is ignored, because refusing it would also refuse a
//! deactivation in the same request. Passwords are among those.
//!
//! **A patch that is half applied.** Operations are applied to a copy, which is returned only if all of them succeed.
//!
//! **A request that is costly to answer.** Texts, lists and filters have limits, and no operation on a group searches
//! through its members. The server must limit the size of a body.

mod discovery;
mod error;
mod filter;
mod group;
mod json;
mod operation;
mod query;
mod resource;
#[cfg(test)]
mod tests;
mod user;

pub use discovery::discovery;
pub use error::{Error, Result};
pub use group::Group;
pub use query::Query;
pub use resource::Meta;
pub use user::{Email, PersonName, User};
