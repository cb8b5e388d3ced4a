//! A backup is every lasting table as JSON lines, from one snapshot. It restores into either kind of database.
//! Secrets stay sealed in it, so it is useless without the key.

use std::io::{BufRead, Write};

use futures::TryStreamExt;
use serde::{Deserialize, Serialize};
use sqlx::{AssertSqlSafe, Row, any::AnyRow, query, query_scalar, raw_sql};

use crate::{Database, Error, Result, Store, database::FORMAT, placeholders};

const TABLES: [&str; 9] =
    ["revisions", "records", "secrets", "tokens", "audit", "audit_ends", "items", "facets", "tasks"];

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Cell {
    Number(Option<i64>),
    Text(String),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Line {
    KeelwardBackup(i64),
    Row(String, Vec<Cell>),
    /// The number of rows. A file without this line was cut short.
    End(u64),
}

fn cells(row: &AnyRow) -> Result<Vec<Cell>> {
    let cell = |index| row.try_get(index).map(Cell::Number).or_else(|_| row.try_get(index).map(Cell::Text));
    Ok((0..row.len()).map(cell).collect::<Result<_, _>>()?)
}

impl Store {
    /// Returns the number of rows.
    pub async fn back_up(&self, mut out: impl Write) -> Result<u64> {
        let mut write = |line: Line| Ok::<_, Error>(writeln!(out, "{}", serde_json::to_string(&line)?)?);
        let mut snapshot = self.pool.begin().await?;
        if self.database.is_postgres() {
            let settings =
                "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SET LOCAL idle_in_transaction_session_timeout = 0";
            raw_sql(settings).execute(&mut *snapshot).await?;
        }
        write(Line::KeelwardBackup(FORMAT))?;
        let mut count = 0;
        for table in TABLES {
            let mut rows = query(AssertSqlSafe(format!("SELECT * FROM {table}"))).fetch(&mut *snapshot);
            while let Some(row) = rows.try_next().await? {
                write(Line::Row(table.into(), cells(&row)?))?;
                count += 1;
            }
        }
        write(Line::End(count))?;
        out.flush()?;
        Ok(count)
    }

    /// Fills an unused database, wholly or not at all. Returns the number of rows.
    pub async fn restore(database: &Database, backup: impl BufRead) -> Result<u64> {
        let unusable = |why: &str| Error::Unusable(why.into());
        let mut lines = backup.lines().map(|line| Ok::<Line, Error>(serde_json::from_str(&line?)?));
        match lines.next() {
            Some(Ok(Line::KeelwardBackup(FORMAT))) => {}
            Some(Ok(Line::KeelwardBackup(found))) => return Err(Error::TooNew { found, known: FORMAT }),
            _ => return Err(unusable("this is not a Keelward backup")),
        }
        let pool = database.connect().await?;
        let mut transaction = pool.begin().await?;
        if query_scalar::<_, i64>("SELECT COUNT(*) FROM secrets").fetch_one(&mut *transaction).await? > 0 {
            return Err(unusable("the database is in use; restore into a new one"));
        }
        let mut count = 0;
        loop {
            match lines.next().transpose()? {
                Some(Line::Row(table, cells)) if TABLES.contains(&&*table) => {
                    let insert =
                        query(AssertSqlSafe(format!("INSERT INTO {table} VALUES {}", placeholders(1, cells.len()))));
                    let insert = cells.into_iter().fold(insert, |insert, cell| match cell {
                        Cell::Number(number) => insert.bind(number),
                        Cell::Text(text) => insert.bind(text),
                    });
                    insert.execute(&mut *transaction).await?;
                    count += 1;
                }
                Some(Line::End(expected)) if expected == count => break,
                _ => return Err(unusable("the backup is incomplete")),
            }
        }
        transaction.commit().await?;
        pool.close().await;
        Ok(count)
    }
}
