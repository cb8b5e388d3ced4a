//! RoleBindings, AccessPolicies and grants, in the one form that they all compile to.

use std::{fmt, sync::Arc};

use jiff::Timestamp;
use smallvec::SmallVec;

use super::{directory::SubjectId, hierarchy::PlaceId, terms::Terms};
use crate::{
    Grant,
    object::{Key, Object},
    syntax::ScopePath,
};

/// A Role that is given, refused or offered to some subjects at one path, with every reference resolved.
#[derive(Debug)]
pub struct Binding {
    /// The RoleBinding or AccessPolicy. For a grant, this is the AccessPolicy under which it was requested.
    pub object: Arc<Object>,
    /// Whether this is a RoleBinding, an AccessPolicy or a grant.
    pub origin: Origin,
    /// The place that its path names.
    pub(crate) place: PlaceId,
    pub(crate) subjects: SmallVec<[SubjectId; 4]>,
    pub(crate) terms: Arc<Terms>,
}

/// What a [`Binding`] was compiled from.
#[derive(Debug)]
pub enum Origin {
    /// A RoleBinding, which allows or denies without anyone having to ask.
    Standing,
    /// An AccessPolicy itself. It gives nothing: its subjects are those who may request its Role.
    Offer,
    /// An approved just-in-time request. Its only subject is the holder.
    Grant(Box<Grant>),
}

impl Binding {
    /// The key of the RoleBinding or AccessPolicy.
    pub fn key(&self) -> &Key {
        &self.object.key
    }

    /// The key of the Role that it binds.
    pub fn role(&self) -> &Key {
        &self.terms.role.key
    }

    /// Where it applies: the object's `scope`, which is `/`, `/<boundary>` or `/<boundary>/<group>`.
    pub fn path(&self) -> &ScopePath {
        self.object.path().unwrap_or(&ScopePath::Root)
    }

    /// Whether it refuses its Role's actions instead of giving them.
    pub fn is_deny(&self) -> bool {
        self.terms.deny
    }

    /// The moment from which it has no effect, if there is one.
    pub fn expires(&self) -> Option<Timestamp> {
        self.terms.expires
    }

    pub(crate) fn is_offer(&self) -> bool {
        matches!(self.origin, Origin::Offer)
    }

    /// Whether it gives its Role, as a grant or an allowing RoleBinding does. An offer does not.
    pub(crate) fn is_allow(&self) -> bool {
        !self.is_deny() && !self.is_offer()
    }
}

/// What a RoleBinding or AccessPolicy refers to that does not exist. Such an object is not Ready, and has no effect.
#[derive(Debug, Clone)]
pub(crate) enum Unresolved {
    Role(Key),
    Scope(Key),
    Path(ScopePath),
}

impl fmt::Display for Unresolved {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Role(key) | Self::Scope(key) => write!(f, "{key} does not exist"),
            Self::Path(path) => write!(f, "the path {path} does not exist"),
        }
    }
}
