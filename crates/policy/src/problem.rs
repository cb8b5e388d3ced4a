//! How the crate says that something is wrong: one lower-case line, and a separate hint.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::object::Key;

/// A value that cannot be accepted, before anyone knows where it stood.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub struct Invalid {
    pub message: String,
    pub hint: Option<String>,
}

/// Serde carries errors as text, so the hint travels behind this marker.
const HINT: &str = "\nhint: ";

impl Invalid {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), hint: None }
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    /// Hints at the candidate that `typed` most resembles, if any does.
    pub fn suggesting<'a>(self, typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Self {
        match suggest(typed, candidates) {
            Some(name) => self.hint(format!("did you mean {name:?}?")),
            None => self,
        }
    }

    pub(crate) fn from_display(text: &str) -> Self {
        match text.split_once(HINT) {
            Some((message, hint)) => Self::new(message).hint(hint),
            None => Self::new(text),
        }
    }

    pub(crate) fn at(self, field: impl Into<String>) -> Problem {
        let Self { message, hint } = self;
        Problem { severity: Severity::Error, message, hint, object: None, field: field.into(), position: None }
    }
}

impl fmt::Display for Invalid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.hint.iter().try_for_each(|hint| write!(f, "{HINT}{hint}"))
    }
}

/// The candidate nearest to `typed`, if it is near enough to be a slip of the hand.
pub fn suggest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    const LONGEST_NAME: usize = 300;
    if typed.len() > LONGEST_NAME {
        return None;
    }
    let typed = typed.to_lowercase();
    candidates
        .into_iter()
        .map(|name| (strsim::osa_distance(&typed, &name.to_lowercase()), name))
        .filter(|(distance, _)| *distance <= typed.len().div_ceil(3))
        .min()
        .map(|(_, name)| name)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
}

/// An error or a warning about a policy, tied to the object and field that it concerns.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Problem {
    pub severity: Severity,
    pub message: String,
    pub hint: Option<String>,
    pub object: Option<Key>,
    /// A path such as `spec.rules[0].actions[1]`; empty for the object as a whole.
    pub field: String,
    pub position: Option<Position>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    pub file: String,
    pub line: usize,
    pub column: usize,
    /// The source line, cropped if it is long.
    pub excerpt: String,
    /// Where `column` falls in `excerpt`, in characters.
    pub caret: usize,
}

impl Problem {
    pub fn of(self, object: &Key) -> Self {
        Self { object: Some(object.clone()), ..self }
    }

    pub fn warning(self) -> Self {
        Self { severity: Severity::Warning, ..self }
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

impl From<Invalid> for Problem {
    fn from(invalid: Invalid) -> Self {
        invalid.at("")
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: ", self.severity)?;
        if let Some(object) = &self.object {
            write!(f, "{object}: ")?;
        }
        f.write_str(&self.message)?;
        if let Some(Position { file, line, column, excerpt, caret }) = &self.position {
            write!(f, "\n  --> {file}:{line}:{column}\n   | {excerpt}\n   | {:caret$}^", "")?;
        }
        self.hint.iter().try_for_each(|hint| write!(f, "\n  hint: {hint}"))
    }
}
