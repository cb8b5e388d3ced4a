//! Principals and actions that the policy cannot tell apart, so that a check against a cluster can take one of each.

use foldhash::HashSet;
use itertools::Itertools;
use jiff::Timestamp;

use super::names::can_sign_in_directly;
use crate::{
    Binding, Policy,
    catalogue::{ActionId, ActionSet},
    syntax::Principal,
};

/// Takes the place of the `*` in a wildcard, to make the ID of someone whom only that wildcard selects.
const STRANGER: &str = "stranger@keelward.invalid";

/// Principals for whom this is equal get the same decisions.
#[derive(PartialEq, Eq, Hash)]
struct PrincipalClass {
    locked: bool,
    /// The bindings that are in force for them. The addresses are only compared.
    bindings: Vec<*const Binding>,
}

/// Actions for which this is equal are given and refused together.
#[derive(PartialEq, Eq, Hash)]
struct ActionClass {
    is_namespaced: bool,
    is_closed_outright: bool,
    is_recorded: bool,
    /// For each rule of each bound Role, whether it has the action.
    in_rules: Vec<bool>,
}

impl Policy {
    /// Everyone known who could sign in to a cluster, and a made-up stranger for each implicit team. They are sorted.
    pub fn direct_principals(&self) -> Vec<Principal> {
        // A cluster can bind `*` even if the policy never mentions it.
        let names = self.everyone().map(|(name, _)| name).chain(["*"]);
        let principals = names.filter_map(|name| name.replace('*', STRANGER).parse::<Principal>().ok());
        principals.filter(can_sign_in_directly).sorted().dedup().collect()
    }

    /// The first of each set of principals who have the same bindings in force, and are alike in being locked or not.
    pub fn distinct_principals<'a>(&self, among: &'a [Principal], now: Timestamp) -> Vec<&'a Principal> {
        among.iter().unique_by(|principal| self.principal_class(principal, now)).collect()
    }

    fn principal_class(&self, principal: &Principal, now: Timestamp) -> PrincipalClass {
        let actor = self.directory.actor(principal);
        let in_force =
            self.bindings_naming(&actor).filter(|binding| !binding.is_offer() && binding.terms.binds(&actor, now));
        let bindings = in_force.map(std::ptr::from_ref).collect();
        PrincipalClass { locked: actor.locked, bindings }
    }

    /// The first of each set of actions that are in just the same rules of the bound Roles, and are alike in being
    /// namespaced or not. Actions that carry no Kubernetes permission are left out.
    pub fn distinct_actions(&self) -> Vec<ActionId> {
        let rules = self.actions_of_bound_rules();

        let mut seen: HashSet<ActionClass> = HashSet::default();
        let mut distinct = Vec::new();
        for (id, action) in self.catalogue().iter() {
            if action.carries.is_empty() {
                continue;
            }
            let class = ActionClass {
                is_namespaced: action.class.is_namespaced(),
                is_closed_outright: self.classes.closed_outright.contains(id),
                is_recorded: self.classes.shells.contains(id) && self.has_recording_rules(),
                in_rules: rules.iter().map(|actions| actions.contains(id)).collect(),
            };
            if seen.insert(class) {
                distinct.push(id);
            }
        }
        distinct
    }

    /// The actions of each rule of each bound Role. A Role that is both allowed and denied counts in both readings.
    fn actions_of_bound_rules(&self) -> Vec<&ActionSet> {
        let all_terms = self.bindings.iter().map(|binding| &binding.terms);
        let distinct_terms = all_terms.unique_by(|terms| (&terms.role.key, terms.deny));
        distinct_terms.flat_map(|terms| terms.role.rules.iter().map(|rule| rule.actions(terms.deny))).collect()
    }
}
