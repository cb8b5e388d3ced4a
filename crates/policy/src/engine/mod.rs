//! The compiled policy, and the decisions that it makes. `docs/decisions.md` is the specification.
//!
//! # Terms
//!
//! - A *subject* is anything that a binding can name: one principal's ID, a team, or a wildcard such as `github:*`.
//! - An *actor* is a principal, given as all the subjects that select it.
//! - A *place* is a node of the hierarchy: the root `/`, a boundary, or a resource group.
//! - A *site* is the set of Kubernetes objects that a request touches, such as every Pod of one namespace.
//! - A binding's *terms* are what it gives or refuses: its Role, its constraint, its `except` and its expiry.
//! - An *offer* is an AccessPolicy. It gives nothing until a request under it is approved, which makes a *grant*.
//!
//! # How a request is decided
//!
//! Every binding is indexed under its place and under each of its subjects. A decision finds the few places that hold
//! the resource, looks up the caller's few subjects in each, and reads only what it finds there. Its cost therefore
//! follows what concerns the request, and not the size of the policy.
//!
//! Start reading at `decide`, which has the steps of a decision. `view` works out the places, `lookup` finds the
//! bindings there, and `terms` says whether one of them matches.

mod administer;
mod amend;
mod binding;
mod classes;
mod closing;
mod compile;
mod decide;
pub(crate) mod directory;
mod explain;
mod facets;
pub(crate) mod hierarchy;
mod impact;
mod index;
mod layered;
mod limits;
mod lookup;
mod managed_namespaces;
mod names;
mod nearest_miss;
mod policy;
pub(crate) mod reach;
mod recording;
mod recording_rule;
pub(crate) mod role;
pub(crate) mod rosters;
pub(crate) mod site;
pub(crate) mod terms;
mod verdict;
mod view;

pub(crate) use binding::Unresolved;
pub use binding::{Binding, Origin};
pub use explain::{Decision, Matched};
pub use impact::Impact;
pub use managed_namespaces::{NamespaceEdit, POD_SECURITY_LABEL};
pub use names::Names;
pub use policy::Policy;
pub use verdict::{Match, Verdict};
