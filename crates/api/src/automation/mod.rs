//! Automation that acts as itself.
//!
//! There is no system identity. Whoever starts a playbook is checked once, for that. Every step is then an
//! operation of the playbook's own principal, and whatever a notification or a collector does is one of theirs,
//! with the same permits and the same way to a cluster as a person's.

pub mod catalogue;
mod collect;
pub mod connection;
mod events;
mod notify;
pub mod runs;
mod steps;
mod template;

use std::{sync::Arc, time::Duration};

use keelward_authority::{Caller, Error, Operation, Result, State};
use keelward_policy::{
    object::{Key, Object},
    syntax::Principal,
};

use crate::Api;

/// How often schedules and queues are looked at.
const TICK: Duration = Duration::from_millis(500);

impl Api {
    /// Runs schedules and deliveries whenever this replica holds the lease.
    pub async fn automate(self: Arc<Self>) {
        let all = || async {
            tokio::join!(events::watch(&self), notify::deliver(&self), collect::schedule(&self), runs::sweep(&self))
        };
        self.authority.lead("automation", all).await;
    }

    /// An operation of a piece of automation. `credential` stands for its token in the audit log.
    fn act_as(&self, object: &Key, acting_for: Option<Principal>, credential: &str, doing: &str) -> Result<Operation> {
        let principal = object.principal().ok_or_else(|| Error::internal(format!("{object} is no principal")))?;
        Ok(self.authority.operation(Caller { acting_for, ..Caller::vouched_for(principal, credential) }, doing, None))
    }
}

fn find<'a>(state: &'a State, key: &Key) -> Result<&'a Arc<Object>> {
    state.records.objects.get(key).ok_or_else(|| Error::NotFound(format!("{key} does not exist")))
}

/// A background pass that failed is logged, and the next one tries again.
fn log_failure(doing: &str, outcome: Result<()>) {
    if let Err(error) = outcome {
        tracing::warn!(%error, "{doing} failed");
    }
}
