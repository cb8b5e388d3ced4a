//! Errors and warnings about a policy, each tied to the place that it concerns.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Invalid, object::Key};

/// How serious a [`Problem`] is. Errors sort before warnings.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Severity {
    /// The policy, or the change to it, cannot be accepted.
    Error,
    /// The policy is valid, but may not do what its author meant.
    Warning,
}

/// An error or a warning about a policy, tied to the object and field that it concerns.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Problem {
    /// Whether it is an error or a warning.
    pub severity: Severity,
    /// What is wrong, as one line that starts in lower case.
    pub message: String,
    /// How to put it right.
    pub hint: Option<String>,
    /// The object concerned, if there is one and its kind and name could be read.
    pub object: Option<Key>,
    /// A path such as `spec.rules[0].actions[1]`. It is empty for the object as a whole.
    pub field: String,
    /// Where the field was written, if the object came from a file.
    pub position: Option<Position>,
}

/// A place in a file, with enough of its text to show it without the file.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    /// The name of the file.
    pub file: String,
    /// The line, counted from 1.
    pub line: usize,
    /// The column, counted from 1.
    pub column: usize,
    /// The text of the line, cropped if it is long.
    pub excerpt: String,
    /// Where `column` falls in `excerpt`, in characters and counted from 0.
    pub caret: usize,
}

impl Invalid {
    /// Turns this into an error about `field`, a path such as `spec.rules[0]`.
    pub(crate) fn at(self, field: impl Into<String>) -> Problem {
        let Self { message, hint } = self;
        Problem { severity: Severity::Error, message, hint, object: None, field: field.into(), position: None }
    }
}

impl Problem {
    /// Says which object the problem concerns.
    pub fn of(self, object: &Key) -> Self {
        Self { object: Some(object.clone()), ..self }
    }

    /// Lowers the problem to a warning.
    pub fn warning(self) -> Self {
        Self { severity: Severity::Warning, ..self }
    }

    /// Whether it is an error rather than a warning.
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
            write!(f, "\n  --> {file}:{line}:{column}")?;
            write!(f, "\n   | {excerpt}")?;
            write!(f, "\n   | {:caret$}^", "")?;
        }
        if let Some(hint) = &self.hint {
            write!(f, "\n  hint: {hint}")?;
        }
        Ok(())
    }
}
