//! The catalogue's items, each filed under facets that the caller chooses.

use std::collections::BTreeSet;

use itertools::Itertools;
use keelward_authority::{AutomationActor, Permit, actions::ChangeCatalogue};
use sqlx::{AnyConnection, AssertSqlSafe, query, query_as};

use crate::{
    error::{Error, Result},
    sql::{ROWS_PER_INSERT, placeholders},
    store::Store,
};

/// These rows have few columns, so more of them fit into a statement.
const ROWS_PER_STATEMENT: usize = 4 * ROWS_PER_INSERT;

/// An item as it is stored.
pub struct Filed {
    /// What [`keelward_authority::actions::catalogue_key`] gives for it.
    pub key: String,
    /// The item itself. The store does not read it.
    pub body: String,
    /// What [`Store::items_under`] finds it by.
    pub facets: BTreeSet<String>,
}

impl Store {
    /// Writes these items, and removes those that the permit is to remove, atomically. If the permit does not cover
    /// one of the items, nothing changes.
    pub async fn file_items(&self, permit: &Permit<ChangeCatalogue>, items: &[Filed]) -> Result<()> {
        let mut old_keys: Vec<&str> = Vec::new();
        let mut item_rows: Vec<(&str, &str)> = Vec::new();
        let mut facet_rows: Vec<(&str, &str)> = Vec::new();
        for Filed { key, body, facets } in items {
            if !permit.written.contains(key) {
                return Err(Error::NotCovered(format!("the catalogue item {key}")));
            }
            old_keys.push(key);
            item_rows.push((key.as_str(), body.as_str()));
            for facet in facets {
                facet_rows.push((facet.as_str(), key.as_str()));
            }
        }
        for key in &permit.removed {
            old_keys.push(key);
        }

        let mut transaction = self.pools.writes.begin().await?;
        if self.database.is_postgres() {
            // Two writers of one new item would both find nothing to delete, and the second insert would fail.
            query("LOCK TABLE items IN SHARE ROW EXCLUSIVE MODE").execute(&mut *transaction).await?;
        }
        for keys in old_keys.chunks(ROWS_PER_STATEMENT) {
            delete_rows(&mut transaction, "items", keys).await?;
            delete_rows(&mut transaction, "facets", keys).await?;
        }
        insert_rows(&mut transaction, "items", &item_rows).await?;
        insert_rows(&mut transaction, "facets", &facet_rows).await?;
        transaction.commit().await?;
        Ok(())
    }

    /// The keys and bodies of up to `limit` items that have any of the facets, in the order of their keys, beginning
    /// after the key `after`.
    pub async fn items_under(
        &self,
        _: &AutomationActor,
        facets: &[String],
        after: &str,
        limit: usize,
    ) -> Result<Vec<(String, String)>> {
        if facets.is_empty() {
            return Ok(Vec::new());
        }
        // `$1` is `after` and `$2` is `limit`, so the facets begin at `$3`.
        let keys = (3..3 + facets.len()).map(select_keys_of_facet).join(" UNION ");
        let sql = format!("SELECT item, body FROM items WHERE item IN ({keys}) ORDER BY item LIMIT $2");
        let mut select = query_as(AssertSqlSafe(sql)).bind(after).bind(limit as i64);
        for facet in facets {
            select = select.bind(facet);
        }
        let rows: Vec<(String, String)> = select.fetch_all(&self.pools.reads).await?;
        Ok(rows)
    }

    /// The keys and bodies of those of these items that exist, in no particular order.
    pub async fn items(&self, _: &AutomationActor, keys: &[String]) -> Result<Vec<(String, String)>> {
        let mut found = Vec::new();
        for keys in keys.chunks(ROWS_PER_STATEMENT) {
            let sql = format!("SELECT item, body FROM items WHERE item IN {}", placeholders(1, keys.len()));
            let mut select = query_as(AssertSqlSafe(sql));
            for key in keys {
                select = select.bind(key);
            }
            let rows: Vec<(String, String)> = select.fetch_all(&self.pools.reads).await?;
            found.extend(rows);
        }
        Ok(found)
    }
}

/// A query for one page of the keys under the facet in this placeholder. Each facet is read in order from its own part
/// of the index, so the cost follows the size of the page and not that of the table.
fn select_keys_of_facet(placeholder: usize) -> String {
    let page = format!("SELECT item FROM facets WHERE facet = ${placeholder} AND item > $1 ORDER BY item LIMIT $2");
    format!("SELECT item FROM ({page}) AS f{placeholder}")
}

/// Deletes what a table holds for these items.
async fn delete_rows(connection: &mut AnyConnection, table: &'static str, keys: &[&str]) -> Result<()> {
    let mut delete = query(AssertSqlSafe(format!("DELETE FROM {table} WHERE item IN {}", placeholders(1, keys.len()))));
    for key in keys {
        delete = delete.bind(*key);
    }
    delete.execute(connection).await?;
    Ok(())
}

/// Adds rows to a table of two columns.
async fn insert_rows(connection: &mut AnyConnection, table: &'static str, rows: &[(&str, &str)]) -> Result<()> {
    for rows in rows.chunks(ROWS_PER_STATEMENT) {
        let mut insert = query(AssertSqlSafe(format!("INSERT INTO {table} VALUES {}", placeholders(rows.len(), 2))));
        for (first, second) in rows {
            insert = insert.bind(*first).bind(*second);
        }
        insert.execute(&mut *connection).await?;
    }
    Ok(())
}
