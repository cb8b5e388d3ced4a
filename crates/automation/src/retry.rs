//! What background work does when it fails.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use keelward_authority::Result;

/// Logs a failure that has no caller to be told.
pub(crate) fn log_failure(doing: &str, outcome: Result<()>) {
    if let Err(error) = outcome {
        tracing::warn!(%error, "{doing} failed");
    }
}

/// Endless delays between attempts. They are at most `first`, twice that, and so on up to `longest`.
pub(crate) fn retry_delays(first: Duration, longest: Duration) -> impl Iterator<Item = Duration> + Send {
    // Jitter makes a delay up to twice as long.
    let delays = ExponentialBuilder::new()
        .with_min_delay(first / 2)
        .with_max_delay(longest)
        .with_jitter()
        .without_max_times()
        .build();
    delays.map(move |delay| delay.min(longest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_grow_to_the_longest_and_never_run_out() {
        let longest = Duration::from_secs(600);
        let delays: Vec<Duration> = retry_delays(Duration::from_secs(1), longest).take(1000).collect();

        assert!((Duration::from_millis(500)..=Duration::from_secs(1)).contains(&delays[0]));
        assert!((Duration::from_secs(4)..=Duration::from_secs(8)).contains(&delays[3]));
        assert!(delays.iter().all(|delay| *delay <= longest));
        assert_eq!(delays[999], longest);
    }
}
