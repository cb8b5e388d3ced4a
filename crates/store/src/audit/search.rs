//! Finding records.
//!
//! A search is a series of short statements, each over a window of IDs. So it ends soon after its caller has left,
//! and searches that share the few connections take turns.

use std::{ops::RangeInclusive, time::Duration};

use jiff::Timestamp;
use keelward_authority::{
    Permit,
    actions::{ReadAudit, ReadGrantUse},
    audit::{Outcome, Record},
};
use serde_json::json;
use sqlx::{AssertSqlSafe, query_as};

use super::query::{Entry, Filter};
use crate::{database::Database, error::Result, sql::without_nul, store::Store};

/// How many IDs one statement covers.
const WINDOW: i64 = 50_000;

/// The actions that [`Filter::without_routine`] leaves out when they were allowed.
const IS_ROUTINE: &str = "action LIKE '%/list' OR action LIKE '%access/%'
    OR (action LIKE 'platform/%/read' AND action <> 'platform/recording/read')
    OR action LIKE '%/discovery' OR action LIKE '%/ownNamespaces'
    OR action IN ('me/read', 'request/offers', 'cluster/enforcement', 'catalogue/read', 'connection/read',
        'gateway/selfReview')";

/// What a search found.
#[derive(Debug)]
pub struct Found {
    /// Oldest first.
    pub entries: Vec<Entry>,
    /// No record up to this ID matches that is newer than the last of `entries`. Paging forwards goes on from here.
    pub searched_to: i64,
}

impl Store {
    /// Up to `limit` records. IDs follow the order of commits, so paging by them misses nothing.
    pub async fn audit(&self, _: &Permit<ReadAudit>, filter: &Filter, limit: usize) -> Result<Found> {
        self.search(filter, limit).await
    }

    /// The same, for the records of a request's requester from its making until `until`, after the ID `after`.
    pub async fn audit_of_grant(
        &self,
        permit: &Permit<ReadGrantUse>,
        until: Timestamp,
        after: i64,
        limit: usize,
    ) -> Result<Found> {
        let filter = Filter {
            principal: Some(permit.request.requester.to_string()),
            since: Some(permit.request.created_at - Duration::from_secs(1)),
            until: Some(until),
            after: Some(after),
            ..Filter::default()
        };
        self.search(&filter, limit).await
    }

    async fn search(&self, filter: &Filter, limit: usize) -> Result<Found> {
        let select =
            query_as("SELECT (SELECT COALESCE(MIN(id), 1) FROM audit), (SELECT COALESCE(MAX(id), 0) FROM audit)");
        let (oldest, newest): (i64, i64) = select.fetch_one(&self.pools.searches).await?;
        let mut first = oldest.max(filter.after.unwrap_or(0).saturating_add(1));
        let mut last = newest.min(filter.before.unwrap_or(i64::MAX).saturating_sub(1));
        let mut searched_to = last.max(filter.after.unwrap_or(0));

        let is_forwards = filter.after.is_some();
        let mut may_narrow_by_time = filter.since.is_some() || filter.until.is_some();
        let mut entries = Vec::new();
        while first <= last && entries.len() < limit {
            let window = if is_forwards { first..=last.min(first + WINDOW) } else { first.max(last - WINDOW)..=last };
            let wanted = limit - entries.len();
            let rows = self.search_window(filter, &window, wanted).await?;
            let stopped_at = rows.get(wanted - 1).map(|(id, _)| *id);
            if is_forwards {
                first = stopped_at.unwrap_or(*window.end()) + 1;
            } else {
                last = stopped_at.unwrap_or(*window.start()) - 1;
            }
            for (id, body) in rows {
                let record: Record = serde_json::from_str(&body)?;
                if filter.has_place_of(&record) {
                    entries.push(Entry { id, record });
                }
            }
            // Most searches end in their first window, and never pay for this.
            if may_narrow_by_time && stopped_at.is_none() && first <= last {
                may_narrow_by_time = false;
                let in_time = self.ids_in_time(filter).await?;
                first = first.max(*in_time.start());
                last = last.min(*in_time.end());
            }
        }
        if is_forwards && entries.len() == limit {
            searched_to = first - 1;
        }
        entries.sort_unstable_by_key(|entry| entry.id);
        Ok(Found { entries, searched_to })
    }

    /// The first matches in a window, in the order of the search.
    async fn search_window(
        &self,
        filter: &Filter,
        ids: &RangeInclusive<i64>,
        limit: usize,
    ) -> Result<Vec<(i64, String)>> {
        let (sql, texts) = filter.statement(&self.database, ids, limit);
        // The best index depends on the values, so no plan is kept.
        let mut select = query_as(AssertSqlSafe(sql)).persistent(false);
        for text in texts {
            select = select.bind(text);
        }
        Ok(select.fetch_all(&self.pools.searches).await?)
    }

    /// The lowest and the highest ID among the records of the filter's times.
    async fn ids_in_time(&self, filter: &Filter) -> Result<RangeInclusive<i64>> {
        // `id + 0` makes the database use the index of times, and not read the log from one end.
        let select = query_as(
            "SELECT COALESCE(MIN(id + 0), 1), COALESCE(MAX(id + 0), 0) FROM audit WHERE time >= $1 AND time < $2",
        );
        let (since, until) = filter.milliseconds();
        let (first, last) = select.persistent(false).bind(since).bind(until).fetch_one(&self.pools.searches).await?;
        Ok(first..=last)
    }
}

impl Filter {
    /// The SQL that searches a window, and the texts to bind to it. Only numbers are written into the SQL itself.
    pub(crate) fn statement(
        &self,
        database: &Database,
        ids: &RangeInclusive<i64>,
        limit: usize,
    ) -> (String, Vec<String>) {
        let (since, until) = self.milliseconds();
        // `time + 0` keeps the database off the index of times, so it reads in the order of IDs and stops at the limit.
        let mut conditions = vec![format!(
            "id BETWEEN {} AND {} AND time + 0 >= {since} AND time + 0 < {until}",
            ids.start(),
            ids.end()
        )];
        let mut texts = Vec::new();

        let mut bind = |text: &str| {
            texts.push(without_nul(text));
            format!("${}", texts.len())
        };

        if let Some(principal) = given(&self.principal) {
            conditions.push(format!("principal = {}", bind(principal)));
        }
        if let Some(cluster) = given(&self.cluster) {
            conditions.push(format!("cluster <> '' AND cluster = {}", bind(cluster)));
        }
        for (field, value) in
            [("namespace", &self.namespace), ("name", &self.name), ("accessRequest", &self.access_request)]
        {
            if let Some(value) = given(value) {
                let example = bind(&json!({ field: value }).to_string());
                let (key, wanted) = (database.key_of_field("body", field), database.key_of_field(&example, field));
                conditions.push(format!("{key} IS NOT NULL AND {key} = {wanted}"));
            }
        }
        if let Some(outcome) = self.outcome.map(Outcome::as_str) {
            conditions.push(format!("outcome = {}", bind(outcome)));
        }
        if let Some(action) = &self.action {
            conditions.push(format!("lower(action) LIKE {} ESCAPE '!'", bind(&like_pattern(action))));
        }
        if self.without_routine {
            conditions.push(format!("(outcome <> 'allowed' OR NOT ({IS_ROUTINE}))"));
        }

        let order = if self.after.is_some() { "ASC" } else { "DESC" };
        (
            format!("SELECT id, body FROM audit WHERE {} ORDER BY id {order} LIMIT {limit}", conditions.join(" AND ")),
            texts,
        )
    }

    /// Two namespaces or names can share the key of an index, so what it finds is compared once more.
    fn has_place_of(&self, record: &Record) -> bool {
        given(&self.namespace).is_none_or(|namespace| namespace == record.namespace)
            && given(&self.name).is_none_or(|name| name == record.name)
            && given(&self.access_request).is_none_or(|id| id == record.access_request)
    }

    fn milliseconds(&self) -> (i64, i64) {
        (self.since.map_or(0, Timestamp::as_millisecond), self.until.map_or(i64::MAX, Timestamp::as_millisecond))
    }
}

/// An empty text filters nothing.
fn given(part: &Option<String>) -> Option<&str> {
    part.as_deref().filter(|text| !text.is_empty())
}

/// The pattern for `LIKE ... ESCAPE '!'` in which only the `*` of the given pattern is a wildcard.
fn like_pattern(pattern: &str) -> String {
    let escaped = pattern.to_lowercase().replace('!', "!!").replace('%', "!%").replace('_', "!_");
    escaped.replace('*', "%")
}
