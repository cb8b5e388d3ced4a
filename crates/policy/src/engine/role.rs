//! Compiled Roles, whose lists of patterns have become sets of actions.

use std::sync::Arc;

use super::site::Scope;
use crate::{catalogue::ActionSet, object::Key};

#[derive(Debug)]
pub(crate) struct Role {
    pub key: Key,
    /// In the order in which they are written.
    pub rules: Vec<Rule>,
    pub is_builtin: bool,
    /// The built-in `admin`: the one Role whose playbook actions take any target or none.
    pub is_admin: bool,
    /// A Scope that a rule names and that does not exist. No binding of the Role is Ready until it does.
    pub missing_scope: Option<Key>,
}

/// One rule of a Role. It has two sets of actions, because the same text is read narrowly when a binding allows the
/// Role and widely when a binding denies it.
#[derive(Debug)]
pub(crate) struct Rule {
    pub name: String,
    /// What the rule gives in an allowing binding.
    pub allows: ActionSet,
    /// What the rule refuses in a denying binding.
    pub denies: ActionSet,
    /// Changes to Secrets that the rule lists, but that are not in `allows` because it lacks `k8s/secrets/reveal`.
    pub withheld: ActionSet,
    /// Whether, in an allow, it can reach more than one unprotected namespace at a time. A built-in Role's rule can.
    pub is_cluster_wide: bool,
    /// The Scope that the resource must be in.
    pub resource: Option<Arc<Scope>>,
    /// The Scope that a playbook's target must be in.
    pub target: Option<Arc<Scope>>,
}

impl Rule {
    /// The rule's actions in a binding that denies, or in one that does not.
    pub fn actions(&self, deny: bool) -> &ActionSet {
        if deny { &self.denies } else { &self.allows }
    }
}
