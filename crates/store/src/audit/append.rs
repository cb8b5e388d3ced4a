//! Adding records to the chain.

use keelward_authority::audit::Record;
use sqlx::{AnyConnection, AssertSqlSafe, query};

use super::columns::FilterColumns;
use crate::{
    error::Result,
    sql::{ROWS_PER_INSERT, placeholders},
    store::Store,
};

const COLUMN_COUNT: usize = 8;

impl Store {
    /// Adds records after the head, and moves the head. It must run in a transaction.
    pub(crate) async fn append_audit(&self, connection: &mut AnyConnection, records: &[Record]) -> Result<()> {
        let mut ends = self.lock_ends(connection).await?;
        for records in records.chunks(ROWS_PER_INSERT) {
            let sql = format!("INSERT INTO audit VALUES {}", placeholders(records.len(), COLUMN_COUNT));
            let mut insert = query(AssertSqlSafe(sql));
            for record in records {
                let columns = FilterColumns::from(record);
                let body = serde_json::to_string(record)?;
                ends.head = self.link_after(&ends.head, &body);
                insert = insert
                    .bind(ends.head.id)
                    .bind(columns.time)
                    .bind(columns.principal)
                    .bind(columns.cluster)
                    .bind(columns.action)
                    .bind(columns.outcome)
                    .bind(body)
                    .bind(ends.head.mac.clone());
            }
            insert.execute(&mut *connection).await?;
        }
        self.write_ends(connection, ends).await
    }
}
