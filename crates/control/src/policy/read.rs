//! Showing the written policy, its warnings and its history.

use std::sync::Arc;

use jiff::Timestamp;
use keelward_authority::{
    Error, Operation, Result, State, Verb,
    actions::{Look, ReviewAccess},
};
use keelward_policy::{
    Item, Problem,
    object::{Key, Kind, Object},
    review::Condition,
    syntax::{Name, ScopePath},
};
use keelward_store::Revision;

use tokio::task::block_in_place;

use crate::control::Control;

/// An object that the caller may read, as of one revision.
pub struct ReadableObject {
    state: Arc<State>,
    object: Arc<Object>,
}

impl ReadableObject {
    /// The object as it was written, with a mark in place of each credential.
    pub fn object(&self) -> &Object {
        &self.object
    }

    /// The revision that this is as of.
    pub fn revision(&self) -> i64 {
        self.state.revision
    }

    /// The set that it was applied as part of.
    pub fn set(&self) -> Option<&Name> {
        self.state.records.sets.get(&self.object.key)
    }

    /// Whether it works as it is written.
    pub fn conditions(&self) -> Vec<Condition> {
        self.state.policy.conditions(&self.object.key)
    }
}

/// The objects of a kind that the caller may read, or just the named one. Built-in objects are among them.
pub fn readable(
    control: &Control,
    operation: &Operation,
    kind: Kind,
    namespace: Option<Name>,
    name: Option<Name>,
) -> Result<Vec<ReadableObject>> {
    let state = control.authority().state()?;
    let show = |object: &Arc<Object>| ReadableObject { state: state.shared(), object: object.clone() };

    if let Some(name) = name {
        let key = Key::new(kind, namespace, name);
        operation.look(&state, Look::Item(&state.item(&key)))?;
        return match state.policy.objects().get(&key) {
            Some(object) => Ok(vec![show(object)]),
            None => Err(Error::NotFound(format!("{key} does not exist"))),
        };
    }

    operation.look(&state, Look::Objects(kind, namespace.as_ref()))?;
    let may_read = operation.readable(&state, kind.resource_type())?;
    let mut objects = Vec::new();
    for object in state.policy.objects().values() {
        if object.key.is_among(kind, namespace.as_ref()) && may_read(&object.as_item()) {
            objects.push(show(object));
        }
    }
    Ok(objects)
}

/// A path at which the caller may write RoleBindings.
pub struct GrantablePlace {
    /// The path.
    pub scope: ScopePath,
    /// The Roles that they may hand on there.
    pub roles: Vec<Key>,
}

/// Where the caller may write RoleBindings, and of what. It shows only their own rights, so it takes none.
pub fn grantable_places(control: &Control, operation: &Operation) -> Result<Vec<GrantablePlace>> {
    let state = control.authority().state()?;
    let me = operation.principal()?;
    operation.look(&state, Look::AccessOf(me))?;

    let now = Timestamp::now();
    let place = |scope: &ScopePath| GrantablePlace {
        scope: scope.clone(),
        roles: state.policy.grantable_roles(me, scope, now),
    };
    let any_binding = Item::any(Kind::RoleBinding.resource_type());
    Ok(block_in_place(|| state.paths_allowing(me, Verb::Create, &any_binding).into_iter().map(place).collect()))
}

/// Every warning about the policy in force. It takes `platform/access/review`.
pub fn lint(control: &Control, operation: &Operation) -> Result<Vec<Problem>> {
    let state = control.authority().state()?;
    let _permit = ReviewAccess::permit(operation, &state)?;
    Ok(block_in_place(|| state.policy.warnings(Timestamp::now(), |_| true)))
}

/// The latest changes to the written policy, newest first. It takes `platform/access/review`.
pub async fn history(control: &Control, operation: &Operation, limit: u32) -> Result<Vec<Revision>> {
    let permit = ReviewAccess::permit(operation, &operation.state()?)?;
    Ok(control.store().history(&permit, i64::from(limit)).await?)
}
