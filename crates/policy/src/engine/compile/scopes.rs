//! The Scope objects, and references to them.

use std::sync::Arc;

use foldhash::HashMap;

use crate::{
    engine::site::Scope,
    object::{Key, Kind, Objects, ScopeRef, Spec},
};

pub(super) type Scopes = HashMap<Key, Arc<Scope>>;

pub(super) fn compile_scopes(objects: &Objects) -> Scopes {
    let mut scopes = Scopes::default();
    for (key, object) in objects {
        if let Spec::Scope(spec) = &object.spec {
            scopes.insert(key.clone(), Arc::new(Scope(spec.targets.clone())));
        }
    }
    scopes
}

/// Finds the Scope that the object `from` refers to. The answer is `Ok(None)` if it refers to none, and the error is
/// the key of a Scope that does not exist.
pub(super) fn find_scope(scopes: &Scopes, from: &Key, wanted: Option<&ScopeRef>) -> Result<Option<Arc<Scope>>, Key> {
    let Some(wanted) = wanted else { return Ok(None) };

    let key = from.resolve(Kind::Scope, &wanted.scope_ref);
    match scopes.get(&key) {
        Some(scope) => Ok(Some(scope.clone())),
        None => Err(key),
    }
}

pub(super) fn any_selects_namespaces_by_label(scopes: &Scopes) -> bool {
    scopes.values().flat_map(|scope| scope.kubernetes()).any(|target| target.namespace_selector.is_some())
}
