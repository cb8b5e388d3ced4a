//! Finding text in a recording, as it stood on the screen: without colours, and whole though it came key by key.

use vte::{Params, Parser, Perform};

use crate::event::{Event, EventKind};

/// A line that grows past this many bytes is searched, and then goes on from its last few.
const LONGEST_LINE: usize = 8192;
/// How many characters are shown on each side of a hit.
const CONTEXT: usize = 80;
const BACKSPACE: u8 = 8;

/// Where some text was found in one recording.
#[derive(Debug, Clone, PartialEq)]
pub struct Hit {
    /// When the first line that has it began.
    pub seconds: f64,
    /// That line, or the part of it around the text.
    pub line: String,
    /// How many lines have it.
    pub count: u64,
}

/// A search of one recording for one text, in any letter case.
pub struct TextSearch {
    output: (Parser, Lines),
    input: (Parser, Lines),
}

/// Puts the characters of one direction together into lines.
struct Lines {
    wanted: String,
    line: String,
    line_began: f64,
    now: f64,
    hit: Option<Hit>,
}

impl TextSearch {
    /// The most bytes that can be looked for.
    pub const LONGEST_TEXT: usize = 1024;

    /// Begins a search, with the command of the recording.
    pub fn new(wanted: &str, command: &[String]) -> Self {
        let lines =
            || Lines { wanted: wanted.to_lowercase(), line: String::new(), line_began: 0.0, now: 0.0, hit: None };
        let mut search = Self { output: (Parser::new(), lines()), input: (Parser::new(), lines()) };
        search.input.1.line = command.join(" ");
        search.input.1.end_line();
        search
    }

    /// Reads the recording's next event.
    pub fn read(&mut self, event: &Event) {
        let (parser, lines) = match event.kind {
            EventKind::Output => &mut self.output,
            EventKind::Input => &mut self.input,
            EventKind::Resize | EventKind::Marker => return,
        };
        lines.now = event.seconds;
        parser.advance(lines, event.text.as_bytes());
    }

    /// What was found, if anything.
    pub fn finish(self) -> Option<Hit> {
        let hits = [self.input.1, self.output.1].into_iter().filter_map(|mut lines| {
            lines.end_line();
            lines.hit
        });
        hits.reduce(|one, other| {
            let count = one.count + other.count;
            Hit { count, ..if other.seconds < one.seconds { other } else { one } }
        })
    }
}

impl Lines {
    /// Begins a new line, and says whether the last one had the text.
    fn end_line(&mut self) -> bool {
        let lower_case = self.line.to_lowercase();
        let position = lower_case.find(&self.wanted);
        match (position, &mut self.hit) {
            (None, _) => {}
            (Some(_), Some(hit)) => hit.count += 1,
            (Some(position), None) => {
                let skipped = lower_case[..position].chars().count().saturating_sub(CONTEXT);
                let line = self.line.chars().skip(skipped).take(self.wanted.len() + 2 * CONTEXT).collect();
                self.hit = Some(Hit { seconds: self.line_began, line, count: 1 });
            }
        }
        self.line.clear();
        position.is_some()
    }
}

impl Perform for Lines {
    fn print(&mut self, character: char) {
        if self.line.len() > LONGEST_LINE {
            let tail =
                self.line[self.line.floor_char_boundary(self.line.len() - TextSearch::LONGEST_TEXT)..].to_owned();
            if !self.end_line() {
                self.line = tail;
            }
        }
        if self.line.is_empty() {
            self.line_began = self.now;
        }
        self.line.push(character);
    }

    fn execute(&mut self, byte: u8) {
        match byte {
            b'\n' | b'\r' => _ = self.end_line(),
            b'\t' => self.print('\t'),
            BACKSPACE => _ = self.line.pop(),
            _ => {}
        }
    }

    /// A program that draws a whole screen moves to each of its lines.
    fn csi_dispatch(&mut self, _: &Params, _: &[u8], _: bool, action: char) {
        if matches!(action, 'H' | 'f' | 'd') {
            self.end_line();
        }
    }
}
