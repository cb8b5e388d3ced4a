//! The questions that the server puts to the policy.

use keelward_policy::{
    ClusterRef, Item, Kubernetes, Request, Resource,
    catalogue::{ActionId, Catalogue},
    syntax::Principal,
};

use crate::Result;

/// An action of the catalogue, with the resource that it is asked for.
#[derive(Debug, Clone, Copy)]
pub enum Right<'a> {
    /// `platform/access/review`: to ask what others may do.
    ReviewAccess,
    /// `platform/audit/read`.
    ReadAudit,
    /// `platform/recording/read`.
    ReadRecordings,
    /// `platform/token/issue`: to make, list and revoke anyone's tokens.
    IssueTokens,
    /// `platform/lock/write`.
    Lock,
    /// `rbac/projector/read`.
    ReadProjector,
    /// `rbac/projector/apply`.
    ApplyProjector,
    /// A verb on a policy object, a cluster's record, a person or a catalogue item.
    Item(Verb, &'a Item),
    /// `connection:use` on this Connection.
    UseConnection(&'a Item),
    /// A verb on a Playbook, with what it is run against.
    Playbook(PlaybookVerb, &'a Item, Option<&'a Item>),
    /// The action that carries a Kubernetes request.
    Kubernetes(ActionId, Kubernetes<'a>),
    /// `k8s/cluster/administer`.
    Administer(ClusterRef<'a>),
    /// An action that the gateway serves from Secrets.
    Data(DataAction, Kubernetes<'a>),
}

/// What can be done to anything on the platform.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Verb {
    /// To see it.
    Read,
    /// To make it.
    Create,
    /// To change it.
    Update,
    /// To remove it.
    Delete,
}

/// What can be done with a playbook's runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PlaybookVerb {
    /// To start one.
    Run,
    /// To let someone else's begin.
    Approve,
    /// To stop someone else's.
    Cancel,
}

/// An action that no Kubernetes request maps to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DataAction {
    /// To see Secrets without their values.
    ReadSecretMetadata,
    /// To see Helm releases.
    ReadReleases,
    /// To see the values of Helm releases.
    ReadReleaseValues,
    /// To change a Helm release.
    ChangeRelease(HelmChange),
}

/// What Helm can do to a release. Each is spelled as Helm's own command is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum HelmChange {
    /// `helm install`.
    Install,
    /// `helm upgrade`.
    Upgrade,
    /// `helm rollback`.
    Rollback,
    /// `helm uninstall`.
    Uninstall,
}

impl DataAction {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::ReadSecretMetadata => "k8s/secrets/readMetadata",
            Self::ReadReleases => "helm/releases/read",
            Self::ReadReleaseValues => "helm/releases/readValues",
            Self::ChangeRelease(HelmChange::Install) => "helm/releases/install",
            Self::ChangeRelease(HelmChange::Upgrade) => "helm/releases/upgrade",
            Self::ChangeRelease(HelmChange::Rollback) => "helm/releases/rollback",
            Self::ChangeRelease(HelmChange::Uninstall) => "helm/releases/uninstall",
        }
    }
}

impl<'a> Right<'a> {
    /// The question for the engine.
    pub fn request(self, catalogue: &Catalogue, principal: &'a Principal) -> Result<Request<'a>> {
        let target = match self {
            Self::Playbook(_, _, target) => target,
            _ => None,
        };
        Ok(Request { principal, action: self.action(catalogue)?, resource: self.resource(), target })
    }

    pub(crate) fn action(self, catalogue: &Catalogue) -> Result<ActionId> {
        let name = match self {
            Self::Kubernetes(action, _) => return Ok(action),
            Self::Administer(_) => return Ok(catalogue.administer()),
            Self::Item(verb, item) => return Ok(catalogue.resolve(verb.into(), Some(item.of))?),
            Self::ReviewAccess => "platform/access/review",
            Self::ReadAudit => "platform/audit/read",
            Self::ReadRecordings => "platform/recording/read",
            Self::IssueTokens => "platform/token/issue",
            Self::Lock => "platform/lock/write",
            Self::ReadProjector => "rbac/projector/read",
            Self::ApplyProjector => "rbac/projector/apply",
            Self::UseConnection(_) => "platform/connection/use",
            Self::Playbook(PlaybookVerb::Run, ..) => "platform/playbook/run",
            Self::Playbook(PlaybookVerb::Approve, ..) => "platform/playbook/approve",
            Self::Playbook(PlaybookVerb::Cancel, ..) => "platform/playbook/cancel",
            Self::Data(action, _) => action.name(),
        };
        Ok(catalogue.resolve(name, None)?)
    }

    pub(crate) fn resource(self) -> Resource<'a> {
        match self {
            Self::Item(_, item) | Self::UseConnection(item) | Self::Playbook(_, item, _) => Resource::Platform(item),
            Self::Kubernetes(_, place) | Self::Data(_, place) => Resource::Kubernetes(place),
            Self::Administer(cluster) => {
                Resource::Kubernetes(Kubernetes { cluster, namespace: None, namespace_labels: None, name: None })
            }
            Self::ReviewAccess
            | Self::ReadAudit
            | Self::ReadRecordings
            | Self::IssueTokens
            | Self::Lock
            | Self::ReadProjector
            | Self::ApplyProjector => Resource::None,
        }
    }
}
