//! What a change does besides moving access: to the written objects, and to each cluster's RBAC.

use std::collections::BTreeMap;

use itertools::{EitherOrBoth, Itertools};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Change;
use crate::{
    Policy,
    object::{Credential, Object},
    rbac::{Cluster, Id},
};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RbacChange {
    pub cluster: String,
    /// `create`, `update` or `delete`.
    pub verb: String,
    pub object: String,
}

impl Object {
    fn masked(&self) -> Self {
        let mut masked = self.clone();
        let values = masked
            .spec
            .credentials_mut()
            .into_iter()
            .filter(|(.., credential)| matches!(credential, Credential::Value(_)));
        values.for_each(|(.., credential)| *credential = Credential::Sealed("hidden".into()));
        masked
    }
}

impl Change {
    /// A unified diff of the object's YAML.
    pub fn diff(&self) -> String {
        let yaml = |object: Option<&Object>| {
            object.and_then(|object| serde_saphyr::to_string(&object.masked().to_json()).ok()).unwrap_or_default()
        };
        let (before, after) = (yaml(self.before.as_deref()), yaml(self.after.as_deref()));
        similar::TextDiff::from_lines(&before, &after).unified_diff().context_radius(2).to_string()
    }
}

fn compare<T: PartialEq>(kind: &str, before: &BTreeMap<Id, T>, after: &BTreeMap<Id, T>) -> Vec<(&'static str, String)> {
    let differing = before.iter().merge_join_by(after, |(a, _), (b, _)| a.cmp(b)).filter_map(|pair| match pair {
        EitherOrBoth::Both(old, new) => (old != new).then_some(("update", new.0)),
        EitherOrBoth::Left((id, _)) => Some(("delete", id)),
        EitherOrBoth::Right((id, _)) => Some(("create", id)),
    });
    differing
        .map(|(verb, id)| (verb, format!("{}{kind} {id}", if id.namespace.is_none() { "Cluster" } else { "" })))
        .collect()
}

impl Policy {
    pub fn rbac_changes_to(&self, next: &Self, cluster: Cluster, now: Timestamp) -> Vec<RbacChange> {
        let (before, after) = (self.project(cluster, now), next.project(cluster, now));
        let changes =
            [compare("Role", &before.roles, &after.roles), compare("RoleBinding", &before.bindings, &after.bindings)];
        changes
            .into_iter()
            .flatten()
            .map(|(verb, object)| RbacChange { cluster: cluster.id.name.into(), verb: verb.into(), object })
            .collect()
    }
}
