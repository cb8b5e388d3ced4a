//! What a policy means.
//!
//! Text becomes [objects](object) in [`load`]. Objects and the [`Facts`] of the moment compile into a
//! [`Policy`]: an immutable, indexed snapshot that answers a [`Request`] without a lock or a clock of its
//! own. [`rbac`] turns the same snapshot into the objects that a cluster should hold, using the engine's own
//! matching, so that the two cannot drift apart. [`review`] judges a policy and changes to it.
//!
//! Nothing here does I/O.

pub mod catalogue;
mod engine;
mod facts;
pub mod load;
pub mod object;
mod problem;
mod question;
pub mod rbac;
mod request;
pub mod review;
pub mod syntax;

pub use engine::{Binding, Decision, Match, Matched, Origin, Policy, Verdict};
pub use facts::{Departure, Facts, Grant, Narrowing};
pub use problem::{Invalid, Position, Problem, Severity, suggest};
pub use question::{Place, Question, Subject};
pub use request::{ClusterRef, Item, Kubernetes, Request, Resource};
