//! A cluster's roles and bindings, arranged by who holds them.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use itertools::Itertools;
use keelward_kubernetes::rbac::{Found, Kind, is_resource, to_rbac};
use keelward_policy::rbac::{Id, MANAGED_BY, Rbac, Rules, Subject};
use kube_core::{Selector, SelectorExt};

use crate::{
    stock,
    subjects::canonical,
    titles::{binding_title, role_title},
};

/// The roles and bindings of one cluster or one set of files, ready to be scanned or imported.
pub struct Survey {
    /// Every role and binding. An aggregated ClusterRole holds the rules of the roles that it takes in.
    pub(crate) rbac: Rbac,
    /// For each aggregated ClusterRole, the roles that it takes in.
    pub(crate) aggregated: BTreeMap<Id, Vec<Id>>,
    /// The bindings that Keelward wrote.
    pub(crate) projected: BTreeSet<Id>,
    /// The stock roles that the input lacked.
    assumed: BTreeSet<Id>,
}

/// A binding that names some subject, together with the role that it gives.
pub(crate) struct HeldBinding<'a> {
    pub binding: &'a Id,
    pub role: &'a Id,
    pub rules: &'a Rules,
}

impl HeldBinding<'_> {
    /// The namespace of a RoleBinding, or `None` for a ClusterRoleBinding.
    pub fn namespace(&self) -> Option<&str> {
        self.binding.namespace.as_deref()
    }
}

impl Survey {
    /// Surveys the objects found in files. A manifest binds Kubernetes' stock roles without holding them, so those
    /// that it lacks are added.
    pub fn of_files(mut found: Vec<(Kind, Found)>) -> Self {
        let given: BTreeSet<Id> = found.iter().filter(|(kind, _)| kind.is_role()).map(|(_, role)| role.id()).collect();

        let mut assumed = BTreeSet::new();
        for (kind, role) in stock::roles() {
            if !given.contains(&role.id()) {
                assumed.insert(role.id());
                found.push((kind, role));
            }
        }
        Self { assumed, ..Self::new(&found) }
    }

    /// Surveys all the roles and bindings of a cluster. Nothing is added to them.
    pub fn new(found: &[(Kind, Found)]) -> Self {
        let aggregated = aggregated_roles(found);
        let mut rbac = to_rbac(found);
        aggregate(&mut rbac, &aggregated);

        let projected = found
            .iter()
            .filter(|(kind, object)| !kind.is_role() && is_managed_by_keelward(object))
            .map(|(_, binding)| binding.id())
            .collect();
        Self { rbac, aggregated, projected, assumed: BTreeSet::new() }
    }

    /// The bindings that name each subject. A binding to a role that does not exist gives nothing, and is left out.
    pub(crate) fn bindings_by_subject(&self) -> BTreeMap<Subject, Vec<HeldBinding<'_>>> {
        let mut by_subject: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (binding, bound) in &self.rbac.bindings {
            let Some((role, rules)) = self.rbac.roles.get_key_value(&bound.role_id(binding)) else { continue };
            for subject in &bound.subjects {
                by_subject.entry(canonical(subject)).or_default().push(HeldBinding { binding, role, rules });
            }
        }
        by_subject
    }

    /// The bindings that every cluster has to those stock roles which the input lacked.
    pub(crate) fn assumed_bindings_by_subject(&self) -> BTreeMap<Subject, Vec<HeldBinding<'_>>> {
        let mut by_subject: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for role in &self.assumed {
            let Some(subject) = stock::holder(role) else { continue };
            let Some(rules) = self.rbac.roles.get(role) else { continue };
            by_subject.entry(subject).or_default().push(HeldBinding { binding: role, role, rules });
        }
        by_subject
    }

    /// A sentence that names the bound roles which were not in the input and are taken to be Kubernetes' own, or
    /// `None` if there are no such roles.
    pub fn assumption(&self) -> Option<String> {
        let bound_roles = self.rbac.bindings.iter().map(|(id, bound)| bound.role_id(id));
        let assumed: BTreeSet<Id> = bound_roles.filter(|role| self.assumed.contains(role)).collect();
        if assumed.is_empty() {
            return None;
        }

        let roles = assumed.iter().join(", ");
        let version = stock::KUBERNETES_VERSION;
        Some(format!("these roles are not in the input, and are taken as Kubernetes {version} ships them: {roles}"))
    }

    /// A sentence for each binding whose role does not exist. It would count the moment that someone made the role.
    pub fn dangling(&self) -> impl Iterator<Item = String> {
        self.rbac.bindings.iter().filter_map(|(id, bound)| {
            let role = bound.role_id(id);
            if self.rbac.roles.contains_key(&role) {
                return None;
            }
            Some(format!("{} refers to {}, which is not there", binding_title(id), role_title(&role)))
        })
    }
}

fn is_managed_by_keelward(object: &Found) -> bool {
    let (label, keelward) = MANAGED_BY;
    let Some(labels) = &object.metadata.labels else { return false };
    labels.get(label).is_some_and(|manager| manager == keelward)
}

/// For each ClusterRole with an aggregation rule, the other ClusterRoles whose labels the rule selects.
fn aggregated_roles(found: &[(Kind, Found)]) -> BTreeMap<Id, Vec<Id>> {
    let cluster_roles: Vec<&Found> =
        found.iter().filter(|(kind, _)| *kind == Kind::ClusterRole).map(|(_, role)| role).collect();

    let mut aggregated = BTreeMap::new();
    for role in &cluster_roles {
        let Some(rule) = &role.aggregation_rule else { continue };
        let written = rule.cluster_role_selectors.iter().flatten();
        let selectors: Vec<Selector> =
            written.filter_map(|selector| Selector::try_from(selector.clone()).ok()).collect();

        let parts = cluster_roles.iter().filter(|part| part.id() != role.id() && is_selected(part, &selectors));
        aggregated.insert(role.id(), parts.map(|part| part.id()).collect_vec());
    }
    aggregated
}

fn is_selected(role: &Found, selectors: &[Selector]) -> bool {
    let no_labels = BTreeMap::new();
    let labels = role.metadata.labels.as_ref().unwrap_or(&no_labels);
    selectors.iter().any(|selector| selector.matches(labels))
}

/// Copies into each aggregated role the rules of its parts. A cluster has done this already, but a manifest has not.
///
/// A part may itself be aggregated, as `view` is within `edit`, so this repeats until no role grows.
fn aggregate(rbac: &mut Rbac, aggregated: &BTreeMap<Id, Vec<Id>>) {
    loop {
        let mut grew = false;
        for (id, parts) in aggregated {
            let whole: BTreeSet<_> = parts
                .iter()
                .chain([id])
                .flat_map(|part| rbac.roles[part].iter())
                .filter(|(permission, _)| is_resource(permission))
                .cloned()
                .collect();
            grew |= !whole.is_subset(&rbac.roles[id]);
            rbac.roles.insert(id.clone(), Arc::new(whole));
        }
        if !grew {
            return;
        }
    }
}
