//! Turning RoleBindings and AccessPolicies into [`Binding`]s.

use std::{collections::BTreeMap, sync::Arc};

use foldhash::HashMap;
use smallvec::SmallVec;

use super::{
    roles::Roles,
    scopes::{Scopes, find_scope},
};
use crate::{
    engine::{
        binding::{Binding, Origin, Unresolved},
        directory::{SubjectId, WrittenDirectory},
        hierarchy::{Hierarchy, PlaceId},
        terms::Terms,
    },
    object::{AccessPolicySpec, Constraint, Key, Kind, Object, Objects, RoleBindingSpec, Spec, Subjects},
    syntax::{Principal, Reference, ScopePath},
};

#[derive(Default)]
pub(super) struct CompiledBindings {
    /// RoleBindings and AccessPolicies in the order of their keys.
    pub bindings: Vec<Binding>,
    /// Their terms, with shared ones listed once.
    pub terms: Vec<Arc<Terms>>,
    /// For each binding, the position of its terms in `terms`.
    pub terms_of: Vec<u32>,
    /// The objects that made no binding, and what each one lacks.
    pub unresolved: BTreeMap<Key, Unresolved>,
}

/// Compiles every binding. This also adds their subjects to the directory.
pub(super) fn compile_bindings(
    objects: &Objects,
    roles: &Roles,
    scopes: &Scopes,
    hierarchy: &Hierarchy,
    directory: &mut WrittenDirectory,
) -> CompiledBindings {
    let mut compiler = BindingCompiler {
        roles,
        scopes,
        hierarchy,
        directory,
        shared_terms: HashMap::default(),
        compiled: CompiledBindings::default(),
    };

    for (key, object) in objects {
        let outcome = match &object.spec {
            Spec::RoleBinding(spec) => compiler.add_role_binding(object, spec),
            Spec::AccessPolicy(spec) => compiler.add_offer(object, spec),
            _ => continue,
        };
        if let Err(missing) = outcome {
            compiler.compiled.unresolved.insert(key.clone(), missing);
        }
    }

    compiler.compiled
}

/// All that can differ between terms that have no constraint, expiry, `except` or `closeIndirectRoutes`.
#[derive(PartialEq, Eq, Hash)]
struct SharedTermsKey {
    role: Key,
    deny: bool,
    below_root: bool,
}

struct BindingCompiler<'a> {
    roles: &'a Roles,
    scopes: &'a Scopes,
    hierarchy: &'a Hierarchy,
    directory: &'a mut WrittenDirectory,
    /// Positions in `compiled.terms`.
    shared_terms: HashMap<SharedTermsKey, u32>,
    compiled: CompiledBindings,
}

impl BindingCompiler<'_> {
    fn add_role_binding(&mut self, object: &Arc<Object>, spec: &RoleBindingSpec) -> Result<(), Unresolved> {
        let mut terms = self.resolve_terms(&object.key, &spec.role, &spec.scope, spec.constraint.as_deref())?;
        let place = self.resolve_place(&spec.scope)?;

        terms.deny = spec.deny;
        terms.closes_routes = spec.deny && spec.close_indirect_routes;
        terms.expires = spec.expires_at;
        if let Some(except) = &spec.except {
            terms.except = except.ids().map(|id| self.directory.intern(&id)).collect();
        }

        let mut subjects = self.intern_subjects(&spec.subjects);
        // The built-in binding `admins` also names the first admin, whom no written policy can name.
        if object.key.is_builtin() && terms.role.is_admin {
            subjects.push(self.directory.intern(Principal::first_admin().as_str()));
        }

        self.add(object.clone(), Origin::Standing, place, subjects, terms);
        Ok(())
    }

    fn add_offer(&mut self, object: &Arc<Object>, spec: &AccessPolicySpec) -> Result<(), Unresolved> {
        // Approvers get nothing from the binding, but `Policy::selects` can only find subjects that are interned.
        if let Some(approvers) = &spec.approvers {
            self.intern_subjects(approvers);
        }

        let terms = self.resolve_terms(&object.key, &spec.role, &spec.scope, spec.constraint.as_deref())?;
        let place = self.resolve_place(&spec.scope)?;
        let eligible = self.intern_subjects(&spec.eligible);

        self.add(object.clone(), Origin::Offer, place, eligible, terms);
        Ok(())
    }

    fn intern_subjects(&mut self, subjects: &Subjects) -> SmallVec<[SubjectId; 4]> {
        subjects.ids().map(|id| self.directory.intern(&id)).collect()
    }

    /// The terms of an allow that never expires and excepts nobody. References are read as the object `from` means
    /// them.
    fn resolve_terms(
        &self,
        from: &Key,
        role: &Reference,
        path: &ScopePath,
        constraint: Option<&Constraint>,
    ) -> Result<Terms, Unresolved> {
        let role_key = from.resolve(Kind::Role, role);
        let Some(role) = self.roles.get(&role_key) else {
            return Err(Unresolved::Role(role_key));
        };
        if let Some(scope) = &role.missing_scope {
            return Err(Unresolved::Scope(scope.clone()));
        }

        let mut terms = Terms::allowing(role.clone(), !path.is_root());
        if let Some(constraint) = constraint {
            terms.resource = find_scope(self.scopes, from, constraint.resource.as_ref()).map_err(Unresolved::Scope)?;
            terms.target = find_scope(self.scopes, from, constraint.target.as_ref()).map_err(Unresolved::Scope)?;
        }
        Ok(terms)
    }

    fn resolve_place(&self, path: &ScopePath) -> Result<PlaceId, Unresolved> {
        self.hierarchy.find(path).ok_or_else(|| Unresolved::Path(path.clone()))
    }

    fn add(
        &mut self,
        object: Arc<Object>,
        origin: Origin,
        place: PlaceId,
        subjects: SmallVec<[SubjectId; 4]>,
        terms: Terms,
    ) {
        let position = self.intern_terms(terms);
        let terms = self.compiled.terms[position as usize].clone();

        self.compiled.terms_of.push(position);
        self.compiled.bindings.push(Binding { object, origin, place, subjects, terms });
    }

    /// The position of these terms in `compiled.terms`. Most bindings only give a Role at a path, and those share one
    /// copy, so that decisions read little memory however many bindings there are.
    fn intern_terms(&mut self, terms: Terms) -> u32 {
        let next = self.compiled.terms.len() as u32;

        let is_shareable =
            !terms.is_constrained() && terms.expires.is_none() && terms.except.is_empty() && !terms.closes_routes;
        if is_shareable {
            let key = SharedTermsKey { role: terms.role.key.clone(), deny: terms.deny, below_root: terms.below_root };
            if let Some(&position) = self.shared_terms.get(&key) {
                return position;
            }
            self.shared_terms.insert(key, next);
        }

        self.compiled.terms.push(Arc::new(terms));
        next
    }
}
