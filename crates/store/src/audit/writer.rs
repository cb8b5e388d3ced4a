//! Writes records in batches. Callers who need their record to be durable wait for the next write, and others only
//! queue theirs.

use std::{mem, sync::Arc, time::Duration};

use async_trait::async_trait;
use keelward_authority::audit::{AuditSink, Record};
use parking_lot::Mutex;
use tokio::{
    sync::{Notify, oneshot},
    time::{sleep, timeout},
};

use crate::{
    error::{Error, Result},
    store::Store,
};

/// How long a batch that nobody waits for gathers more records.
const BATCH_DELAY: Duration = Duration::from_millis(100);
const RETRY_DELAY: Duration = Duration::from_millis(100);
const WRITE_TIMEOUT: Duration = Duration::from_secs(35);
/// While the log cannot be written, this many records wait in memory. Past that, reads are refused too.
const MAX_QUEUED: usize = 50_000;

/// What is written in one transaction.
#[derive(Default)]
struct Batch {
    records: Vec<Record>,
    /// In the order in which they came, which is also that of their records.
    waiters: Vec<Waiter>,
}

/// A caller who waits for a batch to be durable.
struct Waiter {
    /// Where their record is in the batch, if they brought one.
    record_index: Option<usize>,
    /// Dropping it tells them that the write failed.
    written: oneshot::Sender<()>,
}

/// Takes audit records to the store.
pub(crate) struct Writer {
    store: Arc<Store>,
    next_batch: Mutex<Batch>,
    /// Signals that there is something in the next batch.
    has_work: Notify,
    /// Signals that someone waits for the next batch.
    has_waiter: Notify,
}

#[async_trait]
impl AuditSink for Writer {
    // Every read through the gateway comes here. It takes one lock, and only a batch's first record wakes the writer.
    fn queue(&self, record: Record) -> keelward_authority::Result<()> {
        let mut batch = self.next_batch.lock();
        if batch.records.len() >= MAX_QUEUED {
            return Err(Error::AuditUnavailable.into());
        }
        if batch.records.is_empty() {
            self.has_work.notify_one();
        }
        batch.records.push(record);
        Ok(())
    }

    async fn write(&self, record: Record) -> keelward_authority::Result<()> {
        Ok(self.wait_for_next_batch(Some(record)).await?)
    }
}

impl Writer {
    /// Nothing is written until [`Writer::run`] is polled.
    pub fn new(store: Arc<Store>) -> Self {
        Self { store, next_batch: Mutex::default(), has_work: Notify::new(), has_waiter: Notify::new() }
    }

    /// Returns once everything that has been queued so far is durable.
    pub async fn flush(&self) -> Result<()> {
        self.wait_for_next_batch(None).await
    }

    /// Writes one batch after another, for ever.
    pub async fn run(&self) {
        loop {
            self.has_work.notified().await;
            let _ = timeout(BATCH_DELAY, self.has_waiter.notified()).await;
            let batch = mem::take(&mut *self.next_batch.lock());
            let outcome = match timeout(WRITE_TIMEOUT, self.append(&batch.records)).await {
                Ok(outcome) => outcome,
                Err(_) => Err(Error::AuditUnavailable),
            };
            match outcome {
                Ok(()) => {
                    for waiter in batch.waiters {
                        // A waiter whose request was cancelled has gone.
                        let _ = waiter.written.send(());
                    }
                }
                Err(error) => {
                    tracing::error!(%error, queued = batch.records.len(), "the audit log cannot be written");
                    self.requeue(fail_waiters(batch));
                    sleep(RETRY_DELAY).await;
                }
            }
        }
    }

    async fn wait_for_next_batch(&self, record: Option<Record>) -> Result<()> {
        let written = self.add_waiter(record);
        self.has_work.notify_one();
        self.has_waiter.notify_one();
        written.await.map_err(|_| Error::AuditUnavailable)
    }

    fn add_waiter(&self, record: Option<Record>) -> oneshot::Receiver<()> {
        let (sender, receiver) = oneshot::channel();
        let mut batch = self.next_batch.lock();
        let mut record_index = None;
        if let Some(record) = record {
            record_index = Some(batch.records.len());
            batch.records.push(record);
        }
        batch.waiters.push(Waiter { record_index, written: sender });
        receiver
    }

    async fn append(&self, records: &[Record]) -> Result<()> {
        if records.is_empty() {
            return Ok(());
        }
        let mut transaction = self.store.pool.begin().await?;
        self.store.append_audit(&mut transaction, records).await?;
        transaction.commit().await?;
        Ok(())
    }

    /// Puts records in front of those that have come since.
    fn requeue(&self, records: Vec<Record>) {
        let mut batch = self.next_batch.lock();
        for waiter in &mut batch.waiters {
            if let Some(index) = &mut waiter.record_index {
                *index += records.len();
            }
        }
        batch.records.splice(..0, records);
        self.has_work.notify_one();
    }
}

/// Tells a batch's waiters that it failed, and returns the records that must still be written. The requests of those
/// who waited will not happen, so their records are dropped. The other requests have happened.
fn fail_waiters(batch: Batch) -> Vec<Record> {
    let Batch { mut records, waiters } = batch;
    // Going backwards leaves the earlier indexes as they are.
    for waiter in waiters.into_iter().rev() {
        if let Some(index) = waiter.record_index {
            records.remove(index);
        }
    }
    records
}
