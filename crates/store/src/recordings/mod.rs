//! Recorded shells. Each has a row that says what it is, and a series of chunks with its events. The chunks are in the
//! database, or in a bucket.
//!
//! **A stolen database, bucket or backup.** The row and the chunks are compressed and sealed, with a key of the
//! recording's own.
//!
//! **A changed, removed or reordered chunk.** Each is sealed for its place in its recording. The row has their number
//! and a digest of them all.
//!
//! **A removed recording, or one that is put back to an earlier moment.** The audit log has its beginning, and its last
//! digest. Verifying the log compares those with the rows.

mod bucket;
mod location;
mod read;
mod retention;
mod row;
mod sealing;
mod write;

pub(crate) use bucket::Bucket;
pub use read::{Position, RecordingFilter};
pub use row::StoredRecording;
pub use write::OpenRecording;
