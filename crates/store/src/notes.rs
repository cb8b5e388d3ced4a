//! Short-lived values that replicas share. They are not in backups, and the database's clock times them.

use std::{collections::BTreeMap, fmt::Display, marker::PhantomData, time::Duration};

use itertools::Itertools;
use serde::{Serialize, de::DeserializeOwned};
use sqlx::{AnyPool, AssertSqlSafe, query, query_as, query_scalar};

use crate::{error::Result, sql::milliseconds, store::Store};

const NOTES_PER_STATEMENT: usize = 64;

/// Every sort of note. The names are a stored format, since replicas of two releases run together in an upgrade.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Folder {
    /// What the projector last said of a cluster.
    Status,
    /// The revision up to which one projector's reports still hold.
    Watermark,
    /// A cluster's namespaces, as the projector last saw them.
    Namespaces,
    /// The streams that are open on one replica.
    Streams,
    /// Where one replica takes calls from the others, for the agents that are connected to it.
    Replica,
    /// The public half of a key that one process signs relay tokens with.
    ProcessKey,
    /// A browser that has been sent to its identity provider.
    SignIn,
    /// A finished sign-in that a CLI has yet to collect.
    Code,
    /// A CLI that waits for someone to sign in on another machine.
    Device,
    /// The code that they type there.
    UserCode,
    /// When a provider last vouched for someone.
    Vouched,
    /// A Helm job.
    HelmJob,
    /// The ID of the last job that changed a release.
    HelmLast,
    /// The last job that was asked for on a release, however far it came.
    HelmLatest,
    /// How a collector's last pass went.
    CollectorPass,
}

/// The name of a note that holds a `T`.
pub struct Note<T> {
    name: String,
    holds: PhantomData<fn() -> T>,
}

impl<T> Note<T> {
    /// The note under `key` in a folder. A key that is a secret must be hashed first.
    pub fn new(folder: Folder, key: impl Display) -> Self {
        Self { name: format!("{folder}/{key}"), holds: PhantomData }
    }

    /// The note in a folder that has this [`Note::name`], if the name is of that folder.
    pub fn named(folder: Folder, name: &str) -> Option<Self> {
        let key = name.strip_prefix(&format!("{folder}/"))?;
        Some(Self::new(folder, key))
    }

    /// Its whole name, for keeping in another note.
    pub fn name(&self) -> &str {
        &self.name
    }
}

fn parse<T: DeserializeOwned>(body: Option<String>) -> Result<Option<T>> {
    match body {
        Some(body) => Ok(Some(serde_json::from_str(&body)?)),
        None => Ok(None),
    }
}

impl Store {
    /// Writes or replaces a note, which is gone after `life`.
    pub async fn put_note<T: Serialize>(&self, note: &Note<T>, value: &T, life: Duration) -> Result<()> {
        self.put_notes(&[(note, value)], life).await
    }

    /// Writes or replaces several notes with different names, in few statements.
    pub async fn put_notes<T: Serialize>(&self, notes: &[(&Note<T>, &T)], life: Duration) -> Result<()> {
        let now = self.database.clock();
        for notes in notes.chunks(NOTES_PER_STATEMENT) {
            let rows = (1..=notes.len()).map(|row| format!("(${}, {now} + $1, ${})", 2 * row, 2 * row + 1)).join(",");
            let sql = format!(
                "INSERT INTO notes VALUES {rows}
                 ON CONFLICT (name) DO UPDATE SET expires = excluded.expires, body = excluded.body"
            );
            let mut insert = query(AssertSqlSafe(sql)).bind(milliseconds(life));
            for (note, value) in notes {
                insert = insert.bind(&note.name).bind(serde_json::to_string(value)?);
            }
            insert.execute(&self.pools.writes).await?;
        }
        Ok(())
    }

    /// Gives a new `life` to the live notes whose names begin with this one's, and says how many there are.
    pub async fn extend_notes_under<T>(&self, prefix: &Note<T>, life: Duration) -> Result<u64> {
        let now = self.database.clock();
        let sql = format!(
            "UPDATE notes SET expires = {now} + $2 WHERE {} AND expires > {now}",
            self.database.name_begins_with("$1")
        );
        let update = query(AssertSqlSafe(sql)).bind(&prefix.name).bind(milliseconds(life));
        Ok(update.execute(&self.pools.writes).await?.rows_affected())
    }

    /// A note's value, unless it has expired.
    pub async fn note<T: DeserializeOwned>(&self, note: &Note<T>) -> Result<Option<T>> {
        self.note_named(&note.name).await
    }

    pub(crate) async fn note_named<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let sql = format!("SELECT body FROM notes WHERE name = $1 AND expires > {}", self.database.clock());
        parse(query_scalar(AssertSqlSafe(sql)).bind(name).fetch_optional(&self.pools.reads).await?)
    }

    /// The values of all the notes in a folder, by their keys.
    pub async fn notes_in<T: DeserializeOwned>(&self, folder: Folder) -> Result<BTreeMap<String, T>> {
        self.notes_under(&self.pools.reads, &format!("{folder}/")).await
    }

    /// The values of the notes whose names begin with this one's.
    pub async fn notes_beginning<T: DeserializeOwned>(&self, prefix: &Note<T>) -> Result<Vec<T>> {
        Ok(self.notes_under(&self.pools.reads, &prefix.name).await?.into_values().collect())
    }

    /// The values of the notes whose names begin with `prefix`, by the rest of their names.
    pub(crate) async fn notes_under<T: DeserializeOwned>(
        &self,
        pool: &AnyPool,
        prefix: &str,
    ) -> Result<BTreeMap<String, T>> {
        let sql = format!(
            "SELECT name, body FROM notes WHERE {} AND expires > {}",
            self.database.name_begins_with("$1"),
            self.database.clock()
        );
        let rows: Vec<(String, String)> = query_as(AssertSqlSafe(sql)).bind(prefix).fetch_all(pool).await?;
        rows.iter().map(|(name, body)| Ok((name[prefix.len()..].to_owned(), serde_json::from_str(body)?))).collect()
    }

    /// Removes a note and returns its value. Of several callers, one gets it.
    pub async fn take_note<T: DeserializeOwned>(&self, note: &Note<T>) -> Result<Option<T>> {
        let sql = format!("DELETE FROM notes WHERE name = $1 AND expires > {} RETURNING body", self.database.clock());
        // Reading to the end is what makes SQLite finish the statement.
        parse(query_scalar(AssertSqlSafe(sql)).bind(&note.name).fetch_all(&self.pools.writes).await?.pop())
    }
}
