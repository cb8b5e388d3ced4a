//! What the two protocols have in common.

/// Why a shell's bytes cannot be followed any further.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Unreadable(pub(crate) &'static str);

/// One of the streams inside a shell's connection.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Channel {
    Stdin,
    Stdout,
    Stderr,
    /// Says how the command ended.
    Status,
    /// Has the terminal's sizes.
    Resize,
}

/// Who sent some bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sender {
    Client,
    Cluster,
}

/// Takes the bytes of each channel, in the pieces in which they arrive.
pub(crate) type OnData<'a> = &'a mut dyn FnMut(Channel, &[u8]);

/// Takes up to `most` bytes off the front.
pub(super) fn take_up_to<'a>(bytes: &mut &'a [u8], most: usize) -> &'a [u8] {
    let (taken, rest) = bytes.split_at(most.min(bytes.len()));
    *bytes = rest;
    taken
}
