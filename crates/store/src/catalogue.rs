//! The catalogue's items, each filed under facets that the caller chooses.

use std::collections::BTreeSet;

use itertools::Itertools;
use sqlx::{AnyConnection, AssertSqlSafe, query, query_as};

use crate::{ROWS_PER_INSERT, Result, Store, placeholders};

pub struct Filed {
    pub key: String,
    pub body: String,
    pub facets: BTreeSet<String>,
}

async fn insert_pairs(
    connection: &mut AnyConnection,
    table: &'static str,
    pairs: Vec<(&String, &String)>,
) -> Result<()> {
    for pairs in pairs.chunks(4 * ROWS_PER_INSERT) {
        let insert = query(AssertSqlSafe(format!("INSERT INTO {table} VALUES {}", placeholders(pairs.len(), 2))));
        pairs
            .iter()
            .fold(insert, |insert, (first, second)| insert.bind(*first).bind(*second))
            .execute(&mut *connection)
            .await?;
    }
    Ok(())
}

impl Store {
    /// Writes some items and removes others, atomically.
    pub async fn file_items(&self, items: &[Filed], removed: &[String]) -> Result<()> {
        let mut transaction = self.pool.begin().await?;
        if self.database.is_postgres() {
            query("LOCK TABLE items IN SHARE ROW EXCLUSIVE MODE").execute(&mut *transaction).await?;
        }
        let keys = items.iter().map(|item| &item.key).chain(removed).collect_vec();
        for (keys, table) in keys.chunks(4 * ROWS_PER_INSERT).cartesian_product(["items", "facets"]).collect_vec() {
            let delete =
                query(AssertSqlSafe(format!("DELETE FROM {table} WHERE item IN {}", placeholders(1, keys.len()))));
            keys.iter().fold(delete, |delete, key| delete.bind(*key)).execute(&mut *transaction).await?;
        }
        insert_pairs(&mut transaction, "items", items.iter().map(|item| (&item.key, &item.body)).collect()).await?;
        let facets = items.iter().flat_map(|item| item.facets.iter().map(move |facet| (facet, &item.key)));
        insert_pairs(&mut transaction, "facets", Vec::from_iter(facets)).await?;
        Ok(transaction.commit().await?)
    }

    /// The keys and bodies of the first items after `after` that have any of the facets.
    pub async fn items_under(&self, facets: &[String], after: &str, limit: usize) -> Result<Vec<(String, String)>> {
        if facets.is_empty() {
            return Ok(Vec::new());
        }
        // Each facet is read in order from its own part of the index, so the cost follows the page and not the table.
        let under = |place| {
            format!(
                "SELECT item FROM (SELECT item FROM facets WHERE facet = ${place} AND item > $1 ORDER BY item LIMIT $2) AS f{place}"
            )
        };
        let keys = (3..3 + facets.len()).map(under).join(" UNION ");
        let select = query_as(AssertSqlSafe(format!(
            "SELECT item, body FROM items WHERE item IN ({keys}) ORDER BY item LIMIT $2"
        )));
        Ok(facets
            .iter()
            .fold(select.bind(after).bind(limit as i64), |select, facet| select.bind(facet))
            .fetch_all(&self.pool)
            .await?)
    }

    /// The keys and bodies of those that exist.
    pub async fn items(&self, keys: &[String]) -> Result<Vec<(String, String)>> {
        let mut found = Vec::new();
        for keys in keys.chunks(4 * ROWS_PER_INSERT) {
            let select = query_as(AssertSqlSafe(format!(
                "SELECT item, body FROM items WHERE item IN {}",
                placeholders(1, keys.len())
            )));
            found.extend(keys.iter().fold(select, |select, key| select.bind(key)).fetch_all(&self.pool).await?);
        }
        Ok(found)
    }
}
