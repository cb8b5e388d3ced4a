//! From objects and facts to a [`Policy`].
//!
//! Each step uses what the earlier ones made: first the catalogue of actions, then the Scopes and the Roles, then the
//! bindings, and the index over those. The facts are laid over the result, as any later change to them is.

mod bindings;
mod builtin;
mod roles;
mod scopes;

use std::sync::{Arc, OnceLock};

use self::{
    bindings::compile_bindings,
    roles::compile_roles,
    scopes::{any_selects_namespaces_by_label, compile_scopes},
};
use super::{
    classes::Classes, directory::WrittenDirectory, hierarchy::Hierarchy, index::Index, layered::Layered,
    policy::Policy, recording_rule::compile_recording_rules,
};
use crate::{
    Binding, Facts, Invalid, Problem,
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
        for object in builtin::objects(&objects, &catalogue) {
            objects.insert(object.key.clone(), Arc::new(object));
        }

        let scopes = compile_scopes(&objects);
        let roles = compile_roles(&objects, &catalogue, &scopes, &mut errors);
        errors.extend(playbook_cycles(&objects));
        errors.extend(rival_providers(&objects));

        let mut hierarchy = Hierarchy::new(&objects);
        hierarchy.reads_labels |= any_selects_namespaces_by_label(&scopes);

        let recording_rules = compile_recording_rules(&objects, &hierarchy, &mut errors);

        let mut directory = start_directory(&objects);
        let compiled = compile_bindings(&objects, &roles, &scopes, &hierarchy, &mut directory);
        let directory = directory.finish();

        let classes = Classes::new(&catalogue);
        errors.extend(compiled.bindings.iter().filter_map(|binding| check_closes_something(binding, &classes)));

        let without_facts = Self {
            index: Index::new(&compiled.bindings, &compiled.terms_of, hierarchy.len(), directory.len()),
            classes: Arc::new(classes),
            objects: Arc::new(objects),
            catalogue: Arc::new(catalogue),
            roles: Arc::new(roles),
            hierarchy: Arc::new(hierarchy),
            directory,
            bindings: Layered::new(compiled.bindings),
            terms: Layered::new(compiled.terms),
            unresolved: Arc::new(compiled.unresolved),
            recording_rules: recording_rules.into(),
            errors: errors.into(),
            departures: Vec::new(),
            rosters: OnceLock::new(),
        };
        without_facts.amended(facts.into())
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

/// A field that did nothing would pass for a protection.
fn check_closes_something(deny: &Binding, classes: &Classes) -> Option<Problem> {
    if !deny.terms.closes_routes || deny.terms.role.rules.iter().any(|rule| rule.denies.intersects(&classes.reveal)) {
        return None;
    }
    let message = format!("`closeIndirectRoutes` is for a deny of k8s/secrets/reveal, which {} lacks", deny.role());
    let hint = "the indirect routes to other actions, such as k8s/pods/exec, are out of its scope: whoever can create \
                a pod can run any command in it";
    Some(Invalid::new(message).hint(hint).at("spec.closeIndirectRoutes").of(deny.key()))
}

/// A directory of the teams, their members and the services. Compiling the bindings completes it.
fn start_directory(objects: &Objects) -> WrittenDirectory {
    let mut directory = WrittenDirectory::default();

    for (key, object) in objects {
        match &object.spec {
            Spec::Team(spec) => {
                let team = directory.intern(&format!("team:{}", key.name));
                for member in &spec.members {
                    directory.add_member(team, member);
                }
            }
            Spec::ServicePrincipal(_) => {
                directory.intern(&format!("service:{}", key.name));
            }
            _ => {}
        }
    }
    directory
}
