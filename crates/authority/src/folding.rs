//! Repeated refusals become one record with a count, so that a client in a loop cannot fill the audit log.

use std::{
    collections::HashMap,
    hash::{BuildHasher, RandomState},
};

use jiff::Timestamp;
use parking_lot::Mutex;

use crate::audit::Record;

/// Between two sweeps, the same refusal is recorded this often by itself before the rest are folded.
const RECORDED_SINGLY: u64 = 5;

/// The refusals since the last sweep.
#[derive(Default)]
pub(crate) struct Folds {
    /// By a keyed hash of all that a record says but its time, request ID and revision.
    seen: Mutex<HashMap<u64, Fold>>,
    hasher: RandomState,
}

#[derive(Default)]
struct Fold {
    recorded_singly: u64,
    /// The last of the others, with their count.
    folded: Option<Box<Record>>,
}

impl Fold {
    fn add(&mut self, record: Record) {
        let so_far = self.folded.as_ref().and_then(|folded| folded.count).unwrap_or(0);
        self.folded = Some(Box::new(Record { count: Some(so_far + 1), ..record }));
    }
}

impl Folds {
    /// Takes a refusal, and hands it back if it is to be recorded by itself.
    pub fn pass(&self, mut record: Record) -> Option<Record> {
        let key = self.key_of(&mut record);
        let mut seen = self.seen.lock();
        let fold = seen.entry(key).or_default();
        if fold.recorded_singly < RECORDED_SINGLY {
            fold.recorded_singly += 1;
            return Some(record);
        }
        fold.add(record);
        None
    }

    /// Takes a refusal that is only to be counted.
    pub fn count(&self, mut record: Record) {
        let key = self.key_of(&mut record);
        self.seen.lock().entry(key).or_default().add(record);
    }

    /// Whether the same refusal has come since the last sweep.
    pub fn has_seen(&self, record: &mut Record) -> bool {
        let key = self.key_of(record);
        self.seen.lock().contains_key(&key)
    }

    /// Begins again, and gives one record for each run of refusals that was folded, oldest first.
    pub fn sweep(&self) -> Vec<Record> {
        let seen = std::mem::take(&mut *self.seen.lock());
        let mut records: Vec<Record> = seen.into_values().filter_map(|fold| Some(*fold.folded?)).collect();
        records.sort_by_key(|record| record.time);
        records
    }

    /// It leaves the record as it was.
    fn key_of(&self, record: &mut Record) -> u64 {
        let time = std::mem::replace(&mut record.time, Timestamp::UNIX_EPOCH);
        let request_id = std::mem::take(&mut record.request_id);
        let revision = std::mem::take(&mut record.policy_version);
        let key = self.hasher.hash_one(&*record);
        (record.time, record.request_id, record.policy_version) = (time, request_id, revision);
        key
    }
}
