//! Recorded shells, for those who may read them. The gateway makes them.

mod export;
mod listing;
mod scans;

pub use export::export;
pub use keelward_store::recordings::{RecordingFilter, StoredRecording};
pub use listing::{end, get, list};
pub use scans::{Scan, search, verify};
