//! Lengths of time.

use std::{fmt, str::FromStr};

use jiff::{SignedDuration, Span, SpanRelativeTo};

use super::written_as_text;
use crate::Invalid;

written_as_text!(Duration);

/// Ten years of 366 days.
const MOST_HOURS: i64 = 10 * 366 * 24;

/// A positive length of time of at most ten years, such as `90s`, `1h30m` or `7d`. A day is 24 hours.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Duration(SignedDuration);

impl Duration {
    /// A number of seconds. This is meant for constants: unlike parsing, it does not check the range.
    pub const fn from_secs(seconds: i64) -> Self {
        Self(SignedDuration::from_secs(seconds))
    }

    /// The length as jiff's type, for arithmetic on timestamps.
    pub fn signed(self) -> SignedDuration {
        self.0
    }

    /// The length as the standard library's type, for timers.
    pub fn unsigned(self) -> std::time::Duration {
        self.0.unsigned_abs()
    }
}

impl FromStr for Duration {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let length = text.parse::<Span>().and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
        match length {
            Ok(length) if length.is_positive() && length.as_hours() <= MOST_HOURS => Ok(Self(length)),
            _ => Err(Invalid::new(format!("{text:?} is not a length of time"))
                .hint("write it like 90s, 30m, 1h30m or 7d, up to ten years")),
        }
    }
}

impl fmt::Display for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Jiff's alternate form is `1h 30m`.
        let spaced = format!("{:#}", self.0);
        f.write_str(&spaced.replace(' ', ""))
    }
}
