//! Group commit. Callers who need their record to be durable wait for the next write; others only queue theirs.

use std::{mem, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{
    sync::{Notify, oneshot},
    time::{sleep, timeout},
};

use super::Record;
use crate::{Error, Result, Store};

/// How long a queued record may wait for company.
const LINGER: Duration = Duration::from_millis(100);
/// While the log cannot be written, this many records wait in memory. Past that, reads are refused too.
const MOST_QUEUED: usize = 50_000;
const WRITE_TIMEOUT: Duration = Duration::from_secs(35);

#[derive(Default)]
struct Queue {
    records: Vec<Record>,
    /// Those who wait, each with the index of their record if they brought one.
    waiting: Vec<(Option<usize>, oneshot::Sender<()>)>,
}

pub struct Writer {
    store: Arc<Store>,
    queue: Mutex<Queue>,
    arrived: Notify,
    awaited: Notify,
}

impl Writer {
    /// Nothing is written until [`Writer::run`] is polled.
    pub fn new(store: Arc<Store>) -> Self {
        Self { store, queue: Mutex::default(), arrived: Notify::new(), awaited: Notify::new() }
    }

    pub fn queue(&self, record: Record) -> Result<()> {
        let mut queue = self.queue.lock();
        match queue.records.len() {
            MOST_QUEUED.. => return Err(Error::AuditUnavailable),
            0 => self.arrived.notify_one(),
            _ => {}
        }
        queue.records.push(record);
        Ok(())
    }

    /// Returns once the record is durable.
    pub async fn write(&self, record: Record) -> Result<()> {
        self.wait(Some(record)).await
    }

    /// Returns once everything queued so far is durable.
    pub async fn flush(&self) -> Result<()> {
        self.wait(None).await
    }

    async fn wait(&self, record: Option<Record>) -> Result<()> {
        let (sender, written) = oneshot::channel();
        {
            let mut queue = self.queue.lock();
            let index = record.is_some().then_some(queue.records.len());
            queue.records.extend(record);
            queue.waiting.push((index, sender));
        }
        self.arrived.notify_one();
        self.awaited.notify_one();
        written.await.map_err(|_| Error::AuditUnavailable)
    }

    pub async fn run(&self) {
        loop {
            self.arrived.notified().await;
            let _ = timeout(LINGER, self.awaited.notified()).await;
            let Queue { mut records, waiting } = mem::take(&mut *self.queue.lock());
            let Err(error) =
                timeout(WRITE_TIMEOUT, self.append(&records)).await.unwrap_or(Err(Error::AuditUnavailable))
            else {
                waiting.into_iter().for_each(|(_, sender)| sender.send(()).unwrap_or_default());
                continue;
            };
            tracing::error!(%error, queued = records.len(), "the audit log cannot be written");
            // The requests of those who waited will not happen. The others have, so their records go back in line.
            waiting.into_iter().rev().filter_map(|(index, _)| index).for_each(|index| drop(records.remove(index)));
            self.requeue(records);
            sleep(LINGER).await;
        }
    }

    fn requeue(&self, records: Vec<Record>) {
        let mut queue = self.queue.lock();
        queue.waiting.iter_mut().filter_map(|(index, _)| index.as_mut()).for_each(|index| *index += records.len());
        queue.records.splice(..0, records);
        self.arrived.notify_one();
    }

    async fn append(&self, records: &[Record]) -> Result<()> {
        if !records.is_empty() {
            let mut transaction = self.store.pool.begin().await?;
            self.store.append_audit(&mut transaction, records).await?;
            transaction.commit().await?;
        }
        Ok(())
    }
}
