//! Named records under numbered revisions. Nothing is overwritten, so any past state can be read.

use jiff::Timestamp;
use sqlx::{AssertSqlSafe, query, query_as, query_scalar};

use crate::{ROWS_PER_INSERT, Result, Store, audit, database::CHANNEL, now, placeholders, vault::Sealed};

/// A record's new body, or with `None` its removal.
pub type Edit = (String, Option<String>);

/// What becomes durable together.
#[derive(Default)]
pub struct Commit {
    pub author: String,
    pub summary: String,
    pub edits: Vec<Edit>,
    pub secrets: Vec<(String, Option<Sealed>)>,
    pub audit: Vec<audit::Record>,
}

#[derive(Debug, Clone)]
pub struct Revision {
    pub number: i64,
    pub time: Timestamp,
    pub author: String,
    pub summary: String,
}

impl Store {
    pub async fn revision(&self) -> Result<i64> {
        self.revision_at(Timestamp::MAX).await
    }

    /// The revision that was in force at `time`.
    pub async fn revision_at(&self, time: Timestamp) -> Result<i64> {
        let latest = query_scalar("SELECT revision FROM revisions WHERE time <= $1 ORDER BY revision DESC LIMIT 1");
        Ok(latest.bind(time.as_millisecond()).fetch_optional(&self.probe).await?.unwrap_or(0))
    }

    /// The edits, in order, that lead from one revision to a later one.
    pub async fn edits(&self, from: i64, to: i64) -> Result<Vec<Edit>> {
        let ended = query_scalar("SELECT name FROM records WHERE until > $1 AND until <= $2 AND since <= $1");
        let ended: Vec<String> = ended.bind(from).bind(to).fetch_all(&self.pool).await?;
        let begun = query_as(
            "SELECT name, body FROM records WHERE since > $1 AND since <= $2 AND (until IS NULL OR until > $2)",
        );
        let begun: Vec<(String, String)> = begun.bind(from).bind(to).fetch_all(&self.pool).await?;
        Ok(ended
            .into_iter()
            .map(|name| (name, None))
            .chain(begun.into_iter().map(|(name, body)| (name, Some(body))))
            .collect())
    }

    /// The latest revisions that have a summary, newest first.
    pub async fn history(&self, limit: i64) -> Result<Vec<Revision>> {
        let rows = query_as(
            "SELECT revision, time, author, summary FROM revisions WHERE summary <> '' ORDER BY revision DESC LIMIT $1",
        );
        let rows: Vec<(i64, i64, String, String)> = rows.bind(limit).fetch_all(&self.pool).await?;
        let revisions = rows.into_iter().map(|(number, time, author, summary)| Revision {
            number,
            time: Timestamp::from_millisecond(time).unwrap_or_default(),
            author,
            summary,
        });
        Ok(revisions.collect())
    }

    /// Writes `revision`, unless someone else has: then it changes nothing and returns false.
    pub async fn commit(&self, revision: i64, commit: &Commit) -> Result<bool> {
        let mut transaction = self.pool.begin().await?;
        let claim = query("INSERT INTO revisions VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING");
        let claim = claim.bind(revision).bind(now()).bind(&commit.author).bind(&commit.summary);
        if claim.execute(&mut *transaction).await?.rows_affected() == 0 {
            return Ok(false);
        }
        for edits in commit.edits.chunks(ROWS_PER_INSERT) {
            let (names, last) = (placeholders(1, edits.len()), edits.len() + 1);
            let end = query(AssertSqlSafe(format!(
                "UPDATE records SET until = ${last} WHERE name IN {names} AND until IS NULL"
            )));
            edits.iter().fold(end, |end, (name, _)| end.bind(name)).bind(revision).execute(&mut *transaction).await?;

            let kept: Vec<_> = edits.iter().filter_map(|(name, body)| Some((name, body.as_ref()?))).collect();
            if !kept.is_empty() {
                let insert = query(AssertSqlSafe(format!(
                    "INSERT INTO records (name, since, body) VALUES {}",
                    placeholders(kept.len(), 3)
                )));
                let insert =
                    kept.into_iter().fold(insert, |insert, (name, body)| insert.bind(name).bind(revision).bind(body));
                insert.execute(&mut *transaction).await?;
            }
        }
        for (name, sealed) in &commit.secrets {
            crate::vault::write(&mut *transaction, name, sealed.as_ref()).await?;
        }
        self.append_audit(&mut transaction, &commit.audit).await?;
        if self.database.is_postgres() {
            query(AssertSqlSafe(format!("NOTIFY {CHANNEL}"))).execute(&mut *transaction).await?;
        }
        transaction.commit().await?;
        Ok(true)
    }

    /// Calls `wake` when another replica may have committed, for ever. It is a hint: callers must also poll.
    pub async fn on_commit(&self, wake: impl Fn()) {
        self.database.listen(wake).await;
    }
}
