//! The limits on one load as a whole.

use crate::Invalid;

/// The most text that can be loaded at once, in bytes, over all of the files.
pub const MAX_BYTES: usize = 64 << 20;

/// The most objects that can be loaded at once, over all of the files.
pub const MAX_OBJECTS: usize = 200_000;

/// The most problems that are reported about one object.
pub(super) const MAX_PROBLEMS_IN_OBJECT: usize = 20;

/// The error for input over [`MAX_BYTES`].
pub fn too_large() -> Invalid {
    Invalid::new(format!("the input is over the limit of {} MiB", MAX_BYTES >> 20))
}

/// The error for input over [`MAX_OBJECTS`].
pub(super) fn too_many() -> Invalid {
    Invalid::new(format!("the input is over the limit of {MAX_OBJECTS} objects"))
}
