//! Short-lived values that replicas share. They are not in backups.

use std::{fmt::Display, marker::PhantomData, time::Duration};

use serde::{Serialize, de::DeserializeOwned};
use sqlx::{query, query_scalar};

use crate::{
    error::Result,
    sql::{end_of, now},
    store::Store,
};

/// Every sort of note. The names are a stored format, since replicas of two releases run together in an upgrade.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Folder {
    /// What the projector last said of a cluster.
    Status,
    /// A cluster's namespaces, as the projector last saw them.
    Namespaces,
    /// The streams that are open on one replica.
    Streams,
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
        query("INSERT INTO notes VALUES ($1, $2, $3) ON CONFLICT (name) DO UPDATE SET expires = $2, body = $3")
            .bind(&note.name)
            .bind(end_of(life))
            .bind(serde_json::to_string(value)?)
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    /// A note's value, unless it has expired.
    pub async fn note<T: DeserializeOwned>(&self, note: &Note<T>) -> Result<Option<T>> {
        self.note_named(&note.name).await
    }

    pub(crate) async fn note_named<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let select = query_scalar("SELECT body FROM notes WHERE name = $1 AND expires > $2");
        parse(select.bind(name).bind(now()).fetch_optional(&self.pool).await?)
    }

    /// The values of all the notes in a folder.
    pub async fn notes_in<T: DeserializeOwned>(&self, folder: Folder) -> Result<Vec<T>> {
        let select = query_scalar(
            "SELECT body FROM notes WHERE substr(name, 1, length($1)) = $1 AND expires > $2 ORDER BY name",
        );
        let bodies: Vec<String> = select.bind(format!("{folder}/")).bind(now()).fetch_all(&self.pool).await?;
        bodies.iter().map(|body| Ok(serde_json::from_str(body)?)).collect()
    }

    /// Removes a note and returns its value. Of several callers, one gets it.
    pub async fn take_note<T: DeserializeOwned>(&self, note: &Note<T>) -> Result<Option<T>> {
        let delete = query_scalar("DELETE FROM notes WHERE name = $1 AND expires > $2 RETURNING body");
        // Reading to the end is what makes SQLite finish the statement.
        parse(delete.bind(&note.name).bind(now()).fetch_all(&self.pool).await?.pop())
    }
}
