//! The table of secrets, by the name of the row. Who may ask for which row is decided in `crate::secrets`.

use serde::{Serialize, de::DeserializeOwned};
use sqlx::{Any, Executor, query, query_as, query_scalar};

use super::sealed::Sealed;
use crate::{error::Result, store::Store};

/// The row of the cluster key's private half. It can be sealed with another keyring than the store's.
pub(super) const CLUSTER_PRIVATE_KEY: &str = "cluster-key/private";

/// Writes a row, or with `None` deletes it.
pub(crate) async fn write_secret(
    executor: impl Executor<'_, Database = Any>,
    name: &str,
    sealed: Option<&Sealed>,
) -> Result<()> {
    let statement = match sealed {
        Some(sealed) => query("INSERT INTO secrets VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET sealed = $2")
            .bind(name)
            .bind(sealed.as_str()),
        None => query("DELETE FROM secrets WHERE name = $1").bind(name),
    };
    statement.execute(executor).await?;
    Ok(())
}

impl Store {
    /// Seals a value for the row of this name, with the encryption key.
    pub(crate) fn seal(&self, name: &str, value: &impl Serialize) -> Result<Sealed> {
        self.keyring.seal(name, serde_json::to_vec(value)?)
    }

    /// Opens what [`Store::seal`] made for the row of this name.
    pub(crate) fn unseal<T: DeserializeOwned>(&self, name: &str, sealed: &Sealed) -> Result<T> {
        let opened = self.keyring.open(name, sealed)?;
        Ok(serde_json::from_slice(&opened.plaintext)?)
    }

    /// A row as it is stored.
    pub(crate) async fn sealed(&self, name: &str) -> Result<Option<Sealed>> {
        let select = query_scalar("SELECT sealed FROM secrets WHERE name = $1").bind(name);
        let stored: Option<String> = select.fetch_optional(&self.pools.reads).await?;
        Ok(stored.map(Sealed::from))
    }

    /// A row's value in the clear.
    pub(crate) async fn secret<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        match self.sealed(name).await? {
            Some(sealed) => Ok(Some(self.unseal(name, &sealed)?)),
            None => Ok(None),
        }
    }

    /// Seals a value, and writes or replaces its row.
    pub(crate) async fn put_secret(&self, name: &str, value: &impl Serialize) -> Result<()> {
        let sealed = self.seal(name, value)?;
        write_secret(&self.pools.writes, name, Some(&sealed)).await
    }

    /// Replaces a row. It returns false if someone else has replaced it since `old` was read.
    pub(crate) async fn swap_sealed(&self, name: &str, old: &Sealed, new: &Sealed) -> Result<bool> {
        let updated = query("UPDATE secrets SET sealed = $1 WHERE name = $2 AND sealed = $3")
            .bind(new.as_str())
            .bind(name)
            .bind(old.as_str())
            .execute(&self.pools.writes)
            .await?;
        Ok(updated.rows_affected() == 1)
    }

    /// A row's value, which `make` makes if there is none. Replicas that race all end up with the same one.
    pub(crate) async fn secret_or_insert<T: Serialize + DeserializeOwned>(
        &self,
        name: &str,
        make: impl Fn() -> Result<T>,
    ) -> Result<T> {
        loop {
            if let Some(secret) = self.secret(name).await? {
                return Ok(secret);
            }
            let sealed = self.seal(name, &make()?)?;
            query("INSERT INTO secrets VALUES ($1, $2) ON CONFLICT DO NOTHING")
                .bind(name)
                .bind(sealed.as_str())
                .execute(&self.pools.writes)
                .await?;
        }
    }

    /// Seals with the first encryption key whatever an older one still holds, and returns how many secrets that was.
    /// The cluster key is left to [`Store::cluster_key`].
    pub async fn reseal(&mut self) -> Result<usize> {
        let select = query_as("SELECT name, sealed FROM secrets WHERE sealed LIKE 'v1.%' AND name <> $1");
        let rows: Vec<(String, String)> = select.bind(CLUSTER_PRIVATE_KEY).fetch_all(&self.pools.reads).await?;
        let mut resealed = 0;
        for (name, stored) in rows {
            let old = Sealed::from(stored);
            let opened = self.keyring.open(&name, &old)?;
            if !opened.needs_resealing {
                continue;
            }
            let new = self.keyring.seal(&name, opened.plaintext)?;
            if self.swap_sealed(&name, &old, &new).await? {
                resealed += 1;
            }
        }
        Ok(resealed)
    }
}
