//! What a command prints. Results go to stdout, and everything else goes to stderr.
//!
//! Much of what is printed was written by other users, so text for people has its control characters escaped first.

mod exit;
mod format;
mod tables;
mod terminal;

pub use self::{
    exit::{Finding, finding_if, is_broken_pipe},
    format::Format,
    tables::{Cell, facts, shell_line, table},
    terminal::{one_line, progress_bar, say},
};
