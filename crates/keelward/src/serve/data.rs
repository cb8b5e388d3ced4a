//! Where a server's data and keys are.

use std::{
    env,
    fs::DirBuilder,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use keelward_store::{Database, Store, vault::Keyring};

use crate::input::{read_secret, write_file};

#[derive(Debug, Clone, clap::Args)]
pub struct Data {
    /// The folder for the SQLite database, ca.crt and admin.token
    #[arg(long, env = "KEELWARD_DATA_DIR", default_value = "keelward-data", value_name = "DIR")]
    pub data_dir: PathBuf,
    /// A postgres:// URL, in place of SQLite. It needs KEELWARD_ENCRYPTION_KEY or KEELWARD_ENCRYPTION_KEY_FILE
    #[arg(long, env = "KEELWARD_DATABASE_URL", hide_env_values = true, value_name = "URL")]
    database_url: Option<String>,
}

/// The keys in the variable of this name, or in the file that `<name>_FILE` names.
pub fn keyring_from(name: &str) -> Result<Option<Keyring>> {
    let text = match (env::var(name).ok(), env::var_os(format!("{name}_FILE"))) {
        (Some(_), Some(_)) => bail!("both {name} and {name}_FILE are set; keep one"),
        (None, Some(path)) => read_secret(Path::new(&path))?,
        (Some(text), None) if text.trim().is_empty() => bail!("{name} is empty"),
        (Some(text), None) => text,
        (None, None) => return Ok(None),
    };
    Ok(Some(Keyring::parse(&text).context(name.to_owned())?))
}

impl Data {
    pub fn database(&self) -> Result<Database> {
        let made = DirBuilder::new().recursive(true).mode(0o700).create(&self.data_dir);
        made.with_context(|| format!("cannot make {}", self.data_dir.display()))?;
        match &self.database_url {
            Some(url) if url.starts_with("postgres://") || url.starts_with("postgresql://") => {
                Ok(Database::Postgres(url.clone().into()))
            }
            Some(_) => bail!("the database URL must begin with postgres://; leave it out for SQLite"),
            None => Ok(Database::Sqlite(self.sqlite_file())),
        }
    }

    fn sqlite_file(&self) -> PathBuf {
        self.data_dir.join("keelward.db")
    }

    /// Opens the store of a server that has run before.
    pub async fn open_existing(&self) -> Result<Store> {
        ensure!(
            self.database_url.is_some() || self.sqlite_file().exists(),
            "{} holds no Keelward database",
            self.data_dir.display()
        );
        self.open().await
    }

    pub async fn open(&self) -> Result<Store> {
        let database = self.database()?;
        let keyring = match keyring_from("KEELWARD_ENCRYPTION_KEY")? {
            Some(keyring) => keyring,
            None => self.key_beside_the_data()?,
        };
        // SQLite would make it readable by all, and gives its other files the same mode.
        if self.database_url.is_none() && !self.sqlite_file().exists() {
            write_file(&self.sqlite_file(), "", 0o600)?;
        }
        Ok(Store::open(database, keyring).await?)
    }

    fn key_beside_the_data(&self) -> Result<Keyring> {
        let (path, give) =
            (self.data_dir.join("encryption.key"), "set KEELWARD_ENCRYPTION_KEY or KEELWARD_ENCRYPTION_KEY_FILE");
        ensure!(
            self.database_url.is_none(),
            "PostgreSQL needs a key that all replicas share: {give} (openssl rand -base64 32)"
        );
        if !path.exists() {
            ensure!(!self.sqlite_file().exists(), "the database exists and its encryption key is missing: {give}");
            write_file(&path, &format!("{}\n", Keyring::generate_key()), 0o600)?;
        }
        tracing::warn!(
            "the encryption key is kept beside the data, so a copy of the folder opens everything; move {} elsewhere and {give}",
            path.display()
        );
        Ok(Keyring::parse(&read_secret(&path)?)?)
    }
}
