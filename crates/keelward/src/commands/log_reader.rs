//! Keeping track of a pass over the audit log, which the server reads one part for each request.

use indicatif::ProgressBar;

use crate::{
    client::graphql::{
        impact::LogProgress,
        scalars::{DateTime, Int},
    },
    output::progress_bar,
};

/// How far a pass has come. It shows a progress bar until it is dropped.
pub struct LogReader {
    bar: ProgressBar,
    position: Option<Int>,
    first_record_at: Option<DateTime>,
    is_finished: bool,
}

impl LogReader {
    /// Begins a pass.
    pub fn start() -> Self {
        Self { bar: progress_bar("reading the audit log"), position: None, first_record_at: None, is_finished: false }
    }

    /// What to pass as `after` to get the next part.
    pub fn position(&self) -> Option<Int> {
        self.position
    }

    /// Whether the last part has been read.
    pub fn is_finished(&self) -> bool {
        self.is_finished
    }

    /// The time of the first record that was read, if there was one.
    pub fn first_record_at(&self) -> Option<DateTime> {
        self.first_record_at
    }

    /// Moves past a part that the server has answered for.
    pub fn advance(&mut self, progress: &LogProgress) {
        let read = u64::try_from(progress.read.0).unwrap_or(0);
        let remaining = u64::try_from(progress.remaining.0).unwrap_or(0);
        self.bar.inc(read);
        self.bar.set_length(self.bar.position() + remaining);

        if self.first_record_at.is_none() {
            self.first_record_at = progress.from;
        }
        self.position = progress.next;
        self.is_finished = progress.next.is_none();
    }
}
