//! What a route is.

use serde::Serialize;

use super::need::Need;

/// Something dangerous that RBAC can let a subject do. Findings are sorted in this order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Power {
    /// Doing anything in the cluster, or being able to gain the right to.
    ClusterAdmin,
    /// Learning the values of Secrets.
    ReadSecrets,
    /// Running commands in a pod.
    Shell,
    /// Acting as a namespace's ServiceAccounts. No finding that a scan returns has this power: it shows only as a step
    /// in a chain that leads to cluster-admin.
    #[serde(skip)]
    BecomeAccount,
    /// Impersonating named users. It too shows only as a step in a chain.
    #[serde(skip)]
    BecomeUser,
    /// Impersonating named groups. It too shows only as a step in a chain.
    #[serde(skip)]
    BecomeGroup,
}

impl Power {
    /// Whether this is a power to act as someone else, which is only a step in a chain.
    pub fn is_step(self) -> bool {
        matches!(self, Self::BecomeAccount | Self::BecomeUser | Self::BecomeGroup)
    }
}

/// A set of permissions that together give some powers.
pub struct Route {
    /// What the route gives.
    pub powers: &'static [Power],
    /// Whether a RoleBinding will do, and then the powers hold in its namespace. If not, it takes a ClusterRoleBinding.
    /// A route that holds only in a namespace does not give `ClusterAdmin`.
    pub namespaced: bool,
    /// All of these must be met, though not by one role. Only the first may limit the powers to named objects,
    /// unless the route has a `changed_role`.
    pub needs: &'static [Need],
    /// For a route that works only on certain roles, which those are. Its first two needs are to escalate a role and to
    /// write it, and they must be met for one and the same role.
    pub changed_role: Option<ChangedRole>,
    /// How the permissions lead to the powers, in words for the report. A direct route has none.
    pub escalation: Option<&'static str>,
    /// What stops it, for someone under a deny with `closeIndirectRoutes`.
    pub barrier: Barrier,
}

/// What closes a route to a denied Secret.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Barrier {
    /// Any deny of the Secret refuses the request.
    Deny,
    /// The request has ordinary uses too, so the cluster's admission policy looks at each one.
    Admission,
    /// The engine refuses its actions in the whole cluster. Admission cannot see the request, or cannot judge it.
    Engine,
}

/// Which role a subject must be able to change, for the rules that they add to come back to them.
#[derive(Clone, Copy, PartialEq)]
pub enum ChangedRole {
    /// A ClusterRole that they are bound to, in the place where the route is to hold.
    BoundClusterRole,
    /// A Role that they are bound to.
    BoundRole,
    /// Any ClusterRole, if they are bound to an aggregated one. Whoever writes a role also chooses its labels, and so
    /// which roles take it in.
    Aggregated,
    /// Any role, because the route's other needs let them bind it. Binding a role with no rules takes no `bind`, so
    /// they can empty it, bind it and then fill it.
    Any,
}

impl Route {
    /// Whether RBAC allows the very request.
    pub fn is_direct(&self) -> bool {
        self.escalation.is_none()
    }
}
