//! What an object is in a decision: the resource of a platform action, and for some kinds a principal too.

use super::{Key, Kind};
use crate::{
    Item,
    syntax::{AutomationKind, Name, Principal},
};

impl Key {
    /// The principal that the object defines, if it defines one: `service:deploy` or `playbook:ops/restart`.
    pub fn principal(&self) -> Option<Principal> {
        let id = if self.kind == Kind::ServicePrincipal {
            format!("service:{}", self.reference())
        } else {
            let automation: AutomationKind = self.kind.resource_type().name().parse().ok()?;
            format!("{automation}:{}", self.reference())
        };
        id.parse().ok()
    }

    /// The object as the resource of a platform action, when only its key is known.
    pub fn as_item(&self) -> Item {
        let namespace = self.namespace.as_ref().map(Name::to_string);
        Item { namespace, ..Item::named(self.kind.resource_type(), &self.name) }
    }
}
