//! People, locks and grants, as a layer over the compiled objects.
//!
//! These change all day, and the objects seldom do. An amended policy shares everything that the objects compiled to,
//! so a sign-in or a lock costs the same whether there are ten bindings or ten thousand.

use std::{
    collections::BTreeSet,
    sync::{Arc, OnceLock},
};

use smallvec::smallvec;

use super::{
    binding::{Binding, Origin},
    directory::Directory,
    policy::Policy,
    terms::Terms,
};
use crate::{Amendment, Grant, syntax::Principal};

impl Policy {
    /// The policy with the same objects and other facts. It answers just as if [`Policy::compile`] had been given them.
    pub fn amended(&self, amendment: Amendment) -> Self {
        let mut directory = self.directory.clone();
        for (principal, standing) in &amendment.people {
            directory.set_standing(principal, standing);
        }
        let holders: BTreeSet<&Principal> = amendment.grants.iter().map(|grant| &grant.holder).collect();
        directory.set_holders(&holders);

        let grants: Vec<Binding> =
            amendment.grants.into_iter().filter_map(|grant| self.grant_binding(grant, &directory)).collect();
        let terms: Vec<Arc<Terms>> = grants.iter().map(|grant| grant.terms.clone()).collect();

        Self {
            objects: self.objects.clone(),
            catalogue: self.catalogue.clone(),
            classes: self.classes.clone(),
            roles: self.roles.clone(),
            hierarchy: self.hierarchy.clone(),
            unresolved: self.unresolved.clone(),
            recording_rules: self.recording_rules.clone(),
            errors: self.errors.clone(),
            index: self.index.with_grants(&grants, self.terms.written().len() as u32),
            bindings: self.bindings.with_granted(grants),
            terms: self.terms.with_granted(terms),
            directory,
            departures: amendment.departures,
            rosters: OnceLock::new(),
        }
    }

    /// A grant counts only while its AccessPolicy is Ready and its holder is still eligible.
    fn grant_binding(&self, grant: Grant, directory: &Directory) -> Option<Binding> {
        let offer = self.binding_of(&grant.policy)?;
        if !offer.is_offer() || !directory.actor(&grant.holder).is_any(&offer.subjects) {
            return None;
        }

        let terms = Terms { expires: Some(grant.until), narrowing: grant.narrowing.clone(), ..(*offer.terms).clone() };
        Some(Binding {
            object: offer.object.clone(),
            place: offer.place,
            subjects: smallvec![directory.find(grant.holder.as_str())?],
            terms: Arc::new(terms),
            origin: Origin::Grant(Box::new(grant)),
        })
    }
}
