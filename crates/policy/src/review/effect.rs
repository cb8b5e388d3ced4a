//! Whether something that was accepted has any effect, so that nobody is told that it has when it has none.

use jiff::Timestamp;

use crate::{
    Binding, ClusterRef, Policy,
    engine::site::{Cover, Extent, Naming, Site},
    object::{Key, Kind, Spec},
    syntax::Labels,
};

impl Policy {
    /// Why an object does nothing, or `None` if it is in force.
    pub fn why_not_in_force(&self, key: &Key) -> Option<String> {
        // What a Template makes is asked about by itself.
        if key.kind == Kind::Template {
            return None;
        }
        // A binding with one rule that applies is in force, whatever else is left out. `Ready` alone would not tell:
        // a deny stays Ready when all of its rules are left out, and refuses nothing.
        if let Some(binding) = self.binding_of(key) {
            let terms = &binding.terms;
            if terms.role.rules.iter().any(|rule| self.any_applicable(terms, rule)) {
                return None;
            }
        }

        let failing = self.conditions(key).into_iter().find(|condition| !condition.holds())?;
        Some(failing.message)
    }

    /// Like [`Self::why_not_in_force`], for an object that has just been written and may have expired already.
    pub fn why_never_in_force(&self, key: &Key, now: Timestamp) -> Option<String> {
        match self.binding_of(key).and_then(Binding::expires) {
            Some(end) if end <= now => Some(format!("it expired at {end}")),
            _ => self.why_not_in_force(key),
        }
    }

    /// The Action objects that carry one of these Kubernetes rules.
    ///
    /// A rule is written as [`Permission`] displays it, for example `get certificates in cert-manager.io`.
    ///
    /// [`Permission`]: crate::catalogue::Permission
    pub fn actions_carrying(&self, rules: &[String]) -> Vec<&Key> {
        if rules.is_empty() {
            return Vec::new();
        }

        let mut carrying = Vec::new();
        for object in self.objects().values() {
            let Spec::Action(spec) = &object.spec else { continue };
            let mut carried = self.catalogue().defined_by(spec).into_iter().flat_map(|action| &action.carries);
            if carried.any(|permission| rules.contains(&permission.to_string())) {
                carrying.push(&object.key);
            }
        }
        carrying
    }

    /// Whether the AccessPolicy with this key gives any action in a cluster.
    pub fn offers_anything_in(&self, offer: &Key, cluster: ClusterRef) -> bool {
        self.binding_of(offer).is_some_and(|offer| self.gives_anything_in(offer, cluster, None))
    }

    /// Whether an allow or an AccessPolicy gives any action in a cluster or, if one is named, in that namespace of it.
    ///
    /// `namespace` is the namespace's name and labels. Denies are not counted.
    pub fn gives_anything_in(&self, allow: &Binding, cluster: ClusterRef, namespace: Option<(&str, &Labels)>) -> bool {
        if let Some((name, labels)) = namespace {
            let site = Site { cluster, extent: Extent::Namespace(name, Some(labels)), name: Naming::Whichever };
            return self.hierarchy.covering(&site, Cover::All).contains(&allow.place)
                && !allow.terms.actions_at(&site, Cover::All, &self.classes).is_empty();
        }

        if !self.hierarchy.reaches(allow.place, cluster) {
            return false;
        }
        [Extent::AllNamespaces, Extent::ClusterScoped].into_iter().any(|extent| {
            let site = Site { cluster, extent, name: Naming::Whichever };
            !allow.terms.possible_actions(&site, &self.classes).is_empty()
        })
    }
}
