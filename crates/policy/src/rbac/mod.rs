//! The RBAC that a cluster should hold, and the safe way from what it holds now to that.
//!
//! [`Policy::project`](crate::Policy::project) works out the objects, as an [`Rbac`]. [`Plan::between`] orders the
//! writes that lead to them. `docs/clusters.md` is the specification.
//!
//! Two kinds of subject are written.
//!
//! The gateway's groups get an upper bound: a binding's whole Role, wherever it might apply. That is safe because the
//! gateway has already made the exact decision before it asserts one of those groups.
//!
//! People and teams get a lower bound: what the engine allows, with every deny subtracted. RBAC cannot deny, and it
//! may be all that stands between a directly signed-in user and the cluster. Where RBAC cannot express what is left,
//! they get less, and [`GatewayOnly`] reports the case.

mod audience;
mod buckets;
mod classes;
mod cluster;
mod gaps;
mod model;
mod names;
mod permission;
mod plan;
mod project;
mod share;

pub use cluster::{Cluster, Namespaces};
pub use gaps::GatewayOnly;
pub use model::{Bound, Cell, Deadlines, Id, Rbac, RoleRef, Rules, Subject};
pub use names::{
    ADMINISTER_GROUP, DATA_GROUP, GATEWAY_GROUP, MANAGED_BY, NAME_PREFIX, NAMESPACES_GROUP, RESTART_GROUP, TEAM_PREFIX,
    TERMINATING_DATA_GROUP, direct_audience,
};
pub(crate) use names::{can_sign_in_directly, is_implicit_team};
pub use permission::is_open_to_all;
pub use plan::{Plan, Step};
