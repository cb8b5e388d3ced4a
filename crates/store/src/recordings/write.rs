//! Writing a recording while its shell runs.

use base64::{Engine, prelude::BASE64_STANDARD};
use keelward_authority::{Permit, actions::RecordShell};
use keelward_shells::{Ending, Recording};
use sqlx::{AssertSqlSafe, query};

use super::{
    row::Body,
    sealing::{Part, digest_after},
};
use crate::{
    error::{Error, Result},
    store::Store,
};

/// The means of adding to one recording. It has what was last stored.
pub struct OpenRecording(Body);

impl Store {
    /// Stores a recording with no events yet, and so shows that it can be stored.
    pub async fn begin_recording(&self, permit: &Permit<RecordShell>, recording: Recording) -> Result<OpenRecording> {
        if recording.id != permit.id {
            return Err(Error::NotCovered(format!("the recording {}", recording.id)));
        }
        let mut open = OpenRecording(Body { recording, ..Body::default() });
        self.append_to_recording(&mut open, &[]).await?;
        Ok(open)
    }

    /// Adds whole lines of events, as one chunk.
    pub async fn append_to_recording(&self, open: &mut OpenRecording, lines: &[u8]) -> Result<()> {
        let Body { recording, chunks: number, digest, .. } = open.0.clone();
        let sealed = self.seal_part(&recording.id, Part::Chunk(number), lines)?;
        let next = Body { recording, chunks: number + 1, digest: digest_after(&digest, &sealed), is_expired: false };
        match &self.bucket {
            Some(bucket) => {
                bucket.put(&next.recording.id, number, sealed).await?;
                self.write_row(&next, None).await?;
            }
            None => self.write_row(&next, Some((number, sealed))).await?,
        }
        open.0 = next;
        Ok(())
    }

    /// Says that its shell goes on, though nothing has happened in it.
    pub async fn touch_recording(&self, open: &OpenRecording) -> Result<()> {
        self.write_row(&open.0, None).await
    }

    /// Stores how its shell ended, and returns its digest.
    pub async fn finish_recording(&self, open: &mut OpenRecording, ending: Ending) -> Result<String> {
        open.0.recording.ending = Some(ending);
        self.write_row(&open.0, None).await?;
        Ok(open.0.digest.clone())
    }

    /// Writes the row, together with the new chunk if that is for the database.
    async fn write_row(&self, body: &Body, chunk: Option<(i64, Vec<u8>)>) -> Result<()> {
        let Recording { id, started_at, principal, cluster, .. } = &body.recording;
        let sql = format!(
            "INSERT INTO recordings VALUES ($1, $2, {}, $3, $4, $5)
             ON CONFLICT (id) DO UPDATE SET touched = excluded.touched, sealed = excluded.sealed",
            self.database.clock()
        );
        let upsert = query(AssertSqlSafe(sql))
            .bind(id)
            .bind(started_at.as_millisecond())
            .bind(principal)
            .bind(cluster)
            .bind(self.seal_body(body)?);

        let mut transaction = self.pools.writes.begin().await?;
        if let Some((number, sealed)) = chunk {
            let insert = query("INSERT INTO recording_chunks VALUES ($1, $2, $3)");
            insert.bind(id).bind(number).bind(BASE64_STANDARD.encode(sealed)).execute(&mut *transaction).await?;
        }
        upsert.execute(&mut *transaction).await?;
        Ok(transaction.commit().await?)
    }
}
