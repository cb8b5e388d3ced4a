//! The objects that a policy is made of, as their authors write them.
//!
//! An [`Object`] has a [`Key`], which is its [`Kind`] and name, and a [`Spec`], which is what it says. A policy is a
//! map of them: [`Objects`].
//!
//! An object is checked in three stages. Serde checks its shape, each spec's `Check` finds what the shape cannot rule
//! out, and compiling the policy finds what only shows when objects are put together.
//!
//! The doc comments on the spec types become the descriptions in [`json_schema`], which editors show. They are written
//! for the authors of policies, and spell fields as YAML does.

mod access;
mod action;
mod automation;
mod check;
mod conflicts;
mod credential;
mod declare;
mod identity;
mod in_decisions;
mod key;
mod kind;
mod model;
mod place;
mod playbook;
mod recording;
mod schema;
mod spec;
mod stamp;
mod stamping;
mod team_pattern;
mod template;

pub use access::{
    AccessPolicySpec, Automations, Constraint, RoleBindingSpec, RoleSpec, RuleSpec, ScopeRef, SignInRequirement,
    Subjects,
};
pub use action::{ActionSpec, KubernetesRule};
pub use automation::{
    CollectorSpec, ConnectionSpec, ConnectionType, EventType, MessageFormat, NotificationSpec, PluginSpec,
    ScrapedObjects, ViewSpec,
};
pub(crate) use check::Check;
pub(crate) use conflicts::{playbook_cycles, rival_providers};
pub use credential::{Credential, is_private_channel};
pub use identity::{Exchange, IdentityProviderSpec, ServicePrincipalSpec, SignIn, TeamMapping, TeamSpec};
pub use key::Key;
pub(crate) use kind::API_VERSIONS;
pub use kind::{API_GROUP, API_VERSION, Kind};
pub use model::{Metadata, Object, Objects};
pub use place::{BoundarySpec, KubernetesTarget, PlatformTarget, PodSecurity, ResourceGroupSpec, ScopeSpec, Target};
pub use playbook::{
    HelmRollbackStep, HttpMethod, HttpStep, KubernetesOperation, KubernetesStep, Parameter, PlaybookCall, PlaybookSpec,
    PlaybookTarget, StepSpec,
};
pub use recording::RecordingPolicySpec;
pub use schema::json_schema;
pub use spec::Spec;
pub use stamp::Stamp;
pub use stamping::{EntryValues, TemplateSpec};
pub use team_pattern::TeamPattern;
pub use template::Template;
