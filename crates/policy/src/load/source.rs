//! The text of one file, and positions in it.

use serde::{Deserialize, Serialize};
use serde_saphyr::Location;

use crate::{Invalid, Position};

/// How many characters of a long line are shown on each side of a problem.
const EXCERPT_MARGIN: usize = 80;

/// One file of YAML or JSON, already read.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Source {
    /// What problems call the file. It is never opened.
    pub name: String,
    /// The file's contents.
    pub text: String,
}

impl Source {
    /// A file with this name and these contents.
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self { name: name.into(), text: text.into() }
    }

    /// Decodes the contents as UTF-8, or as UTF-16 if they start with its byte order mark.
    pub fn from_bytes(name: impl Into<String>, bytes: &[u8]) -> Result<Self, Invalid> {
        let name = name.into();
        let (text, _encoding, is_malformed) = encoding_rs::UTF_8.decode(bytes);
        if is_malformed {
            return Err(Invalid::new(format!("{name} is not UTF-8 text")).hint("save it as UTF-8"));
        }
        Ok(Self::new(name, text))
    }

    /// The position of a location that the parser gave. It scans the text for the line.
    pub(super) fn position(&self, location: Location) -> Position {
        self.position_on_line(location, self.text.lines().nth(line_index(location)).unwrap_or_default().chars())
    }

    /// Like [`Self::position`], for a caller that has already found the line.
    pub(super) fn position_on_line(&self, location: Location, line: impl Iterator<Item = char>) -> Position {
        let column = (location.column() as usize).max(1);
        let skipped = (column - 1).saturating_sub(EXCERPT_MARGIN);
        let shown = line.skip(skipped).take(2 * EXCERPT_MARGIN);

        // The excerpt is printed, so a control character in it could move the caret or command the terminal.
        let excerpt = shown.map(|c| if c.is_control() { ' ' } else { c }).collect();
        Position {
            file: self.name.clone(),
            line: line_index(location) + 1,
            column,
            excerpt,
            caret: column - 1 - skipped,
        }
    }
}

/// The location's line, counted from 0.
pub(super) fn line_index(location: Location) -> usize {
    (location.line() as usize).saturating_sub(1)
}
