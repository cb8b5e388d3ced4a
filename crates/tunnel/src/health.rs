//! Whether a tunnel can be relied on.

/// What is known of the other end.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Health {
    /// It has been heard from just now.
    Answering,
    /// It has missed two heartbeats. Its streams stay open, in case it was only slow.
    Silent,
    /// It is about to stop, and wants no new streams.
    Leaving,
    /// The tunnel has ended, and every stream with it.
    Closed,
}
