//! Finding recordings, and reading them a chunk at a time.

use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::Timestamp;
use keelward_authority::{
    Permit,
    actions::{ListRecordings, ReadRecording},
};
use keelward_shells::Event;
use sqlx::{AssertSqlSafe, query_as, query_scalar};

use super::{
    row::{Row, SELECT_ROWS, StoredRecording},
    sealing::{Part, digest_after},
};
use crate::{
    error::{Error, Result},
    sql::without_nul,
    store::Store,
};

const ROWS_PER_READ: usize = 200;
/// Sorts after every ID.
const AFTER_ALL: &str = "g";

/// Which recordings to find. One must pass every part that is set.
#[derive(Debug, Clone, Default)]
pub struct RecordingFilter {
    /// Only those whose shell was open at some moment from this time on.
    pub since: Option<Timestamp>,
    /// Only those that started before this time.
    pub until: Option<Timestamp>,
    /// Only those of this principal.
    pub principal: Option<String>,
    /// Only those in this cluster.
    pub cluster: Option<String>,
    /// Only those in this namespace.
    pub namespace: Option<String>,
    /// Only those in a pod of this name.
    pub pod: Option<String>,
}

/// How far a recording has been read. The default is its beginning.
#[derive(Debug, Clone, Default)]
pub struct Position {
    chunk: i64,
    digest: String,
}

impl Store {
    /// The recording with this ID.
    pub async fn recording(&self, _: &Permit<ListRecordings>, id: &str) -> Result<Option<StoredRecording>> {
        Ok(self.recording_by_id(id).await?.filter(|stored| !stored.is_expired))
    }

    pub(super) async fn recording_by_id(&self, id: &str) -> Result<Option<StoredRecording>> {
        let select = query_as(self.select_recordings("WHERE id = $1")).bind(without_nul(id));
        Ok(select.fetch_optional(&self.pools.reads).await?.map(|row| self.open_row(row)))
    }

    /// Up to `limit` recordings, newest first, that come before the one with the ID `before`.
    pub async fn recordings(
        &self,
        _: &Permit<ListRecordings>,
        filter: &RecordingFilter,
        before: Option<&str>,
        limit: usize,
    ) -> Result<Vec<StoredRecording>> {
        let is = |wanted: &Option<String>, value: &str| wanted.as_ref().is_none_or(|wanted| wanted == value);
        let mut before = without_nul(before.unwrap_or(AFTER_ALL));
        let mut found = Vec::new();
        loop {
            let rows = self.rows_before(filter, &before).await?;
            let is_last_read = rows.len() < ROWS_PER_READ;
            for row in rows {
                before.clone_from(&row.0);
                let stored = self.open_row(row);
                if !stored.is_expired
                    && is(&filter.namespace, &stored.recording.namespace)
                    && is(&filter.pod, &stored.recording.pod)
                {
                    found.push(stored);
                }
            }
            if is_last_read || found.len() >= limit {
                found.truncate(limit);
                return Ok(found);
            }
        }
    }

    async fn rows_before(&self, filter: &RecordingFilter, before: &str) -> Result<Vec<Row>> {
        let by_principal = if filter.principal.is_some() { "principal = $4" } else { "$4 = ''" };
        let select = query_as(self.select_recordings(&format!(
            "WHERE id < $1 AND touched + 0 >= $2 AND started < $3 AND {by_principal} AND ($5 = '' OR cluster = $5)
             ORDER BY id DESC LIMIT {ROWS_PER_READ}"
        )));
        let select = select
            .bind(before)
            .bind(filter.since.map_or(0, Timestamp::as_millisecond))
            .bind(filter.until.map_or(i64::MAX, Timestamp::as_millisecond))
            .bind(without_nul(filter.principal.as_deref().unwrap_or_default()))
            .bind(without_nul(filter.cluster.as_deref().unwrap_or_default()));
        Ok(select.fetch_all(&self.pools.searches).await?)
    }

    /// The query for some rows. `rest` must hold nothing that a caller has chosen.
    pub(crate) fn select_recordings(&self, rest: &str) -> AssertSqlSafe<String> {
        AssertSqlSafe(format!("{} {rest}", SELECT_ROWS.replace("{now}", self.database.clock())))
    }

    /// The events of the next chunk, or `None` after the last that `stored` knows of.
    pub async fn next_events(
        &self,
        permit: &Permit<ReadRecording>,
        stored: &StoredRecording,
        position: &mut Position,
    ) -> Result<Option<Vec<Event>>> {
        if stored.recording.id != permit.id {
            return Err(Error::NotCovered(format!("the recording {}", stored.recording.id)));
        }
        let part = Part::Chunk(position.chunk);
        let Some(sealed) = self.next_chunk(stored, position).await? else { return Ok(None) };
        let lines = self.open_part(&permit.id, part, sealed).ok_or_else(|| altered(stored))?;
        Ok(Some(Event::parse_lines(&lines)?))
    }

    /// Fails with [`Error::Damaged`] unless every chunk of a recording is as it was written. It opens none.
    pub async fn check_recording(&self, stored: &StoredRecording) -> Result<()> {
        let mut position = Position::default();
        while self.next_chunk(stored, &mut position).await?.is_some() {}
        Ok(())
    }

    async fn next_chunk(&self, stored: &StoredRecording, position: &mut Position) -> Result<Option<Vec<u8>>> {
        if position.chunk >= stored.chunks {
            return if stored.digest.as_ref() == Some(&position.digest) { Ok(None) } else { Err(altered(stored)) };
        }
        let id = &stored.recording.id;
        let select = query_scalar("SELECT sealed FROM recording_chunks WHERE recording = $1 AND number = $2");
        let in_database: Option<String> =
            select.bind(id).bind(position.chunk).fetch_optional(&self.pools.searches).await?;
        let sealed = match in_database {
            Some(text) => BASE64_STANDARD.decode(text).map_err(|_| altered(stored))?,
            None => self.chunk_outside_database(id, position.chunk).await?,
        };
        *position = Position { chunk: position.chunk + 1, digest: digest_after(&position.digest, &sealed) };
        Ok(Some(sealed))
    }

    async fn chunk_outside_database(&self, id: &str, number: i64) -> Result<Vec<u8>> {
        if let Some(bucket) = &self.bucket
            && let Some(sealed) = bucket.get(id, number).await?
        {
            return Ok(sealed);
        }
        if self.recording_by_id(id).await?.is_none_or(|stored| stored.is_expired) {
            return Err(Error::Expired);
        }
        self.bucket_of(id)?;
        Err(Error::Damaged(format!("a part of the recording {id} is missing")))
    }

    /// A chunk that is not in the database, as it would be written there, if the bucket still has it.
    pub(crate) async fn chunk_from_bucket(&self, id: &str, number: i64) -> Result<Option<String>> {
        Ok(self.bucket_of(id)?.get(id, number).await?.map(|sealed| BASE64_STANDARD.encode(sealed)))
    }
}

fn altered(stored: &StoredRecording) -> Error {
    Error::Damaged(format!("the recording {} was altered", stored.recording.id))
}
