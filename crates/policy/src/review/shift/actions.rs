//! Grouping the actions that a cohort's bindings treat alike, so that one of each group can answer for the rest.

use itertools::Itertools;

use super::cohort::{Cohort, Side};
use crate::catalogue::{ADMINISTER, ActionId, ActionSet, Class};

/// Actions that are of one class and in just the same rules, so that every decision about them is the same.
pub(super) struct ActionGroup<'a> {
    pub class: Class,
    pub names: Vec<&'a str>,
    /// The first of the actions as the old policy numbers it, or `None` if that policy does not have it.
    pub id_before: Option<ActionId>,
    /// The same action as the new policy numbers it.
    pub id_after: Option<ActionId>,
    /// For each of the cohort's rules, in the old policy and then in the new, whether it has these actions.
    in_rules: Vec<bool>,
}

/// What a shift calls the routes that `closeIndirectRoutes` opens or closes. It is no action of the catalogue.
pub(super) const INDIRECT_ROUTES: &str = "k8s/secrets/reveal (indirectly)";

/// Groups the actions of both policies. One that none of the cohort's rules has cannot shift, and is left out.
pub(super) fn group_actions<'a>(cohort: &Cohort<'a>) -> Vec<ActionGroup<'a>> {
    let old_catalogue = cohort.before.policy.catalogue();
    let new_catalogue = cohort.after.policy.catalogue();
    let old_rules = actions_of_each_rule(&cohort.before);
    let new_rules = actions_of_each_rule(&cohort.after);

    let mut groups: Vec<ActionGroup<'a>> = Vec::new();
    for (_, action) in old_catalogue.iter().chain(new_catalogue.iter()).unique_by(|(_, action)| &action.name) {
        let id_before = old_catalogue.resolve(&action.name, None).ok();
        let id_after = new_catalogue.resolve(&action.name, None).ok();

        let in_old_rules = old_rules.iter().map(|rule| id_before.is_some_and(|id| rule.contains(id)));
        let in_new_rules = new_rules.iter().map(|rule| id_after.is_some_and(|id| rule.contains(id)));
        let in_rules: Vec<bool> = in_old_rules.chain(in_new_rules).collect();
        if !in_rules.contains(&true) {
            continue;
        }

        let name = action.name.as_str();
        // Any deny refuses `k8s/cluster/administer`, so it answers for no other action.
        let is_alike = |group: &ActionGroup| {
            group.class == action.class
                && group.in_rules == in_rules
                && name != ADMINISTER
                && group.names != [ADMINISTER]
        };
        match groups.iter().position(is_alike) {
            Some(index) => groups[index].names.push(name),
            None => groups.push(ActionGroup { class: action.class, names: vec![name], id_before, id_after, in_rules }),
        }
    }
    if cohort.bindings().any(|binding| binding.terms.closes_routes) {
        let [id_before, id_after] =
            [&cohort.before, &cohort.after].map(|side| side.policy.classes.reveal.iter().next());
        let names = vec![INDIRECT_ROUTES];
        groups.push(ActionGroup { class: Class::Namespaced, names, id_before, id_after, in_rules: Vec::new() });
    }
    groups
}

/// The actions of each rule of a side's bindings. A Role counts once for its allows and once for its denies.
fn actions_of_each_rule<'a>(side: &Side<'a>) -> Vec<&'a ActionSet> {
    let all_terms = side.bindings.iter().copied().map(|binding| &binding.terms);

    let mut sets = Vec::new();
    for terms in all_terms.unique_by(|terms| (&terms.role.key, terms.deny)) {
        for rule in &terms.role.rules {
            sets.push(rule.actions(terms.deny));
        }
    }
    if side.bindings.iter().any(|binding| binding.terms.closes_routes) {
        sets.push(&side.policy.classes.closed_outright);
    }
    sets
}
