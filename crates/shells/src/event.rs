//! One thing that happened in a shell. Events are stored as the lines of asciicast v2, so this is a stored format.

use serde::{Deserialize, Serialize};

/// What an [`Event`] is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum EventKind {
    /// Text on standard output or standard error.
    #[serde(rename = "o")]
    Output,
    /// Text on standard input, where there is no terminal.
    #[serde(rename = "i")]
    Input,
    /// A new size of the terminal, such as `80x24`.
    #[serde(rename = "r")]
    Resize,
    /// A remark of Keelward's own.
    #[serde(rename = "m")]
    Marker,
}

/// One thing that happened in a shell.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(from = "Line", into = "Line")]
pub struct Event {
    /// How long after the shell opened.
    pub seconds: f64,
    /// What sort of thing it was.
    pub kind: EventKind,
    /// What was written.
    pub text: String,
}

#[derive(Serialize, Deserialize)]
struct Line(f64, EventKind, String);

impl From<Line> for Event {
    fn from(Line(seconds, kind, text): Line) -> Self {
        Self { seconds, kind, text }
    }
}

impl From<Event> for Line {
    fn from(event: Event) -> Self {
        Self(event.seconds, event.kind, event.text)
    }
}

impl Event {
    /// Reads whole lines of events.
    pub fn parse_lines(lines: &[u8]) -> serde_json::Result<Vec<Self>> {
        serde_json::Deserializer::from_slice(lines).into_iter().collect()
    }

    /// Adds the event's line to some others.
    pub fn write_line(self, lines: &mut Vec<u8>) {
        // Nothing can go wrong in writing a number and two texts to memory.
        let _ = serde_json::to_writer(&mut *lines, &Line::from(self));
        lines.push(b'\n');
    }

    /// The columns and the rows of a resize.
    pub fn size(&self) -> Option<(u16, u16)> {
        if self.kind != EventKind::Resize {
            return None;
        }
        let (columns, rows) = self.text.split_once('x')?;
        Some((columns.parse().ok()?, rows.parse().ok()?))
    }
}
