//! What the API does, apart from how it is asked.

pub mod clusters;
mod credentials;
pub mod follow;
pub mod impact;
pub mod kubernetes;
pub mod locks;
mod narrowing;
pub mod policy;
pub mod requests;
pub mod review;
pub mod watch;

use jiff::Timestamp;
use keelward_authority::{Ask, Error, Operation, Permit, Result, State};

/// A permit for what is open to whoever holds any right at all.
pub(crate) fn permit_member(operation: &Operation, state: &State, action: &str) -> Result<Permit> {
    let who = operation.principal()?;
    if !state.policy.holds_anything(who, Timestamp::now()) {
        return Err(operation.refuse(Ask::own(action, ""), Error::Refused(format!("no binding gives {who} anything"))));
    }
    operation.read(state, Ask::own(action, ""))
}
