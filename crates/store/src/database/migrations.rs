//! Bringing the tables up to this release's format.

use sqlx::{AnyConnection, AssertSqlSafe, query, query_scalar, raw_sql};

use crate::error::{Error, Result};

/// The first makes format 1, and so on. A released migration is never edited: add the next.
const MIGRATIONS: [&str; 1] = [include_str!("../../migrations/1.sql")];

/// The format that this release writes.
pub(crate) const FORMAT: i64 = MIGRATIONS.len() as i64;

/// Runs the migrations that the database has not had. It must run in a transaction that no other replica can share.
///
/// `row_id_type` stands for `{rowid}` in a migration.
pub(super) async fn migrate(connection: &mut AnyConnection, row_id_type: &str) -> Result<()> {
    raw_sql("CREATE TABLE IF NOT EXISTS formats (format BIGINT PRIMARY KEY)").execute(&mut *connection).await?;
    let found: i64 = query_scalar("SELECT COALESCE(MAX(format), 0) FROM formats").fetch_one(&mut *connection).await?;
    if found > FORMAT {
        return Err(Error::TooNew { found, known: FORMAT });
    }
    for (format, sql) in (1_i64..).zip(MIGRATIONS).skip(found as usize) {
        let sql = sql.replace("{rowid}", row_id_type);
        raw_sql(AssertSqlSafe(sql)).execute(&mut *connection).await?;
        query("INSERT INTO formats VALUES ($1)").bind(format).execute(&mut *connection).await?;
    }
    Ok(())
}
