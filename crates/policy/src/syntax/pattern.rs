//! Patterns over names: exact, `*` or `prefix*`.

use std::{fmt, str::FromStr};

use super::written_as_text;
use crate::Invalid;

written_as_text!(Pattern);

/// Selects names. Case matters, and `*` may stand only at the end.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Pattern {
    /// `*`, which matches every name.
    Any,
    /// One name, such as `billing`.
    Exact(Box<str>),
    /// Every name that starts with this text. `billing-*` is held as `billing-`.
    Prefix(Box<str>),
}

impl Pattern {
    /// Whether the pattern selects this name.
    pub fn matches(&self, text: &str) -> bool {
        match self {
            Self::Any => true,
            Self::Exact(exact) => **exact == *text,
            Self::Prefix(prefix) => text.starts_with(&**prefix),
        }
    }

    /// The one name that the pattern selects, if it has no `*`.
    pub fn exact(&self) -> Option<&str> {
        match self {
            Self::Exact(name) => Some(name),
            Self::Any | Self::Prefix(_) => None,
        }
    }

    /// Like [`Self::matches`], for a value that may be absent. Only `*` matches an absent value.
    pub fn matches_optional(&self, text: Option<&str>) -> bool {
        match text {
            Some(text) => self.matches(text),
            None => *self == Self::Any,
        }
    }

    /// Whether some name matches both lists. An empty list matches every name.
    pub(crate) fn lists_overlap(a: &[Self], b: &[Self]) -> bool {
        if a.is_empty() || b.is_empty() {
            return true;
        }
        a.iter().any(|from_a| b.iter().any(|from_b| from_a.overlaps(from_b)))
    }

    /// Whether it matches every name that the other does.
    pub(crate) fn includes(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Any, _) => true,
            (_, Self::Any) | (Self::Exact(_), Self::Prefix(_)) => false,
            (_, Self::Exact(text) | Self::Prefix(text)) => self.matches(text),
        }
    }

    /// Whether some name matches both patterns.
    pub fn overlaps(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Any, _) | (_, Self::Any) => true,
            (Self::Exact(name), pattern) | (pattern, Self::Exact(name)) => pattern.matches(name),
            (Self::Prefix(a), Self::Prefix(b)) => other.matches(a) || self.matches(b),
        }
    }
}

impl FromStr for Pattern {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let stem = text.strip_suffix('*').unwrap_or(text);
        if text.is_empty() || !is_literal(stem) {
            return Err(Invalid::new(format!("{text:?} is not a pattern"))
                .hint("write one exact name, \"*\", or a prefix followed by *"));
        }

        if text == "*" {
            Ok(Self::Any)
        } else if text.ends_with('*') {
            Ok(Self::Prefix(stem.into()))
        } else {
            Ok(Self::Exact(stem.into()))
        }
    }
}

/// Whether the text is free of stray spaces and of the syntax of globs, regular expressions, lists and negation.
///
/// Taken literally, such text would match nothing. In a deny, a pattern that silently matches nothing is a hole.
fn is_literal(text: &str) -> bool {
    let is_special = |c: char| "*?,[]{}|^$".contains(c) || c.is_control();
    !text.contains(is_special) && !text.starts_with('!') && text.trim() == text
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Any => f.write_str("*"),
            Self::Exact(name) => f.write_str(name),
            Self::Prefix(prefix) => write!(f, "{prefix}*"),
        }
    }
}
