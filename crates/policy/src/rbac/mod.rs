//! The RBAC that a cluster should hold, and the safe way from what it holds now to that.
//!
//! Two kinds of subject are written. The gateway's groups get an upper bound, a binding's whole Role wherever
//! it might apply, because the gateway has already made the exact decision. People and teams get a lower
//! bound, what the engine allows with every deny subtracted, because nothing else stands between a directly
//! signed-in user and the cluster. RBAC cannot deny, so that subtraction is the heart of the matter.

mod audience;
mod gaps;
mod model;
mod plan;
mod project;

pub use gaps::GatewayOnly;
pub use model::{Bound, Cell, Id, Rbac, RoleRef, Rules, Subject};
pub use plan::{Plan, Step};
pub use project::{Cluster, Namespaces};

use crate::{
    Binding, Policy,
    object::Kind,
    syntax::{Principal, PrincipalKind},
};

pub const MANAGED_BY: (&str, &str) = ("app.kubernetes.io/managed-by", "keelward");
/// Begins the name of every projected object.
pub const NAME_PREFIX: &str = "keelward:";
/// On every request from the gateway. It may read Namespaces.
pub const GATEWAY_GROUP: &str = "keelward:gateway";
/// On a read that the gateway redacts. It may read Secrets where a data action is granted.
pub const DATA_GROUP: &str = "keelward:data";
pub const TEAM_PREFIX: &str = "team:";

impl Binding {
    /// The group that the gateway asserts for a request that this binding allows.
    pub fn via_group(&self) -> String {
        let sort = if self.key().kind == Kind::AccessPolicy { "request/" } else { "" };
        format!("keelward:via:{sort}{}", self.key().reference())
    }
}

impl Policy {
    /// The principal's teams, implicit ones too, that RBAC may name. A token carries no others, so it stays small.
    pub fn bound_teams(&self, principal: &Principal) -> Vec<&str> {
        if matches!(principal.kind(), PrincipalKind::Automation { .. }) {
            return Vec::new();
        }
        let actor = self.directory.actor(principal);
        let bound = actor.subjects.iter().filter(|subject| self.is_named_by_an_allow(**subject));
        bound.filter_map(|subject| team_name(self.directory.name(*subject))).collect()
    }
}

/// The team that a subject stands for: `payments`, `*` or `github:*`.
fn team_name(subject: &str) -> Option<&str> {
    subject.strip_prefix(TEAM_PREFIX).or((subject.ends_with('*') && !subject.contains('/')).then_some(subject))
}
