//! Paths in the hierarchy of boundaries and resource groups.

use std::{fmt, str::FromStr};

use super::{Name, written_as_text};
use crate::Invalid;

written_as_text!(ScopePath);

/// A place in the hierarchy: the `scope` of a binding. It is not a Scope object, which is any set of resources.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ScopePath {
    /// `/`, which holds everything.
    #[default]
    Root,
    /// A path such as `/acme`, which holds the resource groups of that Boundary.
    Boundary(Name),
    /// A path such as `/acme/billing`: the name of a Boundary, then that of a ResourceGroup in it.
    Group(Name, Name),
}

impl ScopePath {
    /// Whether this is `/`.
    pub fn is_root(&self) -> bool {
        *self == Self::Root
    }

    /// Whether `other` is this path or lies below it.
    pub fn contains(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Root, _) => true,
            (Self::Boundary(boundary), Self::Group(other_boundary, _)) => boundary == other_boundary,
            _ => self == other,
        }
    }

    /// The path one level up. `/` has none.
    pub fn parent(&self) -> Option<Self> {
        match self {
            Self::Root => None,
            Self::Boundary(_) => Some(Self::Root),
            Self::Group(boundary, _) => Some(Self::Boundary(boundary.clone())),
        }
    }
}

impl FromStr for ScopePath {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        // The leading slash makes the first segment empty, and a trailing slash the last.
        let segments: Vec<&str> = text.split('/').collect();
        match segments[..] {
            ["", ""] => Ok(Self::Root),
            ["", boundary] | ["", boundary, ""] => Ok(Self::Boundary(boundary.parse()?)),
            ["", boundary, group] | ["", boundary, group, ""] => Ok(Self::Group(boundary.parse()?, group.parse()?)),
            _ => Err(Invalid::new(format!("{text:?} is not a path in the hierarchy"))
                .hint("write /, /<boundary> or /<boundary>/<group>; a Scope object goes under `constraint`")),
        }
    }
}

impl fmt::Display for ScopePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Root => f.write_str("/"),
            Self::Boundary(boundary) => write!(f, "/{boundary}"),
            Self::Group(boundary, group) => write!(f, "/{boundary}/{group}"),
        }
    }
}
