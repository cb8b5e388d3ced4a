//! A draft policy from a cluster's RBAC.
//!
//! Keelward grants whole actions, and an RBAC role may hold part of one. Such a part is left out and reported,
//! unless the operator asks to round up. Even then, a part that only reads never becomes a right to write.
//!
//! The import goes binding by binding, so a role that no person or group is bound to is not in the draft.

mod actions;
mod bindings;
mod coverage;
mod draft;
mod importer;
mod roles;
mod subjects;
mod text;

use keelward_policy::{
    Policy,
    rbac::{Bound, Id, Subject},
};

use self::importer::Importer;
pub use self::{draft::Draft, importer::ImportOptions};
use crate::survey::Survey;

/// Drafts a policy that gives people and groups what the surveyed RBAC gives them, as far as whole actions can.
///
/// The bindings that Keelward itself wrote into the cluster are passed over.
pub fn import(survey: &Survey, options: &ImportOptions) -> Draft {
    let empty_policy = Policy::compile(Default::default(), Default::default());
    let mut importer = Importer::new(options, &empty_policy);

    for (id, bound) in &survey.rbac.bindings {
        if survey.projected.contains(id) || is_stock_binding_to_everyone(id, bound) {
            continue;
        }
        let Some((role, rules)) = survey.rbac.roles.get_key_value(&bound.role_id(id)) else { continue };

        let subjects = importer.import_subjects(id, &bound.subjects);
        if !subjects.is_empty() {
            importer.import_binding(id, role, rules, &subjects);
        }
    }

    importer.draft.notes.extend(survey.dangling());
    importer.draft
}

/// Kubernetes' own bindings to everyone are for discovery, which the gateway opens anyway.
fn is_stock_binding_to_everyone(id: &Id, bound: &Bound) -> bool {
    let is_system_group = |subject: &Subject| matches!(subject, Subject::Group(name) if name.starts_with("system:"));
    id.name.starts_with("system:") && bound.subjects.iter().all(is_system_group)
}
