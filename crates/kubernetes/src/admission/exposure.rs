//! What else in a cluster leads to a sealed Secret.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use keelward_policy::{
    rbac::{Id, NAME_PREFIX, Namespaces, Subject},
    routes::Seal,
};

use super::sighting::{RoleRights, Sighting, Workload};
use crate::installation::SYSTEM_NAMESPACE;

/// The objects that those under a seal must keep away from. The texts are as the admission policy compares them.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Exposure {
    /// The ServiceAccounts that have a route, as `namespace/name`. Either part may be `*`.
    pub accounts: BTreeSet<String>,
    /// The roles that give a route, as `namespace/name`. A ClusterRole has an empty namespace.
    pub roles: BTreeSet<String>,
    /// The ConfigMaps and Secrets that a workload with a route reads, as `namespace/resource/name`. Each has one
    /// such workload, in words.
    pub inputs: BTreeMap<String, String>,
}

impl Exposure {
    /// Works it out from all of a cluster's workloads, and its RBAC but for Keelward's own.
    pub fn find(seal: &Seal, namespaces: &Namespaces, sightings: &[(&Id, &Sighting)]) -> Self {
        let mut finder = Finder { seal, namespaces, roles: HashMap::new(), found: Self::default() };
        finder.found.accounts.insert(format!("{SYSTEM_NAMESPACE}/*"));
        for (id, sighting) in sightings {
            if let Sighting::Role(rights) = sighting {
                finder.roles.insert(id, rights);
            }
        }
        // The first workload is the one that is named. A Deployment is better than its pods, whose names keep changing.
        let is_owned = |sighting: &Sighting| matches!(sighting, Sighting::Workload(workload) if workload.is_owned);
        let kind_of =
            |sighting: &Sighting| if let Sighting::Workload(workload) = sighting { workload.kind } else { "" };
        let mut sightings = sightings.to_vec();
        sightings.sort_unstable_by_key(|(id, sighting)| (is_owned(sighting), *id, kind_of(sighting)));

        // An account makes its workloads' inputs count, and an input the accounts that can change it.
        loop {
            let before = finder.found.clone();
            for (id, sighting) in &sightings {
                finder.look_at(id, sighting);
            }
            if finder.found == before {
                return before;
            }
        }
    }

    fn has_account(&self, namespace: &str, name: &str) -> bool {
        [format!("{namespace}/{name}"), format!("{namespace}/*"), "*/*".into()]
            .iter()
            .any(|text| self.accounts.contains(text))
    }
}

struct Finder<'a> {
    seal: &'a Seal,
    namespaces: &'a Namespaces,
    roles: HashMap<&'a Id, &'a RoleRights>,
    found: Exposure,
}

impl Finder<'_> {
    fn look_at(&mut self, id: &Id, sighting: &Sighting) {
        let namespace = id.namespace.as_deref();
        let home = namespace.unwrap_or_default();
        match sighting {
            Sighting::Role(rights) if self.gives_route(rights, namespace) => {
                self.found.roles.insert(format!("{home}/{}", id.name));
            }
            Sighting::Binding(bound) => {
                // A projected role changes with the policy, so it is taken to give anything.
                let gives_route = bound.role.name.starts_with(NAME_PREFIX)
                    || self.roles.get(&bound.role_id(id)).is_some_and(|rights| self.gives_route(rights, namespace));
                if gives_route {
                    self.found.accounts.extend(bound.subjects.iter().filter_map(accounts_of));
                }
            }
            Sighting::Workload(workload) if self.has_route(workload, home) => {
                let config_maps = workload.config_maps.iter().map(|name| format!("{home}/configmaps/{name}"));
                let unsealed = workload.secrets.iter().filter(|name| !self.is_sealed(Some(home), Some(name)));
                let inputs: Vec<String> =
                    config_maps.chain(unsealed.map(|name| format!("{home}/secrets/{name}"))).collect();
                for input in inputs {
                    self.found.inputs.entry(input).or_insert_with(|| format!("{} {}", workload.kind, id.name));
                }
            }
            Sighting::Role(_) | Sighting::Workload(_) => {}
        }
    }

    /// Whether a role gives a route, if it is bound in a namespace or, with `None`, anywhere.
    fn gives_route(&self, rights: &RoleRights, namespace: Option<&str>) -> bool {
        rights.has_step
            || rights.secrets_read.iter().any(|name| self.is_sealed(namespace, name.as_deref()))
            || rights.config_maps_written.iter().any(|name| self.is_input(namespace, name.as_deref()))
    }

    fn has_route(&self, workload: &Workload, namespace: &str) -> bool {
        workload.reaches_node
            || self.found.has_account(namespace, &workload.account)
            || workload.secrets.iter().any(|name| self.is_sealed(Some(namespace), Some(name)))
    }

    /// Whether a Secret may be sealed. `None` stands for any namespace, or any name.
    fn is_sealed(&self, namespace: Option<&str>, name: Option<&str>) -> bool {
        let patterns = match namespace {
            Some(namespace) => self.seal.names_in(namespace, self.namespaces.get(namespace)),
            None => self.seal.secrets.iter().map(|secrets| &secrets.name).collect(),
        };
        patterns.iter().any(|pattern| name.is_none_or(|name| pattern.matches(name)))
    }

    /// The same, for whether a ConfigMap is among the inputs.
    fn is_input(&self, namespace: Option<&str>, name: Option<&str>) -> bool {
        let mut config_maps = self.found.inputs.keys().filter_map(|input| input.split_once("/configmaps/"));
        config_maps.any(|(home, found)| namespace.is_none_or(|it| it == home) && name.is_none_or(|it| it == found))
    }
}

/// The ServiceAccounts that a subject stands for, if any.
fn accounts_of(subject: &Subject) -> Option<String> {
    match subject {
        Subject::ServiceAccount(namespace, name) => Some(format!("{namespace}/{name}")),
        Subject::User(user) => Some(user.strip_prefix("system:serviceaccount:")?.replacen(':', "/", 1)),
        Subject::Group(group) if group == "system:serviceaccounts" || group == "system:authenticated" => {
            Some("*/*".into())
        }
        Subject::Group(group) => Some(format!("{}/*", group.strip_prefix("system:serviceaccounts:")?)),
    }
}
