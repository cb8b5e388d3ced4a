//! Finding the bindings that concern an actor.

use jiff::Timestamp;

use super::{
    binding::Binding,
    directory::{Actor, SubjectId},
    hierarchy::PlaceId,
    index::Effect,
    policy::Policy,
    terms::Terms,
    verdict::Match,
    view::View,
};
use crate::{catalogue::ActionId, object::Key, syntax::Principal};

impl Policy {
    /// The binding that matched. `found` must come from this same policy: one from another may name the wrong binding,
    /// or panic.
    pub fn binding(&self, found: Match) -> &Binding {
        &self.bindings[found.binding as usize]
    }

    /// The binding that a RoleBinding or AccessPolicy compiled to, if its references resolve.
    pub(crate) fn binding_of(&self, key: &Key) -> Option<&Binding> {
        let written = self.bindings.written();
        let position = written.binary_search_by(|binding| binding.key().cmp(key)).ok()?;
        Some(&written[position])
    }

    /// The AccessPolicies for which the principal is eligible.
    pub fn offers_to(&self, principal: &Principal) -> Vec<&Binding> {
        let actor = self.directory.actor(principal);
        self.bindings_naming(&actor).filter(|binding| binding.is_offer()).collect()
    }

    /// Visits each binding of one effect that is in force for the actor and has the action on the view's resource.
    /// A binding is visited once for each of the actor's subjects that it names.
    pub(super) fn each_match(
        &self,
        view: &View,
        effect: Effect,
        actor: &Actor,
        action: ActionId,
        now: Timestamp,
        mut visit: impl FnMut(Match),
    ) {
        self.index.each_entry(&view.places, effect, actor, |entry| {
            let terms = &self.terms[entry.terms as usize];
            if let Some(rule) = view.first_matching_rule(terms, action)
                && terms.binds(actor, now)
            {
                visit(Match { binding: entry.binding, rule: rule as u32, subject: entry.subject });
            }
        });
    }

    /// Visits the terms of each binding of one effect that is at one of the places and in force for the actor.
    pub(super) fn each_binding(
        &self,
        places: &[PlaceId],
        effect: Effect,
        actor: &Actor,
        now: Timestamp,
        mut visit: impl FnMut(&Terms),
    ) {
        self.index.each_entry(places, effect, actor, |entry| {
            let terms = &self.terms[entry.terms as usize];
            if terms.binds(actor, now) {
                visit(terms);
            }
        });
    }

    /// Every binding and offer that names the actor, once each, whether it is in force or not.
    pub(crate) fn bindings_naming(&self, actor: &Actor) -> impl Iterator<Item = &Binding> {
        let mut positions: Vec<u32> = actor.subjects.iter().flat_map(|subject| self.index.naming(*subject)).collect();
        positions.sort_unstable();
        positions.dedup();
        positions.into_iter().map(|position| &self.bindings[position as usize])
    }

    /// Whether a grant or an allowing RoleBinding names the subject, even one that has expired.
    pub(crate) fn is_named_by_an_allow(&self, subject: SubjectId) -> bool {
        self.index.naming(subject).any(|position| self.bindings[position as usize].is_allow())
    }
}
