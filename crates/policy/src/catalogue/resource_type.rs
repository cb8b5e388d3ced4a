//! The types of resource that Keelward itself keeps.

use std::{fmt, str::FromStr};

use strum::VariantArray;

use crate::{Invalid, syntax::written_as_text};

written_as_text!(ResourceType);

/// A type of resource on the platform: the `<type>` of `platform/<type>/read`, and the key of a Scope's target.
///
/// There is one for each kind of policy object, and five for things that are not policy objects.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, VariantArray, strum::IntoStaticStr)]
#[strum(serialize_all = "camelCase")]
pub enum ResourceType {
    /// Policy objects of the kind Scope.
    Scope,
    /// Policy objects of the kind Role.
    Role,
    /// Policy objects of the kind RoleBinding.
    RoleBinding,
    /// Policy objects of the kind AccessPolicy.
    AccessPolicy,
    /// Policy objects of the kind Connection.
    Connection,
    /// Policy objects of the kind Playbook.
    Playbook,
    /// Policy objects of the kind Notification.
    Notification,
    /// Policy objects of the kind View.
    View,
    /// Policy objects of the kind Scraper.
    Scraper,
    /// Policy objects of the kind Canary.
    Canary,
    /// Policy objects of the kind Topology.
    Topology,
    /// Policy objects of the kind Plugin.
    Plugin,
    /// Policy objects of the kind Team.
    Team,
    /// Policy objects of the kind ServicePrincipal.
    ServicePrincipal,
    /// Policy objects of the kind Boundary.
    Boundary,
    /// Policy objects of the kind ResourceGroup.
    ResourceGroup,
    /// Policy objects of the kind Action.
    Action,
    /// Policy objects of the kind IdentityProvider.
    IdentityProvider,
    /// Keelward's record of a registered cluster, as opposed to the objects in the cluster.
    Cluster,
    /// Keelward's record of a person.
    Person,
    /// A catalogue item of the sort that a Scraper collects.
    Config,
    /// A catalogue item of the sort that a Topology collects.
    Component,
    /// A catalogue item that holds the result of a Canary.
    Check,
    /// Policy objects of the kind RecordingPolicy.
    RecordingPolicy,
    /// Policy objects of the kind Template.
    Template,
}

impl ResourceType {
    /// The name as a policy writes it, such as `roleBinding`.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Whether resources of this type lie in the hierarchy, each at its own `scope`.
    pub fn has_path(self) -> bool {
        matches!(self, Self::RoleBinding | Self::AccessPolicy)
    }

    /// Whether it is a config, component or check: something that a playbook can be run against.
    pub fn is_catalogue_item(self) -> bool {
        matches!(self, Self::Config | Self::Component | Self::Check)
    }
}

/// Parsing ignores case.
impl FromStr for ResourceType {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        if let Some(found) = Self::VARIANTS.iter().find(|of| of.name().eq_ignore_ascii_case(text)) {
            return Ok(*found);
        }

        // A Scope's target and a question also take `kubernetes` as a type, so the hint offers it.
        let mut names = vec!["kubernetes"];
        names.extend(Self::VARIANTS.iter().map(|of| of.name()));
        Err(Invalid::new(format!("Keelward has no resource type {text:?}"))
            .hint(format!("the types are {}", names.join(", ")))
            .suggesting(text, names))
    }
}

impl fmt::Display for ResourceType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
