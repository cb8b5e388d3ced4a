//! Principals and actions that the policy cannot tell apart, so that a check against a cluster can take one of each.

use itertools::Itertools;
use jiff::Timestamp;

use crate::{
    Policy,
    catalogue::ActionId,
    syntax::{Principal, PrincipalKind},
};

impl Policy {
    /// Everyone known who could sign in to a cluster, and a stranger for each implicit team.
    pub fn direct_principals(&self) -> Vec<Principal> {
        let everyone = self.everyone().map(|(name, _)| name).chain(["*"]);
        let principals =
            everyone.filter_map(|name| name.replace('*', "stranger@keelward.invalid").parse::<Principal>().ok());
        principals.filter(|who| !matches!(who.kind(), PrincipalKind::Automation { .. })).sorted().dedup().collect()
    }

    /// One for each set of bindings in force.
    pub fn distinct_principals<'a>(&self, among: &'a [Principal], now: Timestamp) -> Vec<&'a Principal> {
        let class = |who: &&Principal| {
            let actor = self.directory.actor(who);
            let in_force =
                self.bindings_naming(&actor).filter(|binding| !binding.is_offer() && binding.terms.binds(&actor, now));
            (actor.locked, in_force.map(|binding| std::ptr::from_ref(binding).addr()).collect_vec())
        };
        among.iter().unique_by(class).collect()
    }

    /// One action that RBAC carries for each set of bound rules that has it.
    pub fn distinct_actions(&self) -> Vec<ActionId> {
        let terms = self.bindings.iter().map(|binding| &binding.terms).unique_by(|terms| (&terms.role.key, terms.deny));
        let sets = terms.flat_map(|terms| terms.role.rules.iter().map(|rule| rule.actions(terms.deny))).collect_vec();
        let carried = self.catalogue().iter().filter(|(_, action)| !action.carries.is_empty());
        let class = |(id, action): &(ActionId, &crate::catalogue::Action)| {
            (action.class.is_namespaced(), sets.iter().map(|set| set.contains(*id)).collect_vec())
        };
        carried.unique_by(class).map(|(id, _)| id).collect()
    }
}
