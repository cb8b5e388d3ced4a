//! Shells as data. Nothing here does I/O, or reads a clock.
//!
//! The gateway passes a shell's bytes on unchanged, and shows a copy to an [`Observer`]. That takes the frames of
//! WebSocket or SPDY apart, learns the exit status, and for a recorded shell keeps a [`Transcript`] of [`Event`]s.
//!
//! **Frames that we read one way and the cluster another.** A client could hide its input in them. So only what
//! Kubernetes' own clients send is understood, and anything else is [`Unreadable`]. That closes a recorded shell before
//! the bytes are passed on. Any other shell goes on, and only its exit status is lost.
//!
//! **A password that is typed.** Input is kept only where there is no terminal. On a terminal, the output shows all
//! that was echoed.
//!
//! **A recording that attacks its reader.** Whoever had the shell chose every byte. [`SafeOutput`] lets through what
//! draws on a screen, and nothing that asks a terminal a question or reaches its clipboard.

mod event;
mod observer;
mod recording;
mod safe_output;
mod search;
mod status;
#[cfg(test)]
mod tests;
mod transcript;
mod wire;

pub use event::{Event, EventKind};
pub use observer::Observer;
pub use recording::{Ending, Recording, RecordingState, Transfer};
pub use safe_output::SafeOutput;
pub use search::{Hit, TextSearch};
pub use transcript::Transcript;
pub use wire::{Unreadable, Wire};
