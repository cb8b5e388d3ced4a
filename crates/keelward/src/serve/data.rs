//! Where a server's data and keys are.

use std::{
    env,
    fs::DirBuilder,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use keelward_store::{Database, Store, vault::Keyring};
use url::Url;

use crate::input::{read_secret, write_file};

/// What to do about a missing encryption key. Several messages end with it.
const SET_THE_KEY: &str = "set KEELWARD_ENCRYPTION_KEY or KEELWARD_ENCRYPTION_KEY_FILE";

// The flags that `serve` shares with the commands that open its database. A doc comment here would become help text.
#[derive(Debug, Clone, clap::Args)]
pub struct Data {
    /// The folder for the SQLite database, ca.crt and admin.token
    #[arg(long, env = "KEELWARD_DATA_DIR", default_value = "keelward-data", value_name = "DIR")]
    pub data_dir: PathBuf,
    /// A postgres:// URL, in place of SQLite. It needs KEELWARD_ENCRYPTION_KEY or KEELWARD_ENCRYPTION_KEY_FILE
    #[arg(long, env = "KEELWARD_DATABASE_URL", hide_env_values = true, value_name = "URL")]
    database_url: Option<String>,
    /// An S3-compatible store for recordings, in place of the database. Its address and keys come from the AWS_ variables
    #[arg(long, env = "KEELWARD_RECORDING_STORE", value_name = "s3://BUCKET/PREFIX")]
    recording_store: Option<Url>,
}

/// The keys in the variable of this name, or in the file that `<name>_FILE` names.
pub fn keyring_from(name: &str) -> Result<Option<Keyring>> {
    let given_text = env::var(name).ok();
    let given_path = env::var_os(format!("{name}_FILE"));
    let text = match (given_text, given_path) {
        (Some(_), Some(_)) => bail!("both {name} and {name}_FILE are set; keep one"),
        (None, Some(path)) => read_secret(Path::new(&path))?,
        (Some(text), None) if text.trim().is_empty() => bail!("{name} is empty"),
        (Some(text), None) => text,
        (None, None) => return Ok(None),
    };
    Ok(Some(Keyring::parse(&text).context(name.to_owned())?))
}

impl Data {
    /// Which database the flags name. The data folder is made if it is missing, for its owner alone.
    pub fn database(&self) -> Result<Database> {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&self.data_dir)
            .with_context(|| format!("cannot make {}", self.data_dir.display()))?;

        let Some(url) = &self.database_url else { return Ok(Database::Sqlite(self.sqlite_file())) };
        if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
            bail!("the database URL must begin with postgres://; leave it out for SQLite");
        }
        Ok(Database::Postgres(url.clone().into()))
    }

    /// Opens the store of a server that has run before.
    pub async fn open_existing(&self) -> Result<Store> {
        if self.is_sqlite_file_missing() {
            bail!("{} holds no Keelward database", self.data_dir.display());
        }
        self.open().await
    }

    /// Opens the store, and makes it if this is the first start.
    pub async fn open(&self) -> Result<Store> {
        let database = self.database()?;
        let keyring = match keyring_from("KEELWARD_ENCRYPTION_KEY")? {
            Some(keyring) => keyring,
            None => self.key_beside_the_data()?,
        };
        // SQLite would make the file readable by all, and gives its other files the same mode.
        if self.is_sqlite_file_missing() {
            write_file(&self.sqlite_file(), "", 0o600)?;
        }
        let mut store = Store::open(database, keyring).await?;
        if let Some(url) = &self.recording_store {
            store.keep_recordings_in(url)?;
        }
        Ok(store)
    }

    fn sqlite_file(&self) -> PathBuf {
        self.data_dir.join("keelward.db")
    }

    /// Whether the database is SQLite, and has not been made yet.
    fn is_sqlite_file_missing(&self) -> bool {
        self.database_url.is_none() && !self.sqlite_file().exists()
    }

    /// The key in the data folder, for when none is given. It is made along with a new SQLite database.
    fn key_beside_the_data(&self) -> Result<Keyring> {
        if self.database_url.is_some() {
            bail!("PostgreSQL needs a key that all replicas share: {SET_THE_KEY} (openssl rand -base64 32)");
        }
        let path = self.data_dir.join("encryption.key");
        if !path.exists() {
            // A new key would open nothing that is in the database.
            if self.sqlite_file().exists() {
                bail!("the database exists and its encryption key is missing: {SET_THE_KEY}");
            }
            write_file(&path, &format!("{}\n", Keyring::generate_key()), 0o600)?;
        }
        tracing::warn!(
            "the encryption key is kept beside the data, so a copy of the folder opens everything; \
             move {} elsewhere and {SET_THE_KEY}",
            path.display()
        );
        Ok(Keyring::parse(&read_secret(&path)?)?)
    }
}
