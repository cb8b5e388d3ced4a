//! Adding records to the chain.

use keelward_authority::audit::Record;
use sqlx::{AssertSqlSafe, query};

use super::columns::FilterColumns;
use crate::{
    error::Result,
    sql::{ROWS_PER_INSERT, placeholders},
    store::Store,
};

const COLUMN_COUNT: usize = 8;

impl Store {
    /// Adds whatever waits in the outbox, and then these records, after the head. It adds all of them or none.
    pub(crate) async fn append_audit(&self, records: &[&Record]) -> Result<()> {
        if records.is_empty() && self.is_outbox_empty().await? {
            return Ok(());
        }
        let mut transaction = self.pools.writes.begin().await?;
        let mut ends = self.lock_ends(&mut transaction).await?;
        let committed = self.take_outbox(&mut transaction).await?;
        let records: Vec<&Record> = committed.iter().chain(records.iter().copied()).collect();
        for records in records.chunks(ROWS_PER_INSERT) {
            let sql = format!("INSERT INTO audit VALUES {}", placeholders(records.len(), COLUMN_COUNT));
            let mut insert = query(AssertSqlSafe(sql));
            for &record in records {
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
            insert.execute(&mut *transaction).await?;
        }
        self.write_ends(&mut transaction, ends).await?;
        Ok(transaction.commit().await?)
    }
}
