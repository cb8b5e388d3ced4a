//! Names, references to objects, paths in the hierarchy, and lengths of time.

use std::{borrow::Borrow, fmt, ops::Deref, str::FromStr, sync::Arc};

use jiff::{SignedDuration, Span, SpanRelativeTo};

use super::written_as_text;
use crate::Invalid;

written_as_text!(Name, Reference, ScopePath, Duration);

pub const BUILTIN_NAMESPACE: &str = "keelward-builtin";

/// The name of an object, a namespace or a cluster. It is safe in a URL path, a header and an RBAC name.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name(Arc<str>);

impl Name {
    /// For the crate's own constants.
    pub(crate) fn known(name: &str) -> Self {
        Self(name.into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for Name {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let valid = text.len() <= 253
            && text.starts_with(|c: char| c.is_ascii_alphanumeric())
            && text.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_.".contains(&b));
        valid.then(|| Self(text.into())).ok_or_else(|| {
            Invalid::new(format!("{text:?} is not a valid name"))
                .hint("use up to 253 letters, digits, '-', '_' and '.', starting with a letter or digit")
        })
    }
}

impl Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for Name {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// `name`, in the referrer's own namespace, or `namespace/name`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Reference {
    pub namespace: Option<Name>,
    pub name: Name,
}

impl FromStr for Reference {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        Ok(match text.split_once('/') {
            Some(("mission-control-builtin", name)) => {
                Self { namespace: Some(Name::known(BUILTIN_NAMESPACE)), name: name.parse()? }
            }
            Some((namespace, name)) => Self { namespace: Some(namespace.parse()?), name: name.parse()? },
            None => Self { namespace: None, name: text.parse()? },
        })
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.namespace.iter().try_for_each(|namespace| write!(f, "{namespace}/"))?;
        self.name.fmt(f)
    }
}

/// A place in the hierarchy.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ScopePath {
    #[default]
    Root,
    Boundary(Name),
    Group(Name, Name),
}

impl ScopePath {
    pub fn is_root(&self) -> bool {
        *self == Self::Root
    }

    /// Whether `other` is this path or below it.
    pub fn contains(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Root, _) => true,
            (Self::Boundary(mine), Self::Group(theirs, _)) => mine == theirs,
            _ => self == other,
        }
    }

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
        match text.split('/').collect::<Vec<_>>()[..] {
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

/// A positive length of time of at most ten years, such as `90s`, `1h30m` or `7d`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Duration(SignedDuration);

impl Duration {
    pub const fn from_secs(seconds: i64) -> Self {
        Self(SignedDuration::from_secs(seconds))
    }

    pub fn signed(self) -> SignedDuration {
        self.0
    }

    pub fn unsigned(self) -> std::time::Duration {
        self.0.unsigned_abs()
    }
}

impl FromStr for Duration {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        text.parse::<Span>()
            .and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()))
            .ok()
            .filter(|length| length.is_positive() && length.as_hours() <= 24 * 3660)
            .map(Self)
            .ok_or_else(|| {
                Invalid::new(format!("{text:?} is not a length of time"))
                    .hint("write it like 90s, 30m, 1h30m or 7d, up to ten years")
            })
    }
}

impl fmt::Display for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{:#}", self.0).replace(' ', ""))
    }
}
