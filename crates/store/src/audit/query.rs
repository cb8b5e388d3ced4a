//! Reading the log.

use jiff::Timestamp;
use keelward_authority::{
    Permit,
    actions::ReadAudit,
    audit::{Outcome, Record},
};
use serde::{Deserialize, Serialize};
use sqlx::{AssertSqlSafe, query_as, query_scalar};

use crate::{error::Result, store::Store};

/// The actions that [`Filter::without_routine`] leaves out when they were allowed.
const IS_ROUTINE: &str = "action LIKE '%/list' OR action LIKE 'platform/%/read' OR action LIKE '%access/%'
    OR action LIKE '%/discovery' OR action LIKE '%/ownNamespaces'
    OR action IN ('me/read', 'request/offers', 'cluster/enforcement', 'catalogue/read', 'gateway/selfReview')";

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
    /// Up to `limit` records, oldest first. IDs follow the order of commits, so paging by them misses nothing.
    pub async fn audit(&self, _: &Permit<ReadAudit>, filter: &Filter, limit: i64) -> Result<Vec<Entry>> {
        let order = if filter.after.is_some() { "ASC" } else { "DESC" };
        // `time + 0` keeps the database off the index of times, so it reads in the order of IDs and stops at the limit.
        let sql = format!(
            "SELECT id, body FROM audit
             WHERE id > $1 AND id < $2 AND time + 0 >= $3 AND time + 0 < $4
             AND ($5 = '' OR principal = $5) AND ($6 = '' OR cluster = $6) AND ($7 = '' OR outcome = $7)
             AND ($10 = 0 OR outcome <> 'allowed' OR NOT ({IS_ROUTINE}))
             AND lower(action) LIKE $8 ESCAPE '!'
             ORDER BY id {order} LIMIT $9"
        );
        let select = query_as(AssertSqlSafe(sql))
            .bind(filter.after.unwrap_or(0))
            .bind(filter.before.unwrap_or(i64::MAX))
            .bind(filter.since.map_or(0, Timestamp::as_millisecond))
            .bind(filter.until.map_or(i64::MAX, Timestamp::as_millisecond))
            .bind(filter.principal.as_deref().unwrap_or_default())
            .bind(filter.cluster.as_deref().unwrap_or_default())
            .bind(filter.outcome.map_or("", Outcome::as_str))
            .bind(like_pattern(filter.action.as_deref().unwrap_or("*")))
            .bind(limit)
            .bind(i64::from(filter.without_routine));
        let mut rows: Vec<(i64, String)> = select.fetch_all(&self.pool).await?;
        rows.sort_unstable_by_key(|(id, _)| *id);

        let mut entries = Vec::with_capacity(rows.len());
        for (id, body) in rows {
            entries.push(Entry { id, record: serde_json::from_str(&body)? });
        }
        Ok(entries)
    }

    /// The ID of the first record from `since` on, and the ID of the newest record. If there is no record from `since`
    /// on, the first is the ID that the next record will have.
    pub async fn audit_span(&self, _: &Permit<ReadAudit>, since: Timestamp) -> Result<(i64, i64)> {
        // `id + 0` makes the database use the index of times, and not read the log from its start.
        let select = query_as(
            "SELECT (SELECT MIN(id + 0) FROM audit WHERE time >= $1), (SELECT COALESCE(MAX(id), 0) FROM audit)",
        );
        let (first, newest): (Option<i64>, i64) = select.bind(since.as_millisecond()).fetch_one(&self.pool).await?;
        Ok((first.unwrap_or(newest + 1), newest))
    }

    /// The records after the ID `after`, up to and including the ID `last`, as JSON lines. Reading one row for all of
    /// them costs far less than reading one for each.
    pub async fn audit_text(&self, _: &Permit<ReadAudit>, after: i64, last: i64) -> Result<String> {
        let select = query_scalar("SELECT COALESCE(string_agg(body, $3), '') FROM audit WHERE id > $1 AND id <= $2");
        Ok(select.bind(after).bind(last).bind("\n").fetch_one(&self.pool).await?)
    }
}

/// The pattern for `LIKE ... ESCAPE '!'` in which only the `*` of the given pattern is a wildcard.
fn like_pattern(pattern: &str) -> String {
    let escaped = pattern.to_lowercase().replace('!', "!!").replace('%', "!%").replace('_', "!_");
    escaped.replace('*', "%")
}
