//! Short-lived values that replicas share, and the leases built on them.

use std::time::Duration;

use serde::{Serialize, de::DeserializeOwned};
use sqlx::{query, query_scalar};

use crate::{Result, Store, now};

fn after(life: Duration) -> i64 {
    now().saturating_add(life.as_millis().try_into().unwrap_or(i64::MAX))
}

fn parse<T: DeserializeOwned>(body: Option<String>) -> Result<Option<T>> {
    Ok(body.map(|body| serde_json::from_str(&body)).transpose()?)
}

impl Store {
    pub async fn put_note(&self, name: &str, value: &impl Serialize, life: Duration) -> Result<()> {
        let put =
            query("INSERT INTO notes VALUES ($1, $2, $3) ON CONFLICT (name) DO UPDATE SET expires = $2, body = $3");
        put.bind(name).bind(after(life)).bind(serde_json::to_string(value)?).execute(&self.pool).await?;
        Ok(())
    }

    pub async fn note<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let get = query_scalar("SELECT body FROM notes WHERE name = $1 AND expires > $2");
        parse(get.bind(name).bind(now()).fetch_optional(&self.pool).await?)
    }

    /// Every note whose name begins with `folder/`.
    pub async fn notes_in<T: DeserializeOwned>(&self, folder: &str) -> Result<Vec<T>> {
        let list = query_scalar(
            "SELECT body FROM notes WHERE substr(name, 1, length($1)) = $1 AND expires > $2 ORDER BY name",
        );
        let bodies: Vec<String> = list.bind(format!("{folder}/")).bind(now()).fetch_all(&self.pool).await?;
        Ok(bodies.iter().map(|body| serde_json::from_str(body)).collect::<Result<_, _>>()?)
    }

    /// Removes a note. Of several callers, one gets it.
    pub async fn take_note<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let take = query_scalar("DELETE FROM notes WHERE name = $1 AND expires > $2 RETURNING body");
        // Reading to the end is what makes SQLite finish the statement.
        parse(take.bind(name).bind(now()).fetch_all(&self.pool).await?.pop())
    }

    /// Takes or renews a lease. False while another holder has it.
    pub async fn lease(&self, name: &str, holder: &str, life: Duration) -> Result<bool> {
        let take = query(
            "INSERT INTO notes VALUES ($1, $2, $3) ON CONFLICT (name) DO UPDATE SET expires = $2, body = $3
             WHERE notes.body = $3 OR notes.expires <= $4",
        );
        let taken = take
            .bind(name)
            .bind(after(life))
            .bind(serde_json::to_string(holder)?)
            .bind(now())
            .execute(&self.pool)
            .await?;
        Ok(taken.rows_affected() == 1)
    }

    pub async fn release(&self, name: &str, holder: &str) -> Result<()> {
        let release = query("DELETE FROM notes WHERE name = $1 AND body = $2");
        release.bind(name).bind(serde_json::to_string(holder)?).execute(&self.pool).await?;
        Ok(())
    }

    pub async fn release_all(&self, holder: &str) -> Result<()> {
        let release = query("DELETE FROM notes WHERE name LIKE 'lease/%' AND body = $1");
        release.bind(serde_json::to_string(holder)?).execute(&self.pool).await?;
        Ok(())
    }

    /// Deletes expired notes, and tokens that expired over a day ago: until then their holders are told why they fail.
    pub async fn sweep(&self) -> Result<()> {
        query("DELETE FROM notes WHERE expires <= $1").bind(now()).execute(&self.pool).await?;
        query("DELETE FROM tokens WHERE expires <= $1").bind(now() - 24 * 3_600_000).execute(&self.pool).await?;
        Ok(())
    }
}
