//! Writing the RBAC objects that Keelward manages.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::rbac::v1::{self, ClusterRole, ClusterRoleBinding, PolicyRule, Role, RoleBinding};
use keelward_policy::{
    catalogue::RBAC_GROUP,
    rbac::{Bound, Cell, Id, RoleRef, Step, Subject},
};
use serde_json::Value;

use super::kind::Kind;
use crate::object::{managed_metadata, to_json};

/// The object that a step writes, or `None` for a deletion.
///
/// An empty list of rules or subjects is written out, so that a printed manifest says that there are none.
pub fn render(step: &Step) -> Option<Value> {
    match step {
        Step::Role(id, Some(cells)) => Some(render_role(id, cells)),
        Step::Binding(id, Some(bound)) => Some(render_binding(id, bound)),
        Step::Role(_, None) | Step::Binding(_, None) => None,
    }
}

/// Rules that hold exactly these cells. Resources of one group that have the same verbs share a rule, because the API
/// server's escalation check takes time for each rule.
pub fn rules<'a>(cells: impl IntoIterator<Item = &'a Cell>) -> Vec<PolicyRule> {
    let mut verbs_by_resource: BTreeMap<_, Vec<String>> = BTreeMap::new();
    for (permission, name) in cells {
        let resource = (name, &permission.group, &permission.resource);
        verbs_by_resource.entry(resource).or_default().push(permission.verb.clone());
    }

    let mut resources_by_verbs: BTreeMap<_, Vec<String>> = BTreeMap::new();
    for ((name, group, resource), verbs) in verbs_by_resource {
        resources_by_verbs.entry((name, group, verbs)).or_default().push(resource.clone());
    }

    let mut rules = Vec::new();
    for ((name, group, verbs), resources) in resources_by_verbs {
        rules.push(PolicyRule {
            api_groups: Some(vec![group.clone()]),
            resources: Some(resources),
            resource_names: name.as_ref().map(|name| vec![name.clone()]),
            verbs,
            non_resource_urls: None,
        });
    }
    rules
}

fn render_role(id: &Id, cells: &BTreeSet<Cell>) -> Value {
    let metadata = managed_metadata(id.namespace.as_deref(), &id.name);
    let rules = Some(rules(cells));
    if id.namespace.is_some() {
        to_json(&Role { metadata, rules })
    } else {
        to_json(&ClusterRole { metadata, rules, aggregation_rule: None })
    }
}

fn render_binding(id: &Id, bound: &Bound) -> Value {
    let metadata = managed_metadata(id.namespace.as_deref(), &id.name);
    let role_ref = role_ref(&bound.role);
    let subjects = Some(bound.subjects.iter().map(subject).collect());
    if id.namespace.is_some() {
        to_json(&RoleBinding { metadata, role_ref, subjects })
    } else {
        to_json(&ClusterRoleBinding { metadata, role_ref, subjects })
    }
}

fn role_ref(role: &RoleRef) -> v1::RoleRef {
    let kind = if role.cluster_wide { Kind::ClusterRole } else { Kind::Role };
    v1::RoleRef { api_group: RBAC_GROUP.into(), kind: kind.name(), name: role.name.clone() }
}

/// A subject as the API server stores it, with its default `apiGroup` filled in, so that the two compare as equal.
fn subject(subject: &Subject) -> v1::Subject {
    let user_or_group = |kind: &str, name: &str| v1::Subject {
        api_group: Some(RBAC_GROUP.into()),
        kind: kind.into(),
        name: name.into(),
        namespace: None,
    };
    match subject {
        Subject::User(name) => user_or_group("User", name),
        Subject::Group(name) => user_or_group("Group", name),
        Subject::ServiceAccount(namespace, name) => v1::Subject {
            api_group: None,
            kind: "ServiceAccount".into(),
            name: name.clone(),
            namespace: Some(namespace.clone()),
        },
    }
}
