//! Parsers for the values of command-line arguments.

use anyhow::{Context, Result, bail};
use jiff::{Timestamp, civil::DateTime, tz::TimeZone};
use keelward_policy::syntax::Duration;

/// Splits `KEY=VALUE` at the first `=`.
pub fn key_value(text: &str) -> Result<(String, String)> {
    let (key, value) = text.split_once('=').context("write it as KEY=VALUE")?;
    Ok((key.into(), value.into()))
}

/// Parses a point in time: `2031-01-01T09:00:00Z`, a date (which means its start, in UTC), or how long ago, like `2h`.
pub fn moment(text: &str) -> Result<Timestamp> {
    if let Ok(time) = text.parse::<Timestamp>() {
        return Ok(time);
    }
    if let Ok(ago) = text.parse::<Duration>() {
        return Ok(Timestamp::now() - ago.signed());
    }
    if let Ok(date) = text.parse::<DateTime>()
        && let Ok(in_utc) = date.to_zoned(TimeZone::UTC)
    {
        return Ok(in_utc.timestamp());
    }
    bail!("write it like 2h, 7d, 2031-01-01 or 2031-01-01T09:00:00Z")
}

#[cfg(test)]
mod tests {
    use jiff::SignedDuration;

    use super::*;

    #[test]
    fn a_pair_is_split_at_its_first_equals_sign() {
        assert_eq!(key_value("query=a=b").unwrap(), ("query".to_owned(), "a=b".to_owned()));
        assert_eq!(key_value("env=").unwrap(), ("env".to_owned(), String::new()));
        assert!(key_value("env").is_err());
    }

    #[test]
    fn a_moment_without_an_offset_is_in_utc() {
        assert_eq!(moment("2031-01-01T09:00:00+02:00").unwrap().to_string(), "2031-01-01T07:00:00Z");
        assert_eq!(moment("2031-01-01T09:00:00").unwrap().to_string(), "2031-01-01T09:00:00Z");
        assert_eq!(moment("2031-01-01").unwrap().to_string(), "2031-01-01T00:00:00Z");
        assert!(moment("yesterday").is_err());
    }

    #[test]
    fn a_length_of_time_counts_back_from_now() {
        let two_hours = SignedDuration::from_hours(2);

        let earliest = Timestamp::now() - two_hours;
        let parsed = moment("2h").unwrap();
        let latest = Timestamp::now() - two_hours;

        assert!((earliest..=latest).contains(&parsed), "{parsed}");
    }
}
