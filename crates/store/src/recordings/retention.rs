//! Removing recordings that are past their retention.

use jiff::Timestamp;
use keelward_authority::{Operation, Permit, actions::ExpireRecording};
use sqlx::{query, query_scalar};

use super::row::Body;
use crate::{error::Result, store::Store};

/// SQLite has one writer at a time, so a large recording goes in steps.
const CHUNKS_PER_DELETE: i64 = 32;

impl Store {
    /// Removes each recording whose shell ended before `cutoff`, with a record in the audit log.
    pub(crate) async fn expire_recordings(
        &self,
        operation: &Operation,
        cutoff: Timestamp,
    ) -> keelward_authority::Result<()> {
        for id in self.recordings_touched_before(cutoff).await? {
            let Some(stored) = self.recording_by_id(&id).await? else { continue };
            // The column is not sealed, and a forged date must not have retention remove the evidence.
            let sealed_time = stored.recording.ending.as_ref().map_or(stored.recording.started_at, |ending| ending.at);
            if let Some(digest) = stored.digest
                && sealed_time < cutoff
            {
                let body = Body { recording: stored.recording, chunks: stored.chunks, digest, is_expired: true };
                self.delete_recording(&ExpireRecording::permit(operation, &id).await?, &body).await?;
            }
        }
        Ok(())
    }

    async fn recordings_touched_before(&self, cutoff: Timestamp) -> Result<Vec<String>> {
        let select = query_scalar("SELECT id FROM recordings WHERE touched < $1").bind(cutoff.as_millisecond());
        Ok(select.fetch_all(&self.pools.searches).await?)
    }

    /// The row is marked first, so that nobody takes a missing chunk for tampering. It goes last, so that the next round
    /// finishes what this one could not.
    async fn delete_recording(&self, permit: &Permit<ExpireRecording>, body: &Body) -> Result<()> {
        let chunks = body.chunks;
        let mark = query("UPDATE recordings SET sealed = $1 WHERE id = $2");
        mark.bind(self.seal_body(body)?).bind(&permit.id).execute(&self.pools.writes).await?;

        let delete_from = |first: i64| {
            query("DELETE FROM recording_chunks WHERE recording = $1 AND number >= $2").bind(&permit.id).bind(first)
        };
        if let Some(bucket) = &self.bucket {
            // One more chunk than the row knows of may have been stored as its server died.
            bucket.delete(&permit.id, chunks).await?;
        }
        for first in (1..=chunks / CHUNKS_PER_DELETE).rev() {
            delete_from(first * CHUNKS_PER_DELETE).execute(&self.pools.writes).await?;
        }
        let mut transaction = self.pools.writes.begin().await?;
        delete_from(0).execute(&mut *transaction).await?;
        query("DELETE FROM recordings WHERE id = $1").bind(&permit.id).execute(&mut *transaction).await?;
        Ok(transaction.commit().await?)
    }
}
