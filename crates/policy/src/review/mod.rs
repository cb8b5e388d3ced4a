//! Judgements about a policy as a whole: each binding's conditions, warnings, who holds what, and whether a
//! change is safe and within its author's rights.

mod access;
mod change;
mod effect;
mod expect;
mod grant;
mod impact;
mod lint;
mod shift;
mod status;
mod witness;

pub use access::{Access, Holder, Holding};
pub use change::Change;
pub use expect::{Expectation, Outcome};
pub use impact::RbacChange;
pub use shift::Shift;
pub use status::Condition;
