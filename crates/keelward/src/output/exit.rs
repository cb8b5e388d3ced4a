//! The two ways in which a command ends early without an error message.

use std::io;

use anyhow::Result;

/// The command worked, and its answer is no, as when `check` refuses or `test` has a failing case.
///
/// The result has been printed already, so this only sets the exit status to 1.
#[derive(Debug, thiserror::Error)]
#[error("a finding")]
pub struct Finding;

/// Fails with a [`Finding`] if `found` is true.
pub fn finding_if(found: bool) -> Result<()> {
    if found { Err(Finding.into()) } else { Ok(()) }
}

/// Whether the error only means that the reader has all that it wants, as with `keelward audit list | head`.
pub fn is_broken_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref().is_some_and(|error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe)
}
