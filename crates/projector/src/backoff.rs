//! How long to wait after failures in a row.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

const SHORTEST_DELAY: Duration = Duration::from_millis(250);

/// Delays that double, with jitter, so that clusters which failed together are not tried again together.
pub(crate) struct Backoff {
    longest: Duration,
    delays: ExponentialBackoff,
    failures: usize,
}

impl Backoff {
    /// No delay is longer than `longest`.
    pub fn new(longest: Duration) -> Self {
        // Jitter adds up to as much again.
        let builder = ExponentialBuilder::new().with_min_delay(SHORTEST_DELAY).with_max_delay(longest / 2);
        Self { longest, delays: builder.with_jitter().without_max_times().build(), failures: 0 }
    }

    /// How many failures there have been in a row.
    pub fn failures(&self) -> usize {
        self.failures
    }

    /// Counts a failure, and returns how long to wait after it.
    pub fn next_delay(&mut self) -> Duration {
        self.failures += 1;
        self.delays.next().unwrap_or(self.longest)
    }

    /// Forgets the failures.
    pub fn reset(&mut self) {
        *self = Self::new(self.longest);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_grow_to_the_limit_and_begin_again_after_a_reset() {
        let longest = Duration::from_secs(4);
        let mut backoff = Backoff::new(longest);
        let delays: Vec<Duration> = (0..50).map(|_| backoff.next_delay()).collect();
        assert!(delays.iter().all(|delay| (SHORTEST_DELAY..=longest).contains(delay)), "{delays:?}");
        assert!(delays[49] >= longest / 2);

        backoff.reset();
        assert_eq!(backoff.failures(), 0);
        assert!(backoff.next_delay() <= 2 * SHORTEST_DELAY);
    }
}
