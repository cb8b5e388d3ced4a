//! From the wall clock, by which rights expire, to timers.

use std::time::Duration;

use jiff::Timestamp;

/// Timers do not count the time for which a machine is suspended.
const LONGEST_SLEEP: Duration = Duration::from_secs(3600);

/// How long to sleep before looking again at something that is due at `moment`.
pub fn time_until(moment: Timestamp) -> Duration {
    let remaining = Duration::try_from(moment.duration_since(Timestamp::now())).unwrap_or_default();
    remaining.min(LONGEST_SLEEP)
}

/// The next of a series of times that also serve as its order: `now`, unless the clock that gave `last` was ahead.
pub fn next_after(last: Timestamp, now: Timestamp) -> Timestamp {
    now.max(last + jiff::SignedDuration::from_micros(1))
}

/// A new ID that sorts after those of earlier milliseconds.
pub fn time_ordered_id(now: Timestamp) -> String {
    format!("{:011x}{:07x}", now.as_millisecond(), rand::random::<u32>() >> 4)
}
