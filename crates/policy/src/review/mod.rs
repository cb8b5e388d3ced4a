//! Questions about a policy as a whole, and about a change from one policy to the next.
//!
//! The engine decides one request. This module answers what an author, an approver or an auditor asks. Most of it is
//! methods of [`Policy`](crate::Policy):
//!
//! | Question | Method | Answer |
//! | --- | --- | --- |
//! | Does this object work as it is written? | `conditions` | [`Condition`] |
//! | What is valid, but probably a mistake? | `warnings` | [`Problem`](crate::Problem) |
//! | Who can do this? | `who_can` | [`Holder`] |
//! | What can this principal do? | `access` | [`Access`] |
//! | Who holds what, all told? | `entitlements` | [`Entitlement`] |
//! | Which objects does a change touch? | `changes_to` | [`Change`] |
//! | Who gains and loses what by it? | `shifts_to` | [`Shift`] |
//! | What does it do to a cluster's RBAC? | `rbac_changes_to` | [`RbacChange`] |
//! | Is it safe, whoever makes it? | `objections_to` | [`Problem`](crate::Problem) |
//! | Is it within its author's rights? | `check_grant` | [`Problem`](crate::Problem) |
//!
//! The last two are security checks, by which a change is refused.

mod access;
mod applicable;
mod change;
mod containment;
mod effect;
mod entitlements;
mod expect;
mod extent;
mod grant;
mod lint;
mod objections;
mod rbac_change;
mod requests;
mod shift;
mod status;
mod who_can;

pub use access::{Access, Holding};
pub use change::Change;
pub use entitlements::{Entitlement, EntitlementKind, Right};
pub use expect::{Expectation, Outcome};
pub use rbac_change::RbacChange;
pub use requests::Approvers;
pub use shift::Shift;
pub use status::Condition;
pub use who_can::Holder;
