//! Whether some bindings complete one route in one place, and the chain that shows it.

use std::collections::BTreeMap;

use keelward_policy::{
    rbac::Id,
    routes::{ChangedRole, ROUTES, Scope},
};

use super::holdings::{Holdings, Link, NeedId};
use crate::{
    survey::{HeldBinding, Survey},
    titles::{binding_title, role_title},
};

/// What shows that a subject has a route.
pub(super) struct Evidence {
    /// The only objects on which the route holds. If this is empty, it holds on all.
    pub names: Vec<String>,
    pub chain: Vec<String>,
}

/// The bindings that count in one namespace, or cluster-wide.
pub(super) struct Place<'a> {
    pub survey: &'a Survey,
    pub namespace: Option<&'a str>,
    /// Whose bindings count. A chain shows those of the first holder that has any.
    pub holders: &'a [&'a Holdings<'a>],
}

/// A role that a subject may both escalate and write.
struct WritableRole<'a> {
    /// `None` if neither right is limited to names.
    name: Option<&'a str>,
    escalate: Link<'a>,
    write: Link<'a>,
}

impl<'a> Place<'a> {
    /// How the bindings meet every need of a route, or nothing if they do not. A route that holds only on named objects
    /// has evidence from each binding that names some.
    pub fn evidence(&self, route_index: usize) -> Vec<Evidence> {
        let route = &ROUTES[route_index];
        let mut links_by_need = Vec::new();
        for need in NeedId::of_route(route_index) {
            let links = self.links(need);
            if links.is_empty() {
                return Vec::new();
            }
            links_by_need.push(links);
        }

        let mut found = Vec::new();
        if let Some(changed_role) = route.changed_role {
            if let Some(chain) = self.chain_through_role(changed_role, &links_by_need) {
                found.push(Evidence { names: Vec::new(), chain });
            }
        } else {
            for first in &links_by_need[0] {
                let mut chain = vec![self.describe(first)];
                chain.extend(links_by_need[1..].iter().map(|links| self.describe(&links[0])));
                found.push(Evidence { names: first.rule.names.clone(), chain });
            }
        }

        if let Some(escalation) = route.escalation {
            for evidence in &mut found {
                evidence.chain.push(escalation.to_owned());
            }
        }
        found
    }

    /// The first binding that meets a need on every object, or else all those that meet it on named objects.
    fn links(&self, need: NeedId) -> Vec<Link<'a>> {
        if need.need().scope == Scope::AnyNamespace {
            return self.holders.iter().find_map(|holder| holder.link_anywhere(need)).into_iter().collect();
        }

        let mut named = Vec::new();
        for holder in self.holders {
            let cluster_wide: &[Link] = if self.namespace.is_some() { holder.links(need, None) } else { &[] };
            for &link in holder.links(need, self.namespace).iter().chain(cluster_wide) {
                if link.rule.names.is_empty() {
                    return vec![link];
                }
                named.push(link);
            }
        }
        named
    }

    /// The chain through the first role that the subject can add rules to, and whose rules come back to them.
    fn chain_through_role(&self, changed_role: ChangedRole, links_by_need: &[Vec<Link<'a>>]) -> Option<Vec<String>> {
        for role in writable_roles(&links_by_need[0], &links_by_need[1]) {
            let held = match changed_role {
                ChangedRole::BoundClusterRole => self.binding_to(None, role.name),
                ChangedRole::BoundRole if self.namespace.is_some() => self.binding_to(self.namespace, role.name),
                ChangedRole::Aggregated => {
                    self.holders.iter().find_map(|holder| holder.binding_to_aggregated_role(self.namespace))
                }
                ChangedRole::BoundRole | ChangedRole::Any => None,
            };
            if held.is_none() && changed_role != ChangedRole::Any {
                continue;
            }

            let mut chain = vec![self.describe(&role.escalate), self.describe(&role.write)];
            chain.extend(links_by_need[2..].iter().map(|links| self.describe(&links[0])));
            if let Some(held) = held {
                chain.push(format!("{} > {}", binding_title(held.binding), role_title(held.role)));
            }
            return Some(chain);
        }
        None
    }

    /// A binding of this very place to the role with this namespace and name.
    fn binding_to(&self, role_namespace: Option<&str>, name: Option<&str>) -> Option<&'a HeldBinding<'a>> {
        let role = Id { namespace: role_namespace.map(str::to_owned), name: name?.to_owned() };
        self.holders.iter().find_map(|holder| holder.binding_to(&role, self.namespace))
    }

    /// For example `RoleBinding pay/auditors > ClusterRole read-all (aggregated from get-anything) > get *`.
    fn describe(&self, link: &Link) -> String {
        let binding = binding_title(link.held.binding);
        let role = role_title(link.held.role);
        let permission = &link.rule.permission;
        match self.aggregated_from(link) {
            Some(part) => format!("{binding} > {role} (aggregated from {part}) > {permission}"),
            None => format!("{binding} > {role} > {permission}"),
        }
    }

    /// If the link's role is aggregated, the first of its parts that has the link's permission.
    fn aggregated_from(&self, link: &Link) -> Option<&Id> {
        let parts = self.survey.aggregated.get(link.held.role)?;
        parts.iter().find(|&part| {
            let rules = &self.survey.rbac.roles[part];
            rules.iter().any(|(permission, _)| *permission == link.rule.permission)
        })
    }
}

/// The roles that both rights cover. Kubernetes checks `escalate` against the name of the role that is being written.
fn writable_roles<'a>(escalate_links: &[Link<'a>], write_links: &[Link<'a>]) -> Vec<WritableRole<'a>> {
    let escalates = by_name(escalate_links);
    let writes = by_name(write_links);
    let names = if escalates.contains_key(&None) { writes.keys() } else { escalates.keys() };

    let mut roles = Vec::new();
    for &name in names {
        let Some(&escalate) = escalates.get(&name).or(escalates.get(&None)) else { continue };
        let Some(&write) = writes.get(&name).or(writes.get(&None)) else { continue };
        roles.push(WritableRole { name, escalate, write });
    }
    roles
}

/// The first link for each name. A link that holds on every object is under `None`.
fn by_name<'a>(links: &[Link<'a>]) -> BTreeMap<Option<&'a str>, Link<'a>> {
    let mut by_name = BTreeMap::new();
    for &link in links {
        if link.rule.names.is_empty() {
            by_name.entry(None).or_insert(link);
        }
        for name in &link.rule.names {
            by_name.entry(Some(name.as_str())).or_insert(link);
        }
    }
    by_name
}
