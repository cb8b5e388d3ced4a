//! Running a table of test cases, so that one failure does not hide the others.

use std::{
    fmt::Debug,
    panic::{AssertUnwindSafe, catch_unwind},
};

/// Runs `check` on every case in order, even after one has panicked, and then fails with a list of those that did.
///
/// Each panic prints its own message when it happens. The list shows the first 500 characters of each failed case, so
/// a case with a long input should begin with its name.
#[track_caller]
pub fn check_each<T: Debug>(cases: impl IntoIterator<Item = T>, mut check: impl FnMut(T)) {
    let mut failed = Vec::new();
    for case in cases {
        let shown = format!("{case:?}");
        if catch_unwind(AssertUnwindSafe(|| check(case))).is_err() {
            failed.push(format!("{shown:.500}"));
        }
    }
    assert!(failed.is_empty(), "these cases failed:\n{}", failed.join("\n"));
}
