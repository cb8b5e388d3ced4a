//! The options and the state of an import. Its steps are in `subjects`, `roles` and `bindings`.

use std::collections::{BTreeMap, BTreeSet};

use keelward_policy::{Policy, rbac::Id, syntax::Name};

use super::{draft::Draft, text::valid_name};

/// What an import must be told besides the RBAC itself.
pub struct ImportOptions {
    /// What the cluster is, or will be, called in Keelward. Nothing is granted in any other.
    pub cluster: Name,
    /// What the cluster's authenticator puts before user names, such as `oidc:`. A user without it is left out.
    pub user_prefix: String,
    /// What the cluster's authenticator puts before group names. It is taken off to name the group's Team.
    pub group_prefix: String,
    /// Whether a role that holds part of an action is given all of it. A right to read never becomes a right to write.
    pub round_up: bool,
}

/// An import in progress.
pub(super) struct Importer<'a> {
    pub options: &'a ImportOptions,
    /// A policy with no objects of its own, which supplies the catalogue and the built-in Roles.
    pub empty_policy: &'a Policy,
    pub draft: Draft,
    /// The roles imported so far. Many bindings share a role, which is imported once.
    pub roles: BTreeMap<Id, ImportedRole>,
}

/// What became of an RBAC role.
#[derive(Clone)]
pub(super) struct ImportedRole {
    /// The name of its Role in the draft, or `None` if it holds no namespaced action.
    pub name: Option<String>,
    /// The cluster-scoped actions that it holds, as a note would list them. Only a built-in Role can give these.
    pub cluster_scoped: BTreeSet<String>,
}

impl<'a> Importer<'a> {
    /// Begins with an empty draft.
    pub fn new(options: &'a ImportOptions, empty_policy: &'a Policy) -> Self {
        Self { options, empty_policy, draft: Draft::default(), roles: BTreeMap::new() }
    }

    /// A name under the cluster's, such as `prod.billing`, so that the drafts of two clusters can be applied together.
    ///
    /// Where there is no namespace, callers put a word that begins with `_`, as no namespace does.
    pub fn name_in_cluster(&self, rest: &str) -> String {
        valid_name(&format!("{}.{rest}", self.options.cluster))
    }

    /// The draft's name for a role or a binding: `prod.billing.deployer`, or `prod._.view` for a cluster-wide one.
    pub fn name_for(&self, id: &Id) -> String {
        let namespace = id.namespace.as_deref().unwrap_or("_");
        self.name_in_cluster(&format!("{namespace}.{}", id.name))
    }
}
