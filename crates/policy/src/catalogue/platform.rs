//! Actions on Keelward itself.

use std::{fmt, str::FromStr};

use strum::VariantArray;

use super::{Action, Class};
use crate::{Invalid, syntax::written_as_text};

written_as_text!(ResourceType);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, VariantArray, strum::IntoStaticStr)]
#[strum(serialize_all = "camelCase")]
pub enum ResourceType {
    Scope,
    Role,
    RoleBinding,
    AccessPolicy,
    Connection,
    Playbook,
    Notification,
    View,
    Scraper,
    Canary,
    Topology,
    Plugin,
    Team,
    ServicePrincipal,
    Boundary,
    ResourceGroup,
    Action,
    IdentityProvider,
    Cluster,
    Person,
    Config,
    Component,
    Check,
}

impl ResourceType {
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Whether it lies in the hierarchy, at its own `scope`.
    pub fn has_path(self) -> bool {
        matches!(self, Self::RoleBinding | Self::AccessPolicy)
    }

    /// Whether a playbook can be run against it.
    pub fn is_catalogue_item(self) -> bool {
        matches!(self, Self::Config | Self::Component | Self::Check)
    }
}

impl FromStr for ResourceType {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        Self::VARIANTS.iter().copied().find(|of| of.name().eq_ignore_ascii_case(text)).ok_or_else(|| {
            let names = ["kubernetes"].into_iter().chain(Self::VARIANTS.iter().map(|of| of.name()));
            Invalid::new(format!("Keelward has no resource type {text:?}"))
                .hint(format!("the types are {}", itertools::join(names.clone(), ", ")))
                .suggesting(text, names)
        })
    }
}

impl fmt::Display for ResourceType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

const VERBS: [&str; 4] = ["read", "create", "update", "delete"];
const PAIRS: [&str; 5] = ["playbook:run", "playbook:approve", "playbook:cancel", "connection:use", "access:review"];

pub(super) fn short_forms<'a>() -> impl Iterator<Item = &'a str> {
    VERBS.into_iter().chain(PAIRS)
}

/// The full name of a short form. A bare verb applies to the type `on`.
pub(super) fn expand(short: &str, on: &str) -> Option<String> {
    let pair = || PAIRS.contains(&short).then(|| format!("platform/{}", short.replace(':', "/")));
    VERBS.contains(&short).then(|| format!("platform/{on}/{short}")).or_else(pair)
}

pub(super) fn actions() -> impl Iterator<Item = Action> {
    let on_types = ResourceType::VARIANTS.iter().flat_map(|&of| {
        let class = move |verb| if verb == "read" { Class::Platform(of) } else { Class::PlatformChange(of) };
        VERBS.map(|verb| Action::new(format!("platform/{of}/{verb}"), class(verb)))
    });
    let others = [
        ("platform/playbook/run", Class::Playbook),
        ("platform/playbook/approve", Class::Playbook),
        ("platform/playbook/cancel", Class::Playbook),
        ("platform/connection/use", Class::Platform(ResourceType::Connection)),
        ("platform/access/review", Class::NoResource),
        ("platform/audit/read", Class::NoResource),
        ("platform/token/issue", Class::NoResource),
        ("platform/lock/write", Class::NoResource),
        ("rbac/projector/read", Class::NoResource),
        ("rbac/projector/apply", Class::NoResource),
    ];
    on_types.chain(others.map(|(name, class)| Action::new(name, class)))
}
