//! Whether something that was accepted has any effect, so that nobody is told that it has when it has none.

use crate::{
    Binding, ClusterRef, Policy,
    engine::site::{Cover, Extent, Naming, Site},
    object::Key,
    syntax::Labels,
};

impl Policy {
    /// Why an object does nothing, or `None` if it is in force.
    pub fn why_not_in_force(&self, key: &Key) -> Option<String> {
        if let Some(binding) = self.binding_of(key) {
            // A deny stays Ready when all of its rules are left out, and refuses nothing.
            let terms = &binding.terms;
            if terms.role.rules.iter().any(|rule| self.any_applicable(terms, rule)) {
                return None;
            }
        }
        let failing = self.conditions(key).into_iter().find(|condition| !condition.holds());
        failing.map(|condition| condition.message)
    }

    /// Whether an allow or an AccessPolicy gives any action in a cluster or, if one is named, in that namespace of it.
    pub fn gives_anything_in(&self, allow: &Binding, cluster: ClusterRef, namespace: Option<(&str, &Labels)>) -> bool {
        let site = |extent| Site { cluster, extent, name: Naming::Whichever };
        if let Some((name, labels)) = namespace {
            let site = site(Extent::Namespace(name, Some(labels)));
            return self.hierarchy.covering(&site, Cover::All).contains(&allow.place)
                && !allow.terms.actions_at(&site, Cover::All, &self.classes).is_empty();
        }
        let gives = |extent| !allow.terms.possible_actions(&site(extent), &self.classes).is_empty();
        self.hierarchy.reaches(allow.place, cluster) && (gives(Extent::AllNamespaces) || gives(Extent::ClusterScoped))
    }
}
