//! Whether a caller still counts while something that they opened goes on.
//!
//! Two things run side by side. One asks the identity provider again in good time. The other waits on nobody, so a
//! lock, a revocation or the end of the provider's word is noticed at once, even while the provider hangs.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use keelward_authority::{Caller, Error};
use tokio::time::timeout;

use crate::{Identity, unauthenticated};

/// How long a stream outlives the provider's word. It lets a prompt provider answer after its settings were edited.
const GRACE: Duration = Duration::from_millis(750);
const RETRY_INTERVAL: Duration = Duration::from_secs(1);
/// Timers do not count the time for which a machine is suspended.
const LONGEST_SLEEP: Duration = Duration::from_secs(3600);

/// The time left until a moment, for a timer.
pub fn time_until(moment: Timestamp) -> Duration {
    Duration::try_from(moment.duration_since(Timestamp::now())).unwrap_or_default().min(LONGEST_SLEEP)
}

impl Identity {
    /// Resolves, with the reason, when the caller's credential stops counting.
    pub async fn credential_ended(self: &Arc<Self>, caller: &Caller) -> Error {
        tokio::select! {
            biased;
            why = self.withdrawn_or_lapsed(caller) => why,
            why = self.refused_on_renewal(caller) => why,
        }
    }

    async fn withdrawn_or_lapsed(&self, caller: &Caller) -> Error {
        let mut changes = self.authority.changes();
        let mut lapsed_at = None;
        loop {
            let now = Timestamp::now();
            let state = match self.authority.state() {
                Ok(state) => state,
                Err(why) => return why,
            };
            if let Err(why) = state.admit(caller, now) {
                return why;
            }
            let vouched_until = self.vouching(&state, &caller.principal).until;
            let look_again_at = if now < vouched_until {
                lapsed_at = None;
                vouched_until
            } else {
                *lapsed_at.get_or_insert(now) + GRACE
            };
            if look_again_at <= now {
                return unauthenticated("the identity provider has not answered, so it no longer vouches for you");
            }
            drop(state);
            let _ = timeout(time_until(look_again_at.min(caller.credential.ends_at)), changes.changed()).await;
        }
    }

    async fn refused_on_renewal(self: &Arc<Self>, caller: &Caller) -> Error {
        let mut changes = self.authority.changes();
        loop {
            // Boxed, so that a stream at rest does not carry the memory of a refresh.
            let pause = match Box::pin(self.confirm(caller)).await {
                Ok(until) => {
                    let renew_at = self.vouching(&self.authority.last_known(), &caller.principal).renew_at;
                    time_until(until.min(renew_at))
                }
                // Its last word still holds, and the other half ends the stream when that runs out.
                Err(Error::Unavailable(_)) if caller.job.is_none() => RETRY_INTERVAL,
                Err(why) => return why,
            };
            let _ = timeout(pause, changes.changed()).await;
        }
    }
}
