//! The finite list of actions that a Role can give, such as `k8s/pods/exec` and `platform/playbook/run`.
//!
//! A [`Catalogue`] holds the built-in actions, and those that a policy's Action objects add for custom resources. A
//! Kubernetes [`Action`] carries the RBAC [`Permission`]s that it stands for.
//!
//! No Kubernetes (group, resource, verb) belongs to two actions. That one rule is what lets a request map to
//! one action at the gateway, and lets the projector subtract a deny from a Role exactly.
//!
//! The things that playbooks are run against (configs, components and checks) are called "catalogue items". They are
//! resources, and are not kept in this catalogue.

mod action;
mod kubernetes;
mod listing;
mod lookup;
mod platform;
mod resource_type;
mod set;

pub use action::{Action, ActionId, Class, Permission};
pub use kubernetes::{ADMINISTER, MANAGE_NAMESPACES, RBAC_GROUP, RESTARTABLE};
pub use listing::Listed;
pub use lookup::{Catalogue, Restart};
pub(crate) use platform::has_named_only_prefix;
pub use resource_type::ResourceType;
pub use set::ActionSet;
