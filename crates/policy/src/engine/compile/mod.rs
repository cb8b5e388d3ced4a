//! From objects and facts to a [`Policy`].
//!
//! Each step uses what the earlier ones made: first the catalogue of actions, then the Scopes and the Roles, then the
//! bindings, and last the index over those.

mod bindings;
mod builtin;
mod roles;
mod scopes;

use std::sync::Arc;

use self::{
    bindings::compile_bindings,
    roles::compile_roles,
    scopes::{any_selects_namespaces_by_label, compile_scopes},
};
use super::{classes::Classes, directory::Directory, hierarchy::Hierarchy, index::Index, policy::Policy};
use crate::{
    Facts, Problem,
    catalogue::Catalogue,
    object::{Objects, Spec, playbook_cycles, rival_providers},
};

impl Policy {
    /// Compiles the objects, together with the built-in ones, and the facts of the moment.
    ///
    /// This never fails. What does not resolve has no effect, and [`Policy::errors`] and [`crate::review`] say so.
    pub fn compile(mut objects: Objects, facts: Facts) -> Self {
        let mut errors = Vec::new();

        let catalogue = compile_catalogue(&objects, &mut errors);
        for object in builtin::objects(&catalogue) {
            objects.insert(object.key.clone(), Arc::new(object));
        }

        let scopes = compile_scopes(&objects);
        let roles = compile_roles(&objects, &catalogue, &scopes, &mut errors);
        errors.extend(playbook_cycles(&objects));
        errors.extend(rival_providers(&objects));

        let mut hierarchy = Hierarchy::new(&objects);
        hierarchy.reads_labels |= any_selects_namespaces_by_label(&scopes);

        let mut directory = start_directory(&objects, &facts);
        let compiled = compile_bindings(&objects, &facts.grants, &roles, &scopes, &hierarchy, &mut directory);

        let index = Index::new(&compiled.bindings, &compiled.terms_of, hierarchy.len(), directory.len());
        let classes = Classes::new(&catalogue);
        Self {
            objects,
            facts,
            catalogue,
            classes,
            roles,
            hierarchy,
            directory,
            bindings: compiled.bindings,
            terms: compiled.terms,
            index,
            unresolved: compiled.unresolved,
            errors,
        }
    }
}

/// The built-in actions, and those of the Action objects.
fn compile_catalogue(objects: &Objects, errors: &mut Vec<Problem>) -> Catalogue {
    let custom_actions = objects.iter().filter_map(|(key, object)| match &object.spec {
        Spec::Action(spec) => Some((key, &**spec)),
        _ => None,
    });
    Catalogue::new(custom_actions, errors)
}

/// A directory of the teams, their members, the services and the locks. Compiling the bindings completes it.
fn start_directory(objects: &Objects, facts: &Facts) -> Directory {
    let mut directory = Directory::default();

    for (key, object) in objects {
        match &object.spec {
            Spec::Team(spec) => {
                let team = directory.intern(&format!("team:{}", key.name));
                for member in &spec.members {
                    directory.actor_mut(member).subjects.push(team);
                }
            }
            Spec::ServicePrincipal(_) => {
                directory.intern(&format!("service:{}", key.name));
            }
            _ => {}
        }
    }

    // Everyone who has signed in gets an actor, even if they are in no team.
    for (person, teams) in &facts.people {
        let teams: Vec<_> = teams.iter().map(|team| directory.intern(&format!("team:{team}"))).collect();
        directory.actor_mut(person).subjects.extend(teams);
    }

    for principal in &facts.locked {
        directory.actor_mut(principal).locked = true;
    }
    directory
}
