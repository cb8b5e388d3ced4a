//! Who gains and loses which actions, and where, between two policies.
//!
//! Nothing is reasoned out here: both engines are asked, and their answers compared. The work is in asking little.
//!
//! 1. Principals with the same bindings form a cohort, and one of them is asked about (`cohort`).
//! 2. Actions that all of a cohort's bindings treat alike form a group, and one of them is asked about (`actions`).
//! 3. Each group is tried under both policies (`comparison`), in clusters (`kubernetes`), where the change can
//!    reach (`reach`), and on Keelward's own resources (`platform`). Where there are no real resources to try, some are made up (`samples`).
//! 4. Cohorts whose answers differ in the same way are reported together (`report`).

mod actions;
mod cohort;
mod comparison;
mod kubernetes;
mod platform;
mod reach;
mod report;
mod samples;

pub use report::Shift;
