//! The error for a value that cannot be accepted, and spelling suggestions for its hint.

use std::fmt;

/// Why a value cannot be accepted. It does not say where the value was written: a [`Problem`](crate::Problem) does.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub struct Invalid {
    /// What is wrong, as one line that starts in lower case.
    pub message: String,
    /// How to put it right.
    pub hint: Option<String>,
}

/// Separates the message from the hint in the displayed form. Serde carries errors as text, so this is how a hint
/// survives deserialization.
const HINT_MARKER: &str = "\nhint: ";

impl Invalid {
    /// An error with no hint.
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), hint: None }
    }

    /// Sets the hint, replacing any earlier one.
    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    /// Replaces the hint with "did you mean ...?" if `typed` looks like a misspelling of one of the candidates.
    pub fn suggesting<'a>(self, typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Self {
        match suggest(typed, candidates) {
            Some(name) => self.hint(format!("did you mean {name:?}?")),
            None => self,
        }
    }

    /// Reads back the message and the hint from what `Display` wrote.
    pub(crate) fn from_display(text: &str) -> Self {
        match text.split_once(HINT_MARKER) {
            Some((message, hint)) => Self::new(message).hint(hint),
            None => Self::new(text),
        }
    }
}

impl fmt::Display for Invalid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        if let Some(hint) = &self.hint {
            write!(f, "{HINT_MARKER}{hint}")?;
        }
        Ok(())
    }
}

/// The candidate nearest to `typed`, if it is near enough for `typed` to be a misspelling of it.
///
/// Case is ignored, and about one character in three may differ. Of equally near candidates, the one that sorts first
/// is chosen.
pub fn suggest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    // Each comparison costs the product of the two lengths, and `typed` comes from outside.
    const LONGEST_NAME: usize = 300;
    if typed.len() > LONGEST_NAME {
        return None;
    }

    let typed = typed.to_lowercase();
    let most_edits = typed.len().div_ceil(3);
    let distances = candidates.into_iter().map(|name| (strsim::osa_distance(&typed, &name.to_lowercase()), name));
    let (edits, nearest) = distances.min()?;
    if edits <= most_edits { Some(nearest) } else { None }
}
