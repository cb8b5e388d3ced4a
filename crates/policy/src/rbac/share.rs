//! The part of a Role that a subject gets, and the Kubernetes role that stands for that part.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use itertools::Itertools;
use uuid::Uuid;

use super::{
    cluster::Cluster,
    model::{Cell, Rules},
    names::NAME_PREFIX,
};
use crate::{
    Policy,
    catalogue::{ActionSet, Catalogue},
    engine::role::Role,
};

/// What one subject gets of one Role, in one namespace or throughout the cluster.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Share {
    /// The actions that they get on objects of every name.
    pub on_all: ActionSet,
    /// The further actions that they get on single objects, by the object's name. No set here is empty.
    pub on_named: BTreeMap<String, ActionSet>,
}

impl Share {
    pub fn is_empty(&self) -> bool {
        self.on_all.is_empty() && self.on_named.is_empty()
    }

    /// This share, without what a cluster-wide share gives already.
    pub fn beyond(mut self, cluster_wide: &Self) -> Self {
        self.on_all -= &cluster_wide.on_all;
        self.on_named.retain(|name, actions| {
            *actions -= &cluster_wide.on_all;
            if let Some(given) = cluster_wide.on_named.get(name) {
                *actions -= given;
            }
            !actions.is_empty()
        });
        self
    }

    /// The Kubernetes permissions that its actions carry, as far as the cluster's ceiling allows.
    pub fn rules(&self, catalogue: &Catalogue, cluster: &Cluster) -> Rules {
        let mut cells: Vec<Cell> = Vec::new();
        for (permission, action) in catalogue.permissions() {
            if !cluster.is_within_ceiling(permission) {
                continue;
            }
            if self.on_all.contains(action) {
                cells.push((permission.clone(), None));
            }
            for (name, actions) in &self.on_named {
                if actions.contains(action) {
                    cells.push((permission.clone(), Some(name.clone())));
                }
            }
        }
        Arc::new(BTreeSet::from_iter(cells))
    }

    /// The name of the Kubernetes role for this share of `role`:
    ///
    /// ```text
    /// keelward:role:default:developer            all the namespaced actions of a custom Role
    /// keelward:builtin:admin:cluster             a built-in Role, with its cluster-scoped actions
    /// keelward:role:default:developer:<digest>   a part of a Role
    /// ```
    ///
    /// A part of a Role is named for what it lacks, so adding an action to the Role renames nothing.
    pub fn role_name(&self, policy: &Policy, role: &Role) -> String {
        let mut name = if role.is_builtin {
            format!("{NAME_PREFIX}builtin:{}", role.key.name)
        } else {
            let namespace = role.key.namespace.as_deref().unwrap_or_default();
            format!("{NAME_PREFIX}role:{namespace}:{}", role.key.name)
        };

        let classes = &policy.classes;
        let allowed: ActionSet = role.rules.iter().map(|rule| &rule.allows).sum();
        let allowed = &allowed - &classes.unprojected;
        let mut whole = &allowed & &classes.namespaced;
        if self.on_all.intersects(&classes.cluster_scoped) {
            whole |= &(&allowed & &classes.cluster_scoped);
            name.push_str(":cluster");
        }

        let difference = self.difference_from(&whole, policy.catalogue());
        if !difference.is_empty() {
            let (_, digest) = Uuid::new_v5(&Uuid::NAMESPACE_OID, difference.as_bytes()).as_u64_pair();
            name += &format!(":{digest:016x}");
        }
        name
    }

    /// A text that tells this share from every other share of the same Role, and is empty for the whole Role. Names in
    /// clusters are made from its digest, so a change to its format would rename them.
    fn difference_from(&self, whole: &ActionSet, catalogue: &Catalogue) -> String {
        let list = |actions: &ActionSet| catalogue.names(actions).sorted().join(",");

        let mut difference = list(&(whole - &self.on_all));
        for (name, actions) in &self.on_named {
            difference += &format!(" {name:?}={}", list(actions));
        }
        difference
    }
}
