//! What the projection needs to know about a cluster.

use std::collections::{BTreeMap, BTreeSet};

use crate::{ClusterRef, catalogue::Permission, syntax::Labels};

/// The labels of each namespace, by its name.
pub type Namespaces = BTreeMap<String, Labels>;

/// A cluster for which RBAC is to be worked out.
#[derive(Debug, Clone, Copy)]
pub struct Cluster<'a> {
    /// Its name and labels, by which resource groups and Scopes select it.
    pub id: ClusterRef<'a>,
    /// The namespaces that it has.
    pub namespaces: &'a Namespaces,
    /// What the API server puts before a principal's ID to make its user name, such as `oidc:`.
    pub user_prefix: &'a str,
    /// What the projector may grant there. Any other permission is left out of the projection. `None` is no limit.
    pub ceiling: Option<&'a BTreeSet<Permission>>,
}

impl Cluster<'_> {
    pub(super) fn is_within_ceiling(&self, permission: &Permission) -> bool {
        self.ceiling.is_none_or(|ceiling| ceiling.contains(permission))
    }
}
