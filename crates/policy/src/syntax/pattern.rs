//! Patterns over names: exact, `*` or `prefix*`.

use std::{fmt, str::FromStr};

use super::written_as_text;
use crate::Invalid;

written_as_text!(Pattern);

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Pattern {
    Any,
    Exact(Box<str>),
    Prefix(Box<str>),
}

impl Pattern {
    pub fn matches(&self, text: &str) -> bool {
        match self {
            Self::Any => true,
            Self::Exact(exact) => **exact == *text,
            Self::Prefix(prefix) => text.starts_with(&**prefix),
        }
    }

    pub fn exact(&self) -> Option<&str> {
        if let Self::Exact(name) = self { Some(name) } else { None }
    }

    /// An absent value matches only `*`.
    pub fn matches_optional(&self, text: Option<&str>) -> bool {
        text.map_or(*self == Self::Any, |text| self.matches(text))
    }

    /// Whether some name matches both lists. An empty list matches every name.
    pub(crate) fn lists_overlap(a: &[Self], b: &[Self]) -> bool {
        a.is_empty() || b.is_empty() || a.iter().any(|a| b.iter().any(|b| a.overlaps(b)))
    }

    /// Whether some name matches both.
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
        // In a deny, a pattern that silently matches nothing is a hole: refuse what looks like another syntax.
        let foreign = |c: char| "*?,[]{}|^$".contains(c) || c.is_control();
        if text.is_empty() || stem.contains(foreign) || stem.starts_with('!') || stem.trim() != stem {
            return Err(Invalid::new(format!("{text:?} is not a pattern"))
                .hint("write one exact name, \"*\", or a prefix followed by *"));
        }
        Ok(match stem {
            "" => Self::Any,
            _ if stem == text => Self::Exact(stem.into()),
            _ => Self::Prefix(stem.into()),
        })
    }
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
