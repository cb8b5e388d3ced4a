//! Reading the log.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sqlx::{query_as, query_scalar};

use super::{Outcome, Record};
use crate::{Result, Store};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Entry {
    pub id: i64,
    #[serde(flatten)]
    pub record: Record,
}

#[derive(Debug, Clone, Default)]
pub struct Filter {
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    pub principal: Option<String>,
    pub cluster: Option<String>,
    /// In any case; `*` matches any run of characters.
    pub action: Option<String>,
    pub outcome: Option<Outcome>,
    /// Leaves out allowed looks at Keelward itself and at discovery, which are most of a quiet log.
    pub without_routine: bool,
    /// Pages forwards from this ID. Without it the newest records are given.
    pub after: Option<i64>,
    pub before: Option<i64>,
}

macro_rules! select {
    ($order:literal) => {
        concat!(
            "SELECT id, body FROM audit WHERE id > $1 AND id < $2 AND time + 0 >= $3 AND time + 0 < $4
             AND ($5 = '' OR principal = $5) AND ($6 = '' OR cluster = $6) AND ($7 = '' OR outcome = $7)
             AND ($10 = 0 OR outcome <> 'allowed' OR NOT (action LIKE '%/list' OR action LIKE 'platform/%/read'
                 OR action LIKE '%access/%' OR action LIKE '%/discovery' OR action LIKE '%/ownNamespaces'
                 OR action IN ('me/read', 'request/offers', 'cluster/enforcement', 'catalogue/read', 'gateway/selfReview')))
             AND lower(action) LIKE $8 ESCAPE '!' ORDER BY id ",
            $order,
            " LIMIT $9"
        )
    };
}

impl Store {
    /// The ID of the first record from `since` on, or of the next to be written, and that of the newest.
    pub async fn audit_span(&self, since: Timestamp) -> Result<(i64, i64)> {
        let span = query_as(
            "SELECT (SELECT MIN(id + 0) FROM audit WHERE time >= $1), (SELECT COALESCE(MAX(id), 0) FROM audit)",
        );
        let (first, newest): (Option<i64>, i64) = span.bind(since.as_millisecond()).fetch_one(&self.pool).await?;
        Ok((first.unwrap_or(newest + 1), newest))
    }

    /// The records after one ID and up to another, as JSON lines. One row for all costs far less than one for each.
    pub async fn audit_text(&self, after: i64, last: i64) -> Result<String> {
        let text = query_scalar("SELECT COALESCE(string_agg(body, $3), '') FROM audit WHERE id > $1 AND id <= $2");
        Ok(text.bind(after).bind(last).bind("\n").fetch_one(&self.pool).await?)
    }
    /// Up to `limit` records, oldest first. IDs are given out in commit order, so paging by them misses nothing.
    pub async fn audit(&self, filter: &Filter, limit: i64) -> Result<Vec<Entry>> {
        let action = filter.action.as_deref().unwrap_or("*").to_lowercase();
        let action = action.replace('!', "!!").replace('%', "!%").replace('_', "!_").replace('*', "%");
        let select = query_as(if filter.after.is_some() { select!("ASC") } else { select!("DESC") })
            .bind(filter.after.unwrap_or(0))
            .bind(filter.before.unwrap_or(i64::MAX))
            .bind(filter.since.map_or(0, Timestamp::as_millisecond))
            .bind(filter.until.map_or(i64::MAX, Timestamp::as_millisecond))
            .bind(filter.principal.as_deref().unwrap_or_default())
            .bind(filter.cluster.as_deref().unwrap_or_default())
            .bind(filter.outcome.map_or("", Outcome::as_str))
            .bind(action)
            .bind(limit)
            .bind(i64::from(filter.without_routine));
        let mut rows: Vec<(i64, String)> = select.fetch_all(&self.pool).await?;
        rows.sort_unstable_by_key(|(id, _)| *id);
        rows.into_iter().map(|(id, body)| Ok(Entry { id, record: serde_json::from_str(&body)? })).collect()
    }
}
