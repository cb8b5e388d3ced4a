//! Removing old records, so that the rest still verify.

use jiff::Timestamp;
use keelward_authority::audit::Record;
use sqlx::{query, query_as};

use crate::{error::Result, store::Store};

impl Store {
    /// Removes some of the records from before `cutoff` whose IDs are at most `last_id`, oldest first, and returns how
    /// many. Call it until that is none. Each call is kept short, because nothing can be added to the log while it runs.
    pub(crate) async fn trim_audit(&self, cutoff: Timestamp, last_id: i64) -> Result<u64> {
        let mut transaction = self.pools.writes.begin().await?;
        let mut ends = self.lock_ends(&mut transaction).await?;
        let select = query_as("SELECT body, mac FROM audit WHERE id > $1 ORDER BY id LIMIT 1000");
        let oldest: Vec<(String, String)> = select.bind(ends.trimmed.id).fetch_all(&mut *transaction).await?;
        for (body, mac) in oldest {
            // Only what verifies is trimmed: otherwise a forged date would have retention remove the evidence.
            let link = self.link_after(&ends.trimmed, &body);
            if link.mac != mac {
                break;
            }
            let record: Record = serde_json::from_str(&body)?;
            if record.time >= cutoff || link.id > last_id {
                break;
            }
            ends.trimmed = link;
        }
        let delete = query("DELETE FROM audit WHERE id <= $1").bind(ends.trimmed.id);
        let deleted = delete.execute(&mut *transaction).await?;
        self.write_ends(&mut transaction, ends).await?;
        transaction.commit().await?;
        Ok(deleted.rows_affected())
    }
}
