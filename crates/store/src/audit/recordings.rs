//! Checking that the recordings which the log names are still there, as they were when their shells ended.

use std::collections::BTreeMap;

use futures::TryStreamExt;
use keelward_authority::{
    actions::{RECORDING_BEGUN_ACTION, RECORDING_EXPIRED_ACTION},
    audit::{Outcome, Record},
};
use sqlx::{AnyConnection, query_as};

use crate::{error::Result, store::Store};

/// The recordings that should exist, by ID, each with its digest if the log has that.
#[derive(Default)]
pub(super) struct ExpectedRecordings(BTreeMap<String, Option<String>>);

impl ExpectedRecordings {
    /// Takes the next record of the log.
    pub fn take_in(&mut self, record: Record) {
        if !record.recording_digest.is_empty() {
            self.0.insert(record.recording, Some(record.recording_digest));
        } else if record.outcome == Outcome::Allowed && record.action == RECORDING_BEGUN_ACTION {
            self.0.insert(record.recording, None);
        } else if record.outcome == Outcome::Allowed && record.action == RECORDING_EXPIRED_ACTION {
            self.0.remove(&record.recording);
        }
    }

    /// What is wrong with the rows of recordings, as of the moment of the log. No chunk is read.
    pub async fn faults(mut self, store: &Store, snapshot: &mut AnyConnection) -> Result<Vec<String>> {
        let mut faults = Vec::new();
        let mut rows = query_as(store.select_recordings("")).fetch(snapshot);
        while let Some(row) = rows.try_next().await? {
            let stored = store.open_row(row);
            let last_digest = self.0.remove(&stored.recording.id).flatten();
            let was_put_back =
                last_digest.is_some() && (last_digest != stored.digest || stored.recording.ending.is_none());
            if stored.digest.is_none() || was_put_back {
                faults.push(format!("the recording {} was altered", stored.recording.id));
            }
        }
        faults.extend(self.0.keys().map(|id| format!("the recording {id} was removed")));
        Ok(faults)
    }
}
