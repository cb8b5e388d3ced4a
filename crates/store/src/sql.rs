//! Small parts of queries.

use std::time::Duration;

use itertools::Itertools;
use jiff::Timestamp;

/// SQLite looks placeholders up one by one, so a longer insert is a slower one.
pub(crate) const ROWS_PER_INSERT: usize = 16;

/// The present, as times are stored: in milliseconds since 1970.
pub(crate) fn now() -> i64 {
    Timestamp::now().as_millisecond()
}

/// A length of time, as it is added to a stored time. It is never so long that the sum overflows.
pub(crate) fn milliseconds(life: Duration) -> i64 {
    life.as_millis().min(i64::MAX as u128 / 2) as i64
}

/// The placeholders of an insert, such as `($1,$2),($3,$4)`.
pub(crate) fn placeholders(rows: usize, columns: usize) -> String {
    let placeholders_of = |row: usize| (1..=columns).map(|column| format!("${}", row * columns + column)).join(",");
    (0..rows).map(|row| format!("({})", placeholders_of(row))).join(",")
}

/// PostgreSQL's text cannot hold a NUL. A body keeps one as a JSON escape, and a column leaves it out.
pub(crate) fn without_nul(text: &str) -> String {
    text.replace('\0', "")
}
