//! Keelward's policy language: what a policy is made of, what it allows, and the Kubernetes RBAC that it implies.
//!
//! A policy passes through the crate in this order:
//!
//! 1. [`load`] reads YAML or JSON into the types of [`object`]: Roles, RoleBindings, Teams and so on. Names, patterns
//!    and selectors are parsed into the types of [`syntax`], so later steps never see a malformed one.
//! 2. The objects, with the [`Facts`] of the moment (who is locked, which grants are active), compile into a
//!    [`Policy`]. That is an immutable, indexed snapshot: a change builds a new one. When only the facts change, an
//!    [`Amendment`] builds it cheaply from the last.
//! 3. The snapshot answers a [`Request`]: may this principal take this action on this resource? Every action comes
//!    from the [`catalogue`]. Answering takes no lock, and the caller supplies the time.
//! 4. [`rbac`] turns the same snapshot into the Roles and bindings that a cluster should hold. It uses the engine's own
//!    matching, so that what a cluster enforces cannot drift from what the engine decides.
//!
//! Beside these, [`review`] judges a policy and changes to it: lints, tests, diffs, and who may grant what.
//! [`routes`] knows the ways around a deny of Secrets, and how to close them.
//!
//! Nothing here does I/O. `docs/policy.md` describes the language for its users, and `docs/decisions.md` has the exact
//! rules that a decision follows.

pub mod catalogue;
mod engine;
mod facts;
mod invalid;
pub mod load;
pub mod object;
mod problem;
mod question;
pub mod rbac;
mod request;
pub mod review;
pub mod routes;
pub mod syntax;

pub use engine::{
    Binding, Decision, Impact, Match, Matched, Names, NamespaceEdit, Origin, POD_SECURITY_LABEL, Policy, Verdict,
};
pub use facts::{Amendment, Departure, Facts, Grant, Standing};
pub use invalid::{Invalid, suggest};
pub use problem::{Position, Problem, Severity};
pub use question::{Place, Question, Subject};
pub use request::{ClusterRef, Item, Kubernetes, Request, Resource};
pub use syntax::Narrowing;
