//! What `keelward login` keeps, in one private file.

use std::{
    collections::BTreeMap,
    fs::{self, DirBuilder, File},
    io::ErrorKind,
    os::unix::fs::DirBuilderExt,
    path::PathBuf,
};

use anyhow::{Context, Result};
use jiff::{SignedDuration, Timestamp};
use keelward_identity::Session;
use serde::{Deserialize, Serialize};

use super::{ApiError, Server};
use crate::input::write_file;

/// A token is not handed out with less life than this.
const MARGIN: SignedDuration = SignedDuration::from_secs(30);

#[derive(Default, Serialize, Deserialize)]
pub struct Logins {
    pub current: Option<String>,
    pub servers: BTreeMap<String, Login>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Login {
    pub ca: Option<String>,
    pub tokens: Option<Tokens>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Tokens {
    pub access: String,
    pub expires_at: Timestamp,
    pub refresh: Option<String>,
}

impl From<Session> for Tokens {
    fn from(session: Session) -> Self {
        let expires_at = Timestamp::now() + SignedDuration::from_secs(session.expires_in);
        Self { access: session.access_token, expires_at, refresh: session.refresh_token }
    }
}

fn folder() -> Option<PathBuf> {
    std::env::var_os("KEELWARD_CONFIG_DIR").map(PathBuf::from).or_else(|| Some(dirs::config_dir()?.join("keelward")))
}

impl Logins {
    pub fn read() -> Result<Self> {
        let Some(path) = folder().map(|folder| folder.join("login.json")) else { return Ok(Self::default()) };
        match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Self::default()),
            read => serde_json::from_slice(&read?)
                .ok()
                .with_context(|| format!("{} is damaged; remove it and log in again", path.display())),
        }
    }

    /// Edits the file under a lock. A refresh token works once, so of twenty kubectls only one may spend it.
    pub async fn edit<T>(edit: impl AsyncFnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let folder = folder().context("there is no home folder; set KEELWARD_CONFIG_DIR")?;
        DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
        let lock = File::create(folder.join("login.lock"))?;
        lock.lock()?;
        let mut logins = Self::read()?;
        let value = edit(&mut logins).await?;
        write_file(&folder.join("login.json"), &serde_json::to_string_pretty(&logins)?, 0o600)?;
        Ok(value)
    }

    pub fn tokens(&self, server: &Server) -> Option<Tokens> {
        self.servers.get(&server.url)?.tokens.clone()
    }
}

/// It never asks for input: kubectl may be running it with no terminal.
pub async fn fresh_token(server: &Server) -> Result<String> {
    let log_in = |why: &str| ApiError::unauthenticated(format!("{why}; run: keelward login --server {}", server.url));
    let is_fresh = |tokens: &Tokens| Timestamp::now() + MARGIN < tokens.expires_at;
    let tokens = Logins::read()?.tokens(server).ok_or_else(|| log_in("you are not logged in"))?;
    if is_fresh(&tokens) {
        return Ok(tokens.access);
    }
    let refresh = Logins::edit(async |logins| {
        let mut tokens = logins.tokens(server).ok_or_else(|| log_in("you are not logged in"))?;
        if !is_fresh(&tokens) {
            let refresh = tokens.refresh.ok_or_else(|| log_in("your login has expired"))?;
            tokens = match server.grant(&[("grant_type", "refresh_token"), ("refresh_token", &refresh)]).await {
                Err(error) if error.downcast_ref().is_some_and(ApiError::is_refusal) => {
                    Err(log_in(&format!("your login has ended ({error})")))?
                }
                other => other?.into(),
            };
            logins.servers.entry(server.url.clone()).or_default().tokens = Some(tokens.clone());
        }
        Ok(tokens.access)
    });
    refresh.await
}
