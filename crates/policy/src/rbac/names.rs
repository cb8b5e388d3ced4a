//! The names under which a cluster knows Keelward's objects, principals, teams and bindings.

use super::model::Subject;
use crate::{
    Binding, Policy,
    object::Kind,
    syntax::{Principal, PrincipalKind},
};

/// The key and value of the label on every projected object. The projector touches no object without it.
pub const MANAGED_BY: (&str, &str) = ("app.kubernetes.io/managed-by", "keelward");

/// Begins the name of every projected object.
pub const NAME_PREFIX: &str = "keelward:";

/// The group that the gateway asserts on every request. It may read Namespaces.
pub const GATEWAY_GROUP: &str = "keelward:gateway";

/// The group that the gateway asserts on a read whose reply it redacts. It may read Secrets wherever a data action is
/// granted.
pub const DATA_GROUP: &str = "keelward:data";

/// The group that the gateway adds to [`DATA_GROUP`] in a terminating namespace, which can hold no RoleBinding.
pub const TERMINATING_DATA_GROUP: &str = "keelward:data:terminating";

/// Begins the name of a team's group: the team `payments` is the group `team:payments`.
pub const TEAM_PREFIX: &str = "team:";

/// The audience of the tokens for direct sign-in to a cluster. Each cluster accepts its own audience and no other, so a
/// token for one cannot be used on another.
pub fn direct_audience(cluster: &str) -> String {
    format!("keelward:cluster:{cluster}")
}

impl Binding {
    /// The group that the gateway asserts for a request that this binding allows, such as
    /// `keelward:via:default/developers`.
    pub fn via_group(&self) -> String {
        self.gateway_group("via")
    }

    /// The group that the gateway adds in a terminating namespace. See [`Policy::project_with_terminating`].
    pub fn terminating_group(&self) -> String {
        self.gateway_group("terminating")
    }

    fn gateway_group(&self, purpose: &str) -> String {
        // An AccessPolicy and a RoleBinding can have the same name, and must not share a group.
        let kind = if self.key().kind == Kind::AccessPolicy { "request/" } else { "" };
        format!("keelward:{purpose}:{kind}{}", self.key().reference())
    }
}

impl Policy {
    /// The groups and the user that a cluster sees when the principal signs in to it directly.
    pub fn direct_subjects(&self, principal: &Principal, user_prefix: &str) -> Vec<Subject> {
        let groups = self.bound_teams(principal).into_iter().map(team_group);
        groups.chain([user(user_prefix, principal)]).collect()
    }

    /// The principal's teams that some allow names, implicit ones such as `*` too. RBAC names no others, so a token
    /// carries no others, and stays small.
    pub fn bound_teams(&self, principal: &Principal) -> Vec<&str> {
        if !can_sign_in_directly(principal) {
            return Vec::new();
        }

        let actor = self.directory.actor(principal);
        let bound = actor.subjects.iter().filter(|subject| self.is_named_by_an_allow(**subject));
        bound.filter_map(|subject| team_name(self.directory.name(*subject))).collect()
    }
}

/// Automation has no way to sign in to a cluster, so a cluster has no name for it.
pub(super) fn can_sign_in_directly(principal: &Principal) -> bool {
    !matches!(principal.kind(), PrincipalKind::Automation { .. })
}

pub(super) fn user(user_prefix: &str, principal: &Principal) -> Subject {
    Subject::User(format!("{user_prefix}{principal}"))
}

pub(super) fn team_group(team: &str) -> Subject {
    Subject::Group(format!("{TEAM_PREFIX}{team}"))
}

/// The team that a binding's subject stands for: `payments` for `team:payments`. The wildcards over people, `*` and
/// `<provider>:*`, are implicit teams, and are their own names.
pub(super) fn team_name(subject: &str) -> Option<&str> {
    if let Some(team) = subject.strip_prefix(TEAM_PREFIX) {
        return Some(team);
    }
    // A wildcard with a slash, such as `playbook:ops/*`, selects automation.
    let is_wildcard_over_people = subject.ends_with('*') && !subject.contains('/');
    if is_wildcard_over_people { Some(subject) } else { None }
}

/// Whether a binding's subject is `*` or `<provider>:*`, and so has members of whom Keelward has never heard.
pub(super) fn is_implicit_team(subject: &str) -> bool {
    team_name(subject).is_some_and(|team| team.ends_with('*'))
}
