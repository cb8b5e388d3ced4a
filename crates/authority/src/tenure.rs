//! The right to write to some clusters, for a time that a stopped process cannot outlast.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;
use uuid::Uuid;

/// One unbroken hold on a shard's lease. Nobody else can have the lease before it ends.
#[derive(Debug)]
pub struct Tenure {
    term: String,
    state: Mutex<TenureState>,
}

#[derive(Debug)]
struct TenureState {
    ends_at: Instant,
    /// Writes that were let go, and that may still land.
    unanswered_writes: usize,
}

impl Tenure {
    /// A tenure that lasts until then, unless it is extended.
    pub fn until(ends_at: Instant) -> Self {
        Self { term: Uuid::new_v4().to_string(), state: Mutex::new(TenureState { ends_at, unanswered_writes: 0 }) }
    }

    /// Tells it from every other tenure, of any replica.
    pub fn term(&self) -> &str {
        &self.term
    }

    /// Whether it has not ended yet.
    pub fn is_held(&self) -> bool {
        Instant::now() < self.state.lock().ends_at
    }

    /// Says whether a write may go that lands within `longest` or never. If so, it counts as unanswered.
    pub fn begin_write(&self, longest: Duration) -> bool {
        let mut state = self.state.lock();
        let is_covered = Instant::now() + longest < state.ends_at;
        if is_covered {
            state.unanswered_writes += 1;
        }
        is_covered
    }

    /// Notes that a write which [`Tenure::begin_write`] let go has landed, or never will.
    pub fn end_write(&self) {
        self.state.lock().unanswered_writes -= 1;
    }

    /// Moves its end, unless that has passed: someone else may have held the lease since.
    pub fn extend(&self, ends_at: Instant) -> bool {
        let mut state = self.state.lock();
        let is_held = Instant::now() < state.ends_at;
        if is_held {
            state.ends_at = ends_at;
        }
        is_held
    }

    /// Ends it now, and says whether the lease may pass on at once, because no write can still land.
    pub fn end(&self) -> bool {
        let mut state = self.state.lock();
        state.ends_at = Instant::now();
        state.unanswered_writes == 0
    }
}
