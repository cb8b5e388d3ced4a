//! The RBAC that a cluster should hold, and the safe way from what it holds now to that.
//!
//! Two kinds of subject are written. The gateway's groups get an upper bound, a binding's whole Role wherever
//! it might apply, because the gateway has already made the exact decision. People and teams get a lower
//! bound, what the engine allows with every deny subtracted, because nothing else stands between a directly
//! signed-in user and the cluster. RBAC cannot deny, so that subtraction is the heart of the matter.

mod audience;
mod classes;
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
    catalogue::Permission,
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
/// Stands in for [`DATA_GROUP`] in a terminating namespace.
pub const TERMINATING_DATA_GROUP: &str = "keelward:data:terminating";
pub const TEAM_PREFIX: &str = "team:";

/// Each cluster accepts its own audience and no other.
pub fn direct_audience(cluster: &str) -> String {
    format!("keelward:cluster:{cluster}")
}

/// Whether Kubernetes lets every signed-in user do this, and the policy has no say: reviews of oneself.
pub fn is_open_to_all(permission: &Permission) -> bool {
    matches!(
        (&*permission.group, &*permission.resource, &*permission.verb),
        ("authorization.k8s.io", "selfsubjectaccessreviews" | "selfsubjectrulesreviews", "create")
            | ("authentication.k8s.io", "selfsubjectreviews", "create")
    )
}

impl Binding {
    /// The group that the gateway asserts for a request that this binding allows.
    pub fn via_group(&self) -> String {
        self.group("via")
    }

    /// The group that the gateway adds in a terminating namespace. See [`Policy::project_with_terminating`].
    pub fn terminating_group(&self) -> String {
        self.group("terminating")
    }

    fn group(&self, purpose: &str) -> String {
        let sort = if self.key().kind == Kind::AccessPolicy { "request/" } else { "" };
        format!("keelward:{purpose}:{sort}{}", self.key().reference())
    }
}

impl Policy {
    /// What a cluster sees when the principal signs in to it directly.
    pub fn direct_subjects(&self, principal: &Principal, user_prefix: &str) -> Vec<Subject> {
        let teams = self.bound_teams(principal).into_iter().map(|team| Subject::Group(format!("{TEAM_PREFIX}{team}")));
        teams.chain([Subject::User(format!("{user_prefix}{principal}"))]).collect()
    }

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
