//! Warnings: what is valid, and probably not what its author meant.
//!
//! `warnings` says which checks each kind of object gets, and has the small ones. `linter` holds what the checks
//! share. The larger checks have a file each.

mod guesses;
mod linter;
mod overlaps;
mod readiness;
mod suspects;
mod warnings;
mod ways_around;
