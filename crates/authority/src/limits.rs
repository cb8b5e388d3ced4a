//! How much one principal may ask for, so that a client in a loop costs nobody else anything.

use std::{num::NonZeroU32, time::Duration};

use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter, clock::Clock};
use keelward_policy::syntax::Principal;

use crate::{Error, Result};

/// A principal who has been quiet may send this many seconds' worth of requests at once.
const BURST_SECONDS: NonZeroU32 = NonZeroU32::new(4).unwrap();

/// The limits for each principal, on one replica. Zero is no limit.
#[derive(Debug, Clone, Copy, Default)]
pub struct Limits {
    /// Requests that are allowed. Changes to the ledger, such as locks, do not count and are never held back.
    pub requests_per_second: u32,
    /// Requests that are refused.
    pub refusals_per_minute: u32,
}

/// Counts one sort of request for each principal.
pub(crate) struct Limiter {
    counts: Option<DefaultKeyedRateLimiter<Principal>>,
    /// The limit, in words that follow "more than".
    limit: String,
}

impl Limiter {
    pub fn of_requests(limits: Limits) -> Self {
        let quota = |rate: NonZeroU32| Quota::per_second(rate).allow_burst(rate.saturating_mul(BURST_SECONDS));
        Self {
            counts: NonZeroU32::new(limits.requests_per_second).map(quota).map(RateLimiter::keyed),
            limit: format!("{} requests a second", limits.requests_per_second),
        }
    }

    pub fn of_refusals(limits: Limits) -> Self {
        Self {
            counts: NonZeroU32::new(limits.refusals_per_minute).map(Quota::per_minute).map(RateLimiter::keyed),
            limit: format!("{} refused requests a minute", limits.refusals_per_minute),
        }
    }

    /// Counts a request, unless it is one too many.
    pub fn count(&self, who: &Principal) -> Result<()> {
        let Some(counts) = &self.counts else { return Ok(()) };
        counts.check_key(who).map_err(|refusal| Error::RateLimited {
            why: format!("{who} has sent more than {}", self.limit),
            retry_after: Duration::from_secs(refusal.wait_time_from(counts.clock().now()).as_secs() + 1),
        })
    }

    /// Forgets those who have been quiet for so long that it makes no difference.
    pub fn forget_the_quiet(&self) {
        if let Some(counts) = &self.counts {
            counts.retain_recent();
        }
    }
}
