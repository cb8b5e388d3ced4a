//! One permission that a route takes, and whether a role has it.

use itertools::{Itertools, iproduct};

use crate::{
    catalogue::{ActionSet, Catalogue, Permission},
    rbac::{Cell, Rules},
};

/// A role meets a need if it has any of these verbs on any of these resources, in any of these API groups.
pub struct Need {
    /// RBAC verbs.
    pub verbs: &'static [&'static str],
    /// Plural names, with any subresource.
    pub resources: &'static [&'static str],
    /// API groups. The core group is the empty string.
    pub groups: &'static [&'static str],
    /// Whether it is harmless without the route's other needs, as writing a Role is without `escalate`.
    pub is_ordinary: bool,
    named_rule: NamedRule,
    /// Which bindings can meet the need.
    pub scope: Scope,
}

/// Which bindings can meet a need. A ClusterRoleBinding always can.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    /// So can a RoleBinding of the namespace in which the route is to hold.
    SameNamespace,
    /// No RoleBinding can, even if the route is to hold only in its namespace, since the request has no namespace.
    ClusterWide,
    /// So can a RoleBinding of any namespace, even if the route is to hold cluster-wide. Such a need must not limit the
    /// power to named objects.
    AnyNamespace,
}

/// Whether a rule that has `resourceNames` meets a need.
pub enum NamedRule {
    /// It does not.
    IsNotEnough,
    /// It is as good as a rule without names. Whoever can patch one Deployment can make it mount any Secret.
    IsEnough,
    /// It is as good as a rule without names if it has one of these, such as the group `system:masters`.
    IsEnoughFor(&'static [&'static str]),
    /// It does, but the power holds only on the objects that it names.
    LimitsThePower,
}

/// How a role meets a need.
pub struct MatchedRule {
    /// The permission as the role has it, wildcards included.
    pub permission: Permission,
    /// The only objects on which the power holds. If this is empty, it holds on all.
    pub names: Vec<String>,
}

impl Need {
    /// A need that only a rule without `resourceNames` meets.
    pub const fn new(
        verbs: &'static [&'static str],
        resources: &'static [&'static str],
        groups: &'static [&'static str],
    ) -> Self {
        Self {
            verbs,
            resources,
            groups,
            is_ordinary: false,
            named_rule: NamedRule::IsNotEnough,
            scope: Scope::SameNamespace,
        }
    }

    /// The same need, with another answer to a rule that has `resourceNames`.
    pub const fn named_rule(self, named_rule: NamedRule) -> Self {
        Self { named_rule, ..self }
    }

    /// The same need, for other bindings to meet.
    pub const fn scope(self, scope: Scope) -> Self {
        Self { scope, ..self }
    }

    /// The same need, as one that [is ordinary](Need::is_ordinary).
    pub const fn ordinary(self) -> Self {
        Self { is_ordinary: true, ..self }
    }

    /// Whether a permission, which may have wildcards, allows any of the need's requests.
    pub fn is_met_by(&self, held: &Permission) -> bool {
        iproduct!(self.groups, self.resources, self.verbs)
            .any(|(group, resource, verb)| held.gives(group, resource, verb))
    }

    /// The actions that carry any of its requests.
    pub fn actions(&self, catalogue: &Catalogue) -> ActionSet {
        let requests = iproduct!(self.groups, self.resources, self.verbs);
        requests.filter_map(|(group, resource, verb)| catalogue.for_request(group, resource, verb)).collect()
    }

    /// How a role with these rules meets the need, if it does.
    pub fn met_by(&self, rules: &Rules) -> Option<MatchedRule> {
        let matching = self.matching_rules(rules);
        if let Some((permission, _)) = matching.iter().find(|(_, name)| name.is_none()) {
            return Some(MatchedRule { permission: permission.clone(), names: Vec::new() });
        }

        // Every rule that matches is for named objects.
        let (permission, _) = matching.first()?;
        let named: Vec<String> = matching.iter().filter_map(|(_, name)| name.clone()).sorted().dedup().collect();
        let names = match self.named_rule {
            NamedRule::LimitsThePower => named,
            NamedRule::IsEnough => Vec::new(),
            NamedRule::IsEnoughFor(enough) if named.iter().any(|name| enough.contains(&name.as_str())) => Vec::new(),
            NamedRule::IsEnoughFor(_) | NamedRule::IsNotEnough => return None,
        };
        Some(MatchedRule { permission: permission.clone(), names })
    }

    /// The rules that allow any of the need's requests, in the order in which the need lists those.
    fn matching_rules<'a>(&self, rules: &'a Rules) -> Vec<&'a Cell> {
        let mut matching = Vec::new();
        for (verb, resource, group) in iproduct!(self.verbs, self.resources, self.groups) {
            let wanted = Permission::new(group, resource, verb);
            for rule in rules.iter() {
                let (held, name) = rule;
                if held.implies(&wanted) && (name.is_none() || request_has_name(&wanted)) {
                    matching.push(rule);
                }
            }
        }
        matching
    }
}

/// A rule with `resourceNames` never allows a request that has no name. A `create` or a `deletecollection` has none,
/// unless it is of a subresource.
fn request_has_name(request: &Permission) -> bool {
    request.resource.contains('/') || !matches!(request.verb.as_str(), "create" | "deletecollection")
}
