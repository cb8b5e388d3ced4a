//! Whether something that was accepted has any effect, so that nobody is told that it has when it has none.

use jiff::Timestamp;

use crate::{
    Binding, ClusterRef, Policy,
    engine::site::{Cover, Extent, Naming, Site},
    object::{Key, Spec},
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

    /// The same for an object that has just been written, which may also have expired already.
    pub fn why_never_in_force(&self, key: &Key, now: Timestamp) -> Option<String> {
        match self.binding_of(key).and_then(Binding::expires) {
            Some(end) if end <= now => Some(format!("it expired at {end}")),
            _ => self.why_not_in_force(key),
        }
    }

    /// The Action objects that carry one of these rules, written as [`Permission`] displays them.
    ///
    /// [`Permission`]: crate::catalogue::Permission
    pub fn actions_carrying(&self, rules: &[String]) -> Vec<&Key> {
        if rules.is_empty() {
            return Vec::new();
        }
        let is_carried = |name: &str| {
            let Ok(action) = self.catalogue().resolve(name, None) else { return false };
            self.catalogue()[action].carries.iter().any(|permission| rules.contains(&permission.to_string()))
        };
        let carrying = self.objects().values().filter(|object| match &object.spec {
            Spec::Action(spec) => is_carried(&spec.action),
            _ => false,
        });
        carrying.map(|object| &object.key).collect()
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
