//! Roles, with their lists of patterns turned into sets of actions.

use std::sync::Arc;

use foldhash::HashMap;

use super::site::Scope;
use crate::{
    Invalid, Problem,
    catalogue::{ActionSet, Catalogue, Class},
    object::{Key, Kind, RoleSpec, RuleSpec, ScopeRef},
};

#[derive(Debug)]
pub(crate) struct Role {
    pub key: Key,
    pub rules: Vec<Rule>,
    pub is_builtin: bool,
    /// The built-in `admin`: the one Role whose playbook actions take any target or none.
    pub is_admin: bool,
    /// A Scope that a rule names and that does not exist. No binding of the Role is Ready until it does.
    pub missing_scope: Option<Key>,
}

#[derive(Debug)]
pub(crate) struct Rule {
    pub name: String,
    allows: ActionSet,
    denies: ActionSet,
    /// Secret changes that an allow loses for want of `reveal`.
    pub withheld: ActionSet,
    pub resource: Option<Arc<Scope>>,
    pub target: Option<Arc<Scope>>,
}

impl Rule {
    pub fn actions(&self, deny: bool) -> &ActionSet {
        if deny { &self.denies } else { &self.allows }
    }
}

pub(super) type Scopes = HashMap<Key, Arc<Scope>>;

/// Finds the Scope that `from` means, or names the one that is missing.
pub(super) fn find_scope(scopes: &Scopes, from: &Key, wanted: &Option<ScopeRef>) -> Result<Option<Arc<Scope>>, Key> {
    let key = wanted.as_ref().map(|wanted| from.resolve(Kind::Scope, &wanted.scope_ref));
    key.map(|key| scopes.get(&key).cloned().ok_or(key)).transpose()
}

pub(super) struct RoleCompiler<'a> {
    catalogue: &'a Catalogue,
    scopes: &'a Scopes,
    data: ActionSet,
    reveal: ActionSet,
    secret_changes: ActionSet,
    matches: HashMap<String, Result<ActionSet, Invalid>>,
    pub errors: Vec<Problem>,
}

impl<'a> RoleCompiler<'a> {
    pub fn new(catalogue: &'a Catalogue, scopes: &'a Scopes) -> Self {
        Self {
            catalogue,
            scopes,
            data: catalogue.select(|action| action.class == Class::Data),
            reveal: catalogue.select(|action| action.name == "k8s/secrets/reveal"),
            secret_changes: catalogue
                .select(|action| matches!(&*action.name, "k8s/secrets/write" | "k8s/secrets/delete")),
            matches: HashMap::default(),
            errors: Vec::new(),
        }
    }

    pub fn compile(&mut self, key: &Key, spec: &RoleSpec) -> Role {
        let mut missing_scope = None;
        let mut rules = Vec::new();
        for (index, rule) in spec.rules.iter().enumerate() {
            let mut scope =
                |wanted| find_scope(self.scopes, key, wanted).map_err(|key| missing_scope = Some(key)).ok().flatten();
            let (resource, target) = (scope(&rule.resource), scope(&rule.target));
            rules.push(Rule { resource, target, ..self.actions(key, index, rule) });
        }
        let is_builtin = key.is_builtin();
        Role { key: key.clone(), rules, is_builtin, is_admin: is_builtin && &*key.name == "admin", missing_scope }
    }

    fn actions(&mut self, role: &Key, index: usize, rule: &RuleSpec) -> Rule {
        let mut list = |field: &str, entries: &[String]| -> ActionSet {
            let sets = entries.iter().enumerate().map(|(position, entry)| {
                self.entry(field, entry).unwrap_or_else(|invalid| {
                    self.errors.push(invalid.at(format!("spec.rules[{index}].{field}[{position}]")).of(role));
                    ActionSet::default()
                })
            });
            sets.sum()
        };
        let mut wanted = list("actions", &rule.actions);
        wanted |= &list("action", rule.action.as_slice());
        let control = &wanted - &list("notActions", &rule.not_actions);
        let not_data = list("notDataActions", &rule.not_data_actions);
        let data = &(&list("dataActions", &rule.data_actions) - &not_data) & &self.data;

        // A wildcard in `actions` reaches data actions only when it denies.
        let mut allows = &control - &self.data;
        let mut denies = &control - &(&not_data & &self.data);
        allows |= &data;
        denies |= &data;

        // Writing or deleting a Secret can return its value.
        let withheld =
            if allows.intersects(&self.reveal) { ActionSet::default() } else { &allows & &self.secret_changes };
        allows -= &withheld;
        if denies.intersects(&self.reveal) {
            denies |= &self.secret_changes;
        }
        Rule { name: rule.name.clone(), allows, denies, withheld, resource: None, target: None }
    }

    fn entry(&mut self, field: &str, entry: &str) -> Result<ActionSet, Invalid> {
        if !self.matches.contains_key(entry) {
            self.matches.insert(entry.into(), self.catalogue.matching(entry));
        }
        let found = self.matches[entry].clone()?;
        let (sort, right_list) = match (field, found.intersects(&self.data)) {
            _ if entry.contains('*') => return Ok(found),
            ("action" | "actions", true) => ("data", "dataActions"),
            ("notActions", true) => ("data", "notDataActions"),
            ("dataActions", false) => ("control", "actions"),
            ("notDataActions", false) => ("control", "notActions"),
            _ => return Ok(found),
        };
        Err(Invalid::new(format!("{entry:?} is a {sort} action")).hint(format!("move it to `{right_list}`")))
    }
}
