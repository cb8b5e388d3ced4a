//! The ways to a Secret, a shell or a whole cluster, other than asking for it.
//!
//! [`ROUTES`] is the one list of them. `keelward scan` looks for its routes in a cluster's RBAC. The linter and
//! [`Policy::indirect_routes`](crate::Policy::indirect_routes) look for them in a policy. A deny with
//! `closeIndirectRoutes` closes each one by its [`Barrier`]: the engine refuses some actions, and each cluster is given
//! a [`Seal`] for the rest. `docs/indirect-routes.md` is the specification.

mod holders;
mod need;
mod route;
mod seal;
mod table;

pub use holders::{IndirectRoute, WithRoutes};
pub use need::{MatchedRule, NamedRule, Need, Scope};
pub use route::{Barrier, ChangedRole, Power, Route};
pub use seal::{NamespaceTest, Seal, SealedPrincipals, SealedSecrets};
pub use table::{CHANGE_ADMISSION, CHANGE_SECRETS, READ_SECRETS, ROUTES, WRITE_CONFIG_MAPS};

use crate::catalogue::{ActionSet, Catalogue};

/// Each need that is not ordinary, with the barrier of its route. Whoever has none of them has no route.
pub fn steps() -> impl Iterator<Item = (&'static Need, Barrier)> {
    let needs = ROUTES.iter().flat_map(|route| route.needs.iter().map(|need| (need, route.barrier)));
    needs
        .filter(|(need, _)| !need.is_ordinary)
        .chain([(&CHANGE_SECRETS, Barrier::Deny), (&CHANGE_ADMISSION, Barrier::Engine)])
}

/// The actions of the [`steps`] that this barrier stops.
pub(crate) fn actions_behind(barrier: Barrier, catalogue: &Catalogue) -> ActionSet {
    steps().filter(|(_, stopped_by)| *stopped_by == barrier).map(|(need, _)| need.actions(catalogue)).sum()
}
