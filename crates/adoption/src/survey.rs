//! A cluster's roles and bindings, arranged by who holds them.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use itertools::Itertools;
use keelward_policy::{
    Invalid, Problem,
    load::{Source, parse_manifest},
    rbac::{Id, MANAGED_BY, Rbac, Rules, Subject},
};
use keelward_projector::objects::{Found, Kind, is_resource, to_rbac};
use kube::core::{Selector, SelectorExt};
use serde::Deserialize;

use crate::stock;

pub struct Survey {
    pub(crate) rbac: Rbac,
    /// For each aggregated ClusterRole, the roles that it takes in.
    pub(crate) aggregated: BTreeMap<Id, Vec<Id>>,
    /// The bindings that Keelward wrote.
    pub(crate) projected: BTreeSet<Id>,
    /// The stock roles that the input lacked.
    assumed: BTreeSet<Id>,
}

/// One binding, as one of its subjects holds it.
#[derive(Clone)]
pub(crate) struct Held<'a> {
    pub binding: &'a Id,
    pub role: &'a Id,
    pub rules: &'a Rules,
}

/// `Cluster<kind> name`, or `<kind> namespace/name`.
pub(crate) fn title(kind: &str, id: &Id) -> String {
    format!("{}{kind} {id}", if id.namespace.is_none() { "Cluster" } else { "" })
}

/// Whether it is a part of Kubernetes or of Keelward. The groups that take in everyone, or every admin, are not.
pub fn is_system(subject: &Subject) -> bool {
    match subject {
        Subject::ServiceAccount(namespace, _) => matches!(&**namespace, "kube-system" | "keelward-system"),
        Subject::User(name) | Subject::Group(name) => {
            let is_open = [
                "system:authenticated",
                "system:unauthenticated",
                "system:anonymous",
                "system:serviceaccount",
                "system:masters",
                "kubeadm:cluster-admins",
            ]
            .iter()
            .any(|open| name.starts_with(open));
            !is_open && has_system_prefix(name)
        }
    }
}

pub(crate) fn has_system_prefix(name: &str) -> bool {
    ["system:", "kubeadm:", "eks:", "keelward:"].iter().any(|prefix| name.starts_with(prefix))
}

/// The roles and bindings in what `kubectl get -o yaml` or `-o json` prints, or in manifests. Other kinds are passed over.
pub fn read_export(source: &Source) -> Result<Vec<(Kind, Found)>, Box<Problem>> {
    let mut open: Vec<serde_json::Value> =
        serde_json::from_str(&source.text).map(|one| vec![one]).or_else(|_| parse_manifest(source))?;
    let mut found = Vec::new();
    while let Some(mut value) = open.pop() {
        let named = value["kind"].as_str().unwrap_or_default().to_owned();
        let is_rbac = value["apiVersion"].as_str().map(|version| version.starts_with("rbac.authorization.k8s.io/"));
        match (
            value.get_mut("items").map(serde_json::Value::take).or(value.is_array().then(|| value.take())),
            Kind::ALL.into_iter().find(|kind| kind.name().eq_ignore_ascii_case(&named)),
        ) {
            (Some(serde_json::Value::Array(items)), _) => {
                open.extend(items.into_iter().filter(|item| item.is_object()).map(|mut item| {
                    // The API server's own lists name their items' kind once.
                    item["kind"] = item.get("kind").cloned().unwrap_or(named.trim_end_matches("List").into());
                    item
                }))
            }
            (_, Some(kind)) if is_rbac != Some(false) => {
                let invalid = |error| {
                    Problem::from(Invalid::new(format!(
                        "{}: the {named} {} cannot be read: {error}",
                        source.name, value["metadata"]["name"]
                    )))
                };
                let mut object = Found::deserialize(&value).map_err(invalid)?;
                let namespace = object.metadata.namespace.take().unwrap_or("default".into());
                object.metadata.namespace = matches!(kind, Kind::Role | Kind::RoleBinding).then_some(namespace);
                found.push((kind, object));
            }
            // Passing over it could hide an admin.
            (None, None) if is_rbac == Some(true) => {
                let name = &value["metadata"]["name"];
                let invalid = Invalid::new(format!("{}: {name} has the kind {named:?}, which RBAC lacks", source.name));
                return Err(Problem::from(invalid).into());
            }
            _ => {}
        }
    }
    Ok(found)
}

impl Survey {
    /// From files. A manifest binds Kubernetes' stock roles without holding them, so those that it lacks are added.
    pub fn of_files(mut found: Vec<(Kind, Found)>) -> Self {
        let given: BTreeSet<_> = found.iter().filter(|(kind, _)| kind.is_role()).map(|(_, role)| role.id()).collect();
        let stock = stock::roles().into_iter().filter(|(_, role)| !given.contains(&role.id())).collect_vec();
        let assumed = stock.iter().map(|(_, role)| role.id()).collect();
        found.extend(stock);
        Self { assumed, ..Self::new(&found) }
    }

    /// From all the roles and bindings of a cluster.
    pub fn new(found: &[(Kind, Found)]) -> Self {
        let cluster_roles = || found.iter().filter(|(kind, _)| *kind == Kind::ClusterRole).map(|(_, role)| role);
        let aggregated = cluster_roles().filter_map(|role| {
            let selectors = role
                .aggregation_rule
                .as_ref()?
                .cluster_role_selectors
                .iter()
                .flatten()
                .filter_map(|selector| Selector::try_from(selector.clone()).ok());
            let selectors: Vec<_> = selectors.collect();
            let parts = cluster_roles().filter(|part| {
                part.id() != role.id()
                    && selectors
                        .iter()
                        .any(|selector| selector.matches(&part.metadata.labels.clone().unwrap_or_default()))
            });
            Some((role.id(), parts.map(Found::id).collect()))
        });
        let is_ours = |object: &Found| {
            object
                .metadata
                .labels
                .as_ref()
                .and_then(|labels| labels.get(MANAGED_BY.0))
                .is_some_and(|value| value == MANAGED_BY.1)
        };
        let projected = found
            .iter()
            .filter(|(kind, object)| !kind.is_role() && is_ours(object))
            .map(|(_, binding)| binding.id())
            .collect();
        let mut survey =
            Self { rbac: to_rbac(found), aggregated: aggregated.collect(), projected, assumed: BTreeSet::new() };
        survey.aggregate();
        survey
    }

    /// A cluster has done this already. A manifest has not.
    fn aggregate(&mut self) {
        let roles = &mut self.rbac.roles;
        let mut grew = true;
        while std::mem::take(&mut grew) {
            for (id, parts) in &self.aggregated {
                let whole: BTreeSet<_> = parts
                    .iter()
                    .chain([id])
                    .flat_map(|part| roles[part].iter())
                    .filter(|(permission, _)| is_resource(permission))
                    .cloned()
                    .collect();
                grew |= !whole.is_subset(&roles[id]);
                roles.insert(id.clone(), Arc::new(whole));
            }
        }
    }

    /// A binding to a role that does not exist gives nothing.
    pub(crate) fn holdings(&self) -> BTreeMap<Subject, Vec<Held<'_>>> {
        let mut holdings: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (binding, bound) in &self.rbac.bindings {
            let Some((role, rules)) = self.rbac.roles.get_key_value(&bound.role_id(binding)) else { continue };
            for subject in &bound.subjects {
                holdings.entry(canonical(subject)).or_default().push(Held { binding, role, rules });
            }
        }
        holdings
    }

    /// Says which bound roles were not in the input and are taken to be Kubernetes' own, if any.
    pub fn assumption(&self) -> Option<String> {
        let bound = self.rbac.bindings.iter().map(|(id, bound)| bound.role_id(id));
        let assumed: BTreeSet<_> = bound.filter(|role| self.assumed.contains(role)).collect();
        if assumed.is_empty() {
            return None;
        }
        let (roles, version) = (assumed.iter().join(", "), stock::KUBERNETES_VERSION);
        Some(format!("these roles are not in the input, and are taken as Kubernetes {version} ships them: {roles}"))
    }

    /// The bindings whose role does not exist, and would count the moment someone made it.
    pub fn dangling(&self) -> impl Iterator<Item = String> {
        let bindings =
            self.rbac.bindings.iter().filter(|(id, bound)| !self.rbac.roles.contains_key(&bound.role_id(id)));
        bindings.map(|(id, bound)| {
            format!("{} refers to {}, which is not there", title("RoleBinding", id), title("Role", &bound.role_id(id)))
        })
    }
}

/// A ServiceAccount can also be bound by its user name.
fn canonical(subject: &Subject) -> Subject {
    let account = if let Subject::User(name) = subject {
        name.strip_prefix("system:serviceaccount:").and_then(|rest| rest.split_once(':'))
    } else {
        None
    };
    account.map_or_else(|| subject.clone(), |(namespace, name)| Subject::ServiceAccount(namespace.into(), name.into()))
}
