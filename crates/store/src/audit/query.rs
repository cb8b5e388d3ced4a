//! Reading the log.

use jiff::Timestamp;
use keelward_authority::{
    Permit,
    actions::ReadAudit,
    audit::{Outcome, Record},
};
use serde::{Deserialize, Serialize};
use sqlx::{query_as, query_scalar};

use crate::{error::Result, store::Store};

/// A record with its place in the log.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Entry {
    /// IDs are given out in the order of commits, with no gaps.
    pub id: i64,
    /// What was decided.
    #[serde(flatten)]
    pub record: Record,
}

/// Which records to read. A record must pass every part that is set.
#[derive(Debug, Clone, Default)]
pub struct Filter {
    /// Only records from this time on.
    pub since: Option<Timestamp>,
    /// Only records from before this time.
    pub until: Option<Timestamp>,
    /// Only the records of this principal.
    pub principal: Option<String>,
    /// Only records that concern this cluster.
    pub cluster: Option<String>,
    /// Only records that concern this namespace.
    pub namespace: Option<String>,
    /// Only records that concern an object of this name.
    pub name: Option<String>,
    /// Only the records of this access request, and of what its grant allowed.
    pub access_request: Option<String>,
    /// Only actions that match this pattern. Case does not matter, and `*` matches any run of characters.
    pub action: Option<String>,
    /// Only records with this outcome.
    pub outcome: Option<Outcome>,
    /// Leaves out allowed looks at Keelward itself and at discovery, which are most of a quiet log.
    pub without_routine: bool,
    /// Pages forwards from this ID. Without it, the newest records are given.
    pub after: Option<i64>,
    /// Only records with a lower ID than this, for paging backwards.
    pub before: Option<i64>,
}

impl Store {
    /// The ID of the first record from `since` on, and the ID of the newest record. If there is no record from `since`
    /// on, the first is the ID that the next record will have.
    pub async fn audit_span(&self, _: &Permit<ReadAudit>, since: Timestamp) -> Result<(i64, i64)> {
        // `id + 0` makes the database use the index of times, and not read the log from its start.
        let select = query_as(
            "SELECT (SELECT MIN(id + 0) FROM audit WHERE time >= $1), (SELECT COALESCE(MAX(id), 0) FROM audit)",
        );
        let (first, newest): (Option<i64>, i64) =
            select.bind(since.as_millisecond()).fetch_one(&self.pools.searches).await?;
        Ok((first.unwrap_or(newest + 1), newest))
    }

    /// The records after the ID `after`, up to and including the ID `last`, as JSON lines. Reading one row for all of
    /// them costs far less than reading one for each.
    pub async fn audit_text(&self, _: &Permit<ReadAudit>, after: i64, last: i64) -> Result<String> {
        let select = query_scalar("SELECT COALESCE(string_agg(body, $3), '') FROM audit WHERE id > $1 AND id <= $2");
        Ok(select.bind(after).bind(last).bind("\n").fetch_one(&self.pools.searches).await?)
    }
}
