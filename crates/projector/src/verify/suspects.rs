//! Questions that come from the cluster: what its bindings seem to give beyond the policy.

use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;
use keelward_kubernetes::{installation, rbac::is_resource};
use keelward_policy::{
    catalogue::{Class, Permission},
    rbac::{Cell, Rbac, Subject, is_open_to_all},
    syntax::{Principal, PrincipalKind},
};

use super::{question::Question, report::EXAMPLES_PER_FINDING, view::PolicyView};

/// Those whom the cluster's bindings name and Keelward has yet to meet. A team stands for its future members.
pub(super) fn unknown_principals(view: &PolicyView, known: &[Principal], actual: &Rbac) -> Vec<Principal> {
    let known: BTreeSet<Subject> = known.iter().flat_map(|who| view.subjects(who)).collect();
    let bound: BTreeSet<&Subject> = actual.bindings.values().flat_map(|bound| &bound.subjects).collect();
    let unknown = bound.into_iter().filter(|subject| !known.contains(*subject));
    unknown.filter_map(|subject| principal_behind(view, subject)).collect()
}

/// Who would be this subject after signing in through Keelward, if anyone could.
fn principal_behind(view: &PolicyView, subject: &Subject) -> Option<Principal> {
    let id = match subject {
        Subject::User(name) => name.strip_prefix(view.user_prefix)?,
        Subject::Group(name) => name,
        Subject::ServiceAccount(..) => return None,
    };
    let who: Principal = id.parse().ok()?;
    let can_sign_in = match who.kind() {
        PrincipalKind::Person | PrincipalKind::Service | PrincipalKind::FirstAdmin => true,
        PrincipalKind::External { provider } => {
            view.state.records.providers().any(|(name, _)| name.as_str() == provider)
        }
        PrincipalKind::Team(_) => matches!(subject, Subject::Group(_)),
        PrincipalKind::Automation { .. } => false,
    };
    if can_sign_in && view.subjects(&who).contains(subject) { Some(who) } else { None }
}

/// For each binding and each principal that it reaches, the few most alarming things that it gives and the policy
/// refuses.
pub(super) fn questions<'a>(view: &PolicyView<'a>, principals: &'a [Principal], actual: &'a Rbac) -> Vec<Question<'a>> {
    let projected = view.projection();
    let catalogued = installation::ceiling(view.state.policy.catalogue());
    let mut holders: HashMap<Subject, Vec<&Principal>> = HashMap::new();
    for who in principals {
        for subject in view.subjects(who) {
            holders.entry(subject).or_default().push(who);
        }
    }

    let mut questions = Vec::new();
    for (id, bound) in &actual.bindings {
        let role = bound.role_id(id);
        let Some(rules) = actual.roles.get(&role) else { continue };
        let is_within_projection = projected.bindings.get(id) == Some(bound)
            && projected.roles.get(&role).is_some_and(|projected| rules.is_subset(projected));
        if is_within_projection {
            continue;
        }

        let cells = expand(rules, &catalogued);
        for &who in bound.subjects.iter().filter_map(|subject| holders.get(subject)).flatten().unique() {
            let given = cells.iter().flat_map(|cell| questions_about(view, who, cell, id.namespace.as_deref()));
            let refused = given.filter(|question| !view.allows(question));
            // Within one rank, a permission of the catalogue is a better example than a wildcard.
            let order = |question: &Question| (question.rank(), !catalogued.contains(&question.permission));
            questions.extend(refused.k_smallest_by_key(EXAMPLES_PER_FINDING, order));
        }
    }
    questions
}

/// Each permission of the catalogue that the rules give, and each rule that is not itself in the catalogue.
fn expand(rules: &BTreeSet<Cell>, catalogued: &BTreeSet<Permission>) -> Vec<Cell> {
    let mut cells = Vec::new();
    for (held, name) in rules {
        if !is_resource(held) || is_open_to_all(held) {
            continue;
        }
        for permission in catalogued {
            if held.implies(permission) {
                cells.push((permission.clone(), name.clone()));
            }
        }
        if !catalogued.contains(held) {
            cells.push((held.clone(), name.clone()));
        }
    }
    cells
}

/// The questions that test one rule of a binding, in each place where the binding can give it.
fn questions_about<'a>(
    view: &PolicyView<'a>,
    who: &'a Principal,
    (permission, name): &Cell,
    binding_namespace: Option<&'a str>,
) -> Vec<Question<'a>> {
    let class = view.action_of(permission).map(|action| view.state.policy.catalogue()[action].class);
    // The API server counts a Namespace object as inside itself.
    let is_on_namespace = permission.group.is_empty() && permission.resource.split('/').next() == Some("namespaces");
    let places = match (binding_namespace, class) {
        (Some(_), Some(Class::ClusterScoped | Class::NamespaceChange)) if !is_on_namespace => Vec::new(),
        (Some(namespace), _) => vec![Some(namespace)],
        // A deny in any namespace refuses the cluster-wide question too, except for a Namespace itself.
        (None, Some(Class::NamespaceChange)) => view.places(),
        (None, _) => vec![None],
    };

    let mut questions = Vec::new();
    for namespace in places {
        let name = match namespace {
            Some(namespace) if is_on_namespace => Some(namespace.to_owned()),
            _ => name.clone(),
        };
        questions.push(Question { who, permission: permission.clone(), namespace, name });
    }
    questions
}
