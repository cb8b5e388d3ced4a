//! From objects and facts to a [`Policy`].

use std::{collections::BTreeMap, sync::Arc};

use foldhash::HashMap;

use super::{
    Binding, Classes, Origin, Policy, Unresolved, builtin,
    directory::Directory,
    hierarchy::{Hierarchy, PlaceId},
    index::Index,
    role::{Role, RoleCompiler, Scopes, find_scope},
    site::{Extent, Scope},
    terms::Terms,
};
use crate::{
    Facts,
    catalogue::{ActionSet, Catalogue, Class, ResourceType},
    object::{Constraint, Key, Kind, Object, Objects, Spec, Subjects, playbook_cycles, rival_providers},
    syntax::{Principal, Reference, ScopePath},
};

impl Policy {
    /// Never fails: what does not resolve has no effect, and [`Policy::errors`] and [`crate::review`] say so.
    pub fn compile(mut objects: Objects, facts: Facts) -> Self {
        let mut errors = Vec::new();
        let actions = objects.iter().filter_map(|(key, object)| match &object.spec {
            Spec::Action(spec) => Some((key, &**spec)),
            _ => None,
        });
        let catalogue = Catalogue::new(actions, &mut errors);
        objects.extend(builtin::objects(&catalogue).map(|object| (object.key.clone(), Arc::new(object))));

        let mut scopes = Scopes::default();
        let mut directory = Directory::default();
        for (key, object) in &objects {
            match &object.spec {
                Spec::Scope(spec) => drop(scopes.insert(key.clone(), Arc::new(Scope(spec.targets.clone())))),
                Spec::Team(spec) => {
                    let team = directory.intern(&format!("team:{}", key.name));
                    spec.members.iter().for_each(|member| directory.meet(member).subjects.push(team));
                }
                Spec::ServicePrincipal(_) => drop(directory.intern(&format!("service:{}", key.name))),
                _ => {}
            }
        }
        for (person, teams) in &facts.people {
            let teams: Vec<_> = teams.iter().map(|team| directory.intern(&format!("team:{team}"))).collect();
            directory.meet(person).subjects.extend(teams);
        }
        facts.locked.iter().for_each(|principal| directory.meet(principal).locked = true);

        let mut compiler = RoleCompiler::new(&catalogue, &scopes);
        let roles = objects.iter().filter_map(|(key, object)| match &object.spec {
            Spec::Role(spec) => Some((key.clone(), Arc::new(compiler.compile(key, spec)))),
            _ => None,
        });
        let roles: BTreeMap<_, _> = roles.collect();
        errors.append(&mut compiler.errors);
        errors.extend(playbook_cycles(&objects));
        errors.extend(rival_providers(&objects));

        let mut hierarchy = Hierarchy::new(&objects);
        hierarchy.reads_labels |=
            scopes.values().flat_map(|scope| scope.kubernetes()).any(|t| t.namespace_selector.is_some());

        let mut binder =
            Binder { roles: &roles, scopes: &scopes, hierarchy: &hierarchy, directory, bound: Bound::default() };
        let unresolved =
            objects.iter().filter_map(|(key, object)| Some((key.clone(), binder.bind(object).err()?))).collect();
        binder.bind_grants(&facts);
        let Binder { directory, bound: Bound { bindings, terms, terms_of, .. }, .. } = binder;

        let index = Index::new(&bindings, &terms_of, hierarchy.len(), directory.len());
        let classes = Classes::new(&catalogue);
        Self {
            objects,
            facts,
            catalogue,
            classes,
            roles,
            hierarchy,
            directory,
            bindings,
            terms,
            index,
            unresolved,
            errors,
        }
    }
}

impl Classes {
    fn new(catalogue: &Catalogue) -> Self {
        let of = |wanted: fn(Class) -> bool| catalogue.select(|action| wanted(action.class));
        Self {
            namespaced: of(Class::is_namespaced),
            cluster_scoped: of(Class::is_cluster_scoped),
            namespace_change: of(|class| class == Class::NamespaceChange),
            data: of(|class| class == Class::Data),
            on_bindings: of(|class| class.platform_type() == Some(ResourceType::RoleBinding)),
        }
    }

    pub fn at(&self, extent: Extent) -> &ActionSet {
        if matches!(extent, Extent::ClusterScoped) { &self.cluster_scoped } else { &self.namespaced }
    }
}

struct Binder<'a> {
    roles: &'a BTreeMap<Key, Arc<Role>>,
    scopes: &'a Scopes,
    hierarchy: &'a Hierarchy,
    directory: Directory,
    bound: Bound,
}

#[derive(Default)]
struct Bound {
    bindings: Vec<Binding>,
    terms: Vec<Arc<Terms>>,
    terms_of: Vec<u32>,
    /// Terms with nothing personal in them, by Role, effect and whether they are below the root.
    shared: HashMap<(Key, bool, bool), u32>,
}

impl Binder<'_> {
    fn bind(&mut self, object: &Arc<Object>) -> Result<(), Unresolved> {
        let key = &object.key;
        let (origin, (place, terms), subjects) = match &object.spec {
            Spec::RoleBinding(spec) => {
                let (place, terms) = self.resolve(key, &spec.role, &spec.scope, spec.constraint.as_deref())?;
                let except = spec.except.as_deref().map(|except| self.intern(except)).unwrap_or_default();
                (
                    Origin::Standing,
                    (place, Terms { deny: spec.deny, expires: spec.expires_at, except, ..terms }),
                    &spec.subjects,
                )
            }
            Spec::AccessPolicy(spec) => {
                spec.approvers.iter().for_each(|approvers| drop::<Vec<_>>(self.intern(approvers)));
                (Origin::Offer, self.resolve(key, &spec.role, &spec.scope, spec.constraint.as_deref())?, &spec.eligible)
            }
            _ => return Ok(()),
        };
        let mut subjects: smallvec::SmallVec<_> = self.intern(subjects);
        if key.is_builtin() {
            subjects.push(self.directory.intern(Principal::first_admin().as_str()));
        }
        let terms = self.bound.share(terms);
        self.bound.bindings.push(Binding { object: object.clone(), origin, place, subjects, terms });
        Ok(())
    }

    fn intern<C: FromIterator<u32>>(&mut self, subjects: &Subjects) -> C {
        subjects.ids().map(|id| self.directory.intern(&id)).collect()
    }

    fn resolve(
        &self,
        from: &Key,
        role: &Reference,
        path: &ScopePath,
        constraint: Option<&Constraint>,
    ) -> Result<(PlaceId, Terms), Unresolved> {
        let role = from.resolve(Kind::Role, role);
        let role = self.roles.get(&role).cloned().ok_or(Unresolved::Role(role))?;
        if let Some(scope) = &role.missing_scope {
            return Err(Unresolved::Scope(scope.clone()));
        }
        let scope = |wanted| find_scope(self.scopes, from, wanted).map_err(Unresolved::Scope);
        let (resource, target) = match constraint {
            Some(Constraint { resource, target }) => (scope(resource)?, scope(target)?),
            None => (None, None),
        };
        let place = self.hierarchy.find(path).ok_or_else(|| Unresolved::Path(path.clone()))?;
        let (deny, except, expires, narrowing) = Default::default();
        Ok((place, Terms { role, below_root: !path.is_root(), resource, target, deny, except, expires, narrowing }))
    }

    /// A grant counts only while its AccessPolicy stands and its holder is still eligible.
    fn bind_grants(&mut self, facts: &Facts) {
        let holders: Vec<_> = facts.grants.iter().map(|grant| self.directory.intern(grant.holder.as_str())).collect();
        self.directory.finish();
        let offers = self.bound.bindings.iter().enumerate().filter(|(_, binding)| binding.is_offer());
        let offers: HashMap<_, _> = offers.map(|(index, offer)| (offer.key().clone(), index)).collect();
        for (grant, holder) in facts.grants.iter().zip(holders) {
            let Some(offer) = offers.get(&grant.policy).map(|index| &self.bound.bindings[*index]) else { continue };
            if self.directory.actor(&grant.holder).is_any(&offer.subjects) {
                let (object, place) = (offer.object.clone(), offer.place);
                let terms =
                    Terms { expires: Some(grant.until), narrowing: grant.narrowing.clone(), ..(*offer.terms).clone() };
                let terms = self.bound.share(terms);
                let origin = Origin::Grant(grant.clone().into());
                self.bound.bindings.push(Binding { object, origin, place, subjects: [holder][..].into(), terms });
            }
        }
    }
}

impl Bound {
    /// Records the terms of the binding that is pushed next.
    fn share(&mut self, terms: Terms) -> Arc<Terms> {
        let next = self.terms.len() as u32;
        let index = if terms.is_constrained() || terms.expires.is_some() || !terms.except.is_empty() {
            next
        } else {
            *self.shared.entry((terms.role.key.clone(), terms.deny, terms.below_root)).or_insert(next)
        };
        if index == next {
            self.terms.push(Arc::new(terms));
        }
        self.terms_of.push(index);
        self.terms[index as usize].clone()
    }
}
