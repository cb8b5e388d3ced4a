//! Sending the audit log to a Connection. The cursor moves only once a batch has been accepted, so a record may arrive
//! twice, and is never left out.

use std::{convert::Infallible, sync::Arc, time::Duration};

use http::Method;
use keelward_authority::{Error, Operation, Permit, Result, SystemActor, actions::PushAudit};
use keelward_policy::object::{Key, Object};
use keelward_store::{Lease, audit::Filter};
use serde_json::Value;
use tokio::time::sleep;
use tracing::Instrument;

use crate::{automation::Automation, connection::call::send, retry::retry_delays};

const POLL_INTERVAL: Duration = Duration::from_secs(1);
const LONGEST_RETRY_DELAY: Duration = Duration::from_secs(30);

const MOST_RECORDS: usize = 500;
/// A batch is full once it has this many bytes. With one more record it is still under the megabyte that many receivers
/// take at most.
const FULL_BATCH: usize = 512 << 10;

impl Automation {
    /// Sends the log to the Connection whenever this replica holds the lease. It never returns.
    pub async fn feed_audit_log(self: Arc<Self>, actor: SystemActor, connection: Key) {
        let feed = || async {
            let operation = actor.operation("push");
            let mut feed = Feed { automation: &self, operation: &operation, connection: &connection, permit: None };
            feed.run().instrument(operation.span()).await
        };
        self.control().ledger().lead(Lease::audit_feed(), feed).await;
    }
}

struct Feed<'a> {
    automation: &'a Automation,
    operation: &'a Operation,
    connection: &'a Key,
    /// With the Connection as it was when the permit was given.
    permit: Option<(Permit<PushAudit>, Arc<Object>)>,
}

impl Feed<'_> {
    async fn run(&mut self) -> Infallible {
        let new_delays = || retry_delays(POLL_INTERVAL, LONGEST_RETRY_DELAY);
        let mut delays = new_delays();
        loop {
            match self.send_all().await {
                Ok(()) => {
                    delays = new_delays();
                    sleep(POLL_INTERVAL).await;
                }
                Err(error) => {
                    tracing::warn!(%error, "cannot send the audit log; its records wait");
                    sleep(delays.next().unwrap_or(LONGEST_RETRY_DELAY)).await;
                }
            }
        }
    }

    /// Sends batches until one is not full.
    async fn send_all(&mut self) -> Result<()> {
        let automation = self.automation;
        while send_batch(automation, self.current_permit().await?).await? {}
        Ok(())
    }

    async fn current_permit(&mut self) -> Result<&Permit<PushAudit>> {
        let state = self.operation.state()?;
        let connection = state.find_object(self.connection)?;
        let permit = match self.permit.take() {
            Some((permit, permitted)) if permitted == *connection => permit,
            _ => PushAudit::permit(self.operation, &state).await?,
        };
        Ok(&self.permit.insert((permit, connection.clone())).0)
    }
}

/// Sends the records that follow the cursor, if there are any, and says whether the batch was full.
async fn send_batch(automation: &Automation, permit: &Permit<PushAudit>) -> Result<bool> {
    let store = automation.store();
    let position = store.feed_position(permit).await?;
    let filter = Filter { after: Some(position), ..Filter::default() };
    let waiting = store.audit(&permit.reading(), &filter, MOST_RECORDS).await?.entries;

    let mut batch: Vec<Value> = Vec::new();
    let mut size = 0;
    for entry in &waiting {
        if size >= FULL_BATCH {
            break;
        }
        let record = serde_json::to_value(entry).map_err(Error::internal)?;
        size += record.to_string().len();
        batch.push(record);
    }
    let Some(last) = waiting[..batch.len()].last() else { return Ok(false) };
    let is_full = size >= FULL_BATCH || batch.len() == MOST_RECORDS;

    send(automation, &permit.connecting(), Method::POST, "", Some(batch.into())).await?;
    store.advance_feed(permit, last.id).await?;
    if position > 0 && waiting[0].id > position + 1 {
        tracing::error!(
            after = position,
            "a replica without --audit-connection has removed audit records that were not sent"
        );
    }
    Ok(is_full)
}
