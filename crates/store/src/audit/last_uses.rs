//! When each principal last used each right. The log is summed up as it grows, so that asking does not read all of it.

use std::collections::HashMap;

use jiff::Timestamp;
use keelward_authority::{Permit, actions::ReadLastUses};
use sqlx::{AssertSqlSafe, query, query_as, query_scalar};

use super::Cursor;
use crate::{
    error::Result,
    sql::{ROWS_PER_INSERT, placeholders},
    store::Store,
};

/// How many IDs one statement covers.
const WINDOW: i64 = 50_000;
/// How much of a binding's name is kept.
const LONGEST_BINDING: usize = 200;

/// A principal, a binding, an action and a time.
type Row = (String, String, String, i64);

/// When principals were last allowed something.
#[derive(Debug, Default)]
pub struct LastUses {
    /// Nothing is known of the time before this. It is `None` while the log has never had a record.
    pub known_since: Option<Timestamp>,
    /// By principal, by binding and by action.
    times: HashMap<String, HashMap<String, HashMap<String, Timestamp>>>,
}

impl LastUses {
    /// When a principal was last allowed anything.
    pub fn last_seen(&self, principal: &str) -> Option<Timestamp> {
        self.times.get(principal)?.values().flat_map(HashMap::values).max().copied()
    }

    /// When a binding last allowed a principal an action that passes a test.
    pub fn last_use(&self, principal: &str, binding: &str, counts: impl Fn(&str) -> bool) -> Option<Timestamp> {
        let by_action = self.times.get(principal)?.get(&binding[..binding.floor_char_boundary(LONGEST_BINDING)])?;
        by_action.iter().filter(|(action, _)| counts(action)).map(|(_, time)| *time).max()
    }

    fn add(&mut self, (principal, binding, action, time): Row) {
        let time = Timestamp::from_millisecond(time).unwrap_or_default();
        let latest = self.times.entry(principal).or_default().entry(binding).or_default().entry(action).or_insert(time);
        *latest = time.max(*latest);
    }
}

impl Store {
    /// The last uses as they are now, or as they were at an earlier time. That takes reading the log.
    pub async fn last_uses(&self, _: &Permit<ReadLastUses>, at: Option<Timestamp>) -> Result<LastUses> {
        self.sum_up_uses().await?;
        let until = at.map_or(i64::MAX, Timestamp::as_millisecond);
        let mut known_since = self.position(&Cursor::last_uses_since()).await?;
        let mut uses = LastUses::default();
        let mut has_later_uses = false;
        let rows: Vec<Row> =
            query_as("SELECT principal, binding, action, time FROM last_uses").fetch_all(&self.pools.searches).await?;
        for row in rows {
            if row.3 <= until {
                uses.add(row);
            } else {
                has_later_uses = true;
            }
        }

        // A later use has taken the place of the one that is wanted, which only the log can still have.
        if has_later_uses {
            known_since = self.time_of_oldest_record().await?;
            let select =
                query_as("SELECT COALESCE(MIN(id + 0), 1), COALESCE(MAX(id + 0), 0) FROM audit WHERE time <= $1");
            let (first, last): (i64, i64) = select.bind(until).fetch_one(&self.pools.searches).await?;
            for after in (first - 1..last).step_by(WINDOW as usize) {
                for row in self.uses_between(after, after + WINDOW, until).await? {
                    uses.add(row);
                }
            }
        }
        if known_since > 0 {
            uses.known_since = Timestamp::from_millisecond(known_since).ok();
        }
        Ok(uses)
    }

    /// Takes in the records that are new, and returns the ID of the last. Two replicas may do this at once.
    pub(crate) async fn sum_up_uses(&self) -> Result<i64> {
        let select =
            query_as("SELECT (SELECT COALESCE(MIN(id), 1) FROM audit), (SELECT COALESCE(MAX(id), 0) FROM audit)");
        let (oldest, newest): (i64, i64) = select.fetch_one(&self.pools.searches).await?;
        if self.position(&Cursor::last_uses_since()).await? == 0 {
            self.advance(&Cursor::last_uses_since(), self.time_of_oldest_record().await?).await?;
        }

        let position = self.position(&Cursor::last_uses()).await?.max(oldest - 1);
        for after in (position..newest).step_by(WINDOW as usize) {
            let last = newest.min(after + WINDOW);
            self.put_uses(self.uses_between(after, last, i64::MAX).await?).await?;
            self.advance(&Cursor::last_uses(), last).await?;
        }
        Ok(newest)
    }

    /// It is 0 if there is none.
    async fn time_of_oldest_record(&self) -> Result<i64> {
        Ok(query_scalar("SELECT COALESCE(MIN(time), 0) FROM audit").fetch_one(&self.pools.searches).await?)
    }

    /// They are in order, so that replicas which write them at once cannot deadlock. `|| ''` and `+ 0` keep the database
    /// to the index of IDs.
    async fn uses_between(&self, after: i64, last: i64, until: i64) -> Result<Vec<Row>> {
        let binding = self.database.key_of_field("body", "binding");
        let select = query_as(AssertSqlSafe(format!(
            "SELECT principal || '', COALESCE(substr({binding}, 1, {LONGEST_BINDING}), ''), action, MAX(time) FROM audit
             WHERE id > $1 AND id <= $2 AND time + 0 <= $3 AND outcome = 'allowed' GROUP BY 1, 2, 3 ORDER BY 1, 2, 3"
        )));
        Ok(select.bind(after).bind(last).bind(until).fetch_all(&self.pools.searches).await?)
    }

    async fn put_uses(&self, rows: Vec<Row>) -> Result<()> {
        for rows in rows.chunks(8 * ROWS_PER_INSERT) {
            let mut upsert = query(AssertSqlSafe(format!(
                "INSERT INTO last_uses VALUES {} ON CONFLICT (principal, binding, action)
                 DO UPDATE SET time = excluded.time WHERE excluded.time > last_uses.time",
                placeholders(rows.len(), 4)
            )));
            for (principal, binding, action, time) in rows {
                upsert = upsert.bind(principal).bind(binding).bind(action).bind(time);
            }
            upsert.execute(&self.pools.writes).await?;
        }
        Ok(())
    }
}
