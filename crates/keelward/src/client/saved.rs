//! What `keelward login` keeps, in one file that only its owner can read.

use std::{
    collections::BTreeMap,
    env,
    fs::{self, DirBuilder, File},
    io::ErrorKind,
    os::unix::fs::DirBuilderExt,
    path::PathBuf,
};

use anyhow::{Context, Result, bail};
use jiff::{SignedDuration, Timestamp};
use keelward_identity::Session;
use keelward_policy::syntax::Name;
use serde::{Deserialize, Serialize};

use super::{error::ApiError, server::Server};
use crate::input::write_file;

const LOGIN_FILE: &str = "login.json";
const LOCK_FILE: &str = "login.lock";

/// An access token with less life left than this is refreshed before it is used.
const REFRESH_MARGIN: SignedDuration = SignedDuration::from_secs(30);

/// The contents of `login.json`.
#[derive(Default, Serialize, Deserialize)]
pub struct Logins {
    /// The URL of the server that was logged in to last. It is used when no server is named.
    pub current: Option<String>,
    /// What is remembered about each server, by its URL.
    pub servers: BTreeMap<String, Login>,
}

/// What is remembered about one server.
#[derive(Default, Serialize, Deserialize)]
pub struct Login {
    /// The certificate authority, in PEM, that was trusted at login.
    pub ca: Option<String>,
    /// The user's tokens, until they log out.
    pub tokens: Option<Tokens>,
    /// How they last signed in, which is how a sign-in that they did not start themselves is made.
    #[serde(default)]
    pub method: Method,
}

/// How someone signs in through a provider.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Method {
    /// The provider, if they had to choose one.
    pub provider: Option<Name>,
    /// Whether they type a code in a browser on another machine.
    pub device: bool,
    /// Whether they open the address themselves.
    pub no_browser: bool,
}

/// The secrets of one login.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Tokens {
    /// The token that is sent with each request.
    pub access: String,
    /// When the access token stops working.
    pub expires_at: Timestamp,
    /// Can be exchanged, once, for new tokens. A login with an API token has none.
    pub refresh: Option<String>,
}

impl Tokens {
    fn are_fresh(&self) -> bool {
        Timestamp::now() + REFRESH_MARGIN < self.expires_at
    }
}

impl From<Session> for Tokens {
    fn from(session: Session) -> Self {
        let expires_at = Timestamp::now() + SignedDuration::from_secs(session.expires_in);
        Self { access: session.access_token, expires_at, refresh: session.refresh_token }
    }
}

fn config_folder() -> Option<PathBuf> {
    match env::var_os("KEELWARD_CONFIG_DIR") {
        Some(folder) => Some(PathBuf::from(folder)),
        None => Some(dirs::config_dir()?.join("keelward")),
    }
}

/// The folder of the saved login, which is created if need be.
pub fn create_config_folder() -> Result<PathBuf> {
    let folder = config_folder().context("there is no home folder; set KEELWARD_CONFIG_DIR")?;
    DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
    Ok(folder)
}

impl Logins {
    /// Reads the file. If there is none, nobody has logged in.
    pub fn read() -> Result<Self> {
        let Some(folder) = config_folder() else {
            return Ok(Self::default());
        };
        let path = folder.join(LOGIN_FILE);
        let bytes = match fs::read(&path) {
            Ok(bytes) => bytes,
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Self::default()),
            Err(error) => return Err(error.into()),
        };

        // The parser's own message is left out, because it could quote a token.
        let Ok(logins) = serde_json::from_slice::<Self>(&bytes) else {
            bail!("{} is damaged; remove it and log in again", path.display());
        };
        Ok(logins)
    }

    /// Edits the file under a lock. A refresh token works once, so of twenty kubectls only one may spend it.
    pub async fn edit<T>(edit: impl AsyncFnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let folder = create_config_folder()?;
        let lock = File::create(folder.join(LOCK_FILE))?;
        lock.lock()?;

        let mut logins = Self::read()?;
        let value = edit(&mut logins).await?;
        write_file(&folder.join(LOGIN_FILE), &serde_json::to_string_pretty(&logins)?, 0o600)?;
        Ok(value)
    }

    /// The saved tokens for a server, whether or not they have expired.
    pub fn tokens(&self, server: &Server) -> Option<Tokens> {
        self.servers.get(&server.url)?.tokens.clone()
    }

    fn required_tokens(&self, server: &Server) -> Result<Tokens, ApiError> {
        self.tokens(server).ok_or_else(|| login_needed(server, "you are not logged in"))
    }
}

/// The saved access token for a server, refreshed first if it is about to expire.
///
/// This never asks for input: kubectl may be running it with no terminal.
pub async fn fresh_token(server: &Server) -> Result<String> {
    let tokens = Logins::read()?.required_tokens(server)?;
    if tokens.are_fresh() {
        return Ok(tokens.access);
    }

    Logins::edit(async |logins| {
        // Another process may have refreshed them while this one waited for the lock.
        let mut tokens = logins.required_tokens(server)?;
        if !tokens.are_fresh() {
            tokens = refresh(server, tokens).await?;
            logins.servers.entry(server.url.clone()).or_default().tokens = Some(tokens.clone());
        }
        Ok(tokens.access)
    })
    .await
}

async fn refresh(server: &Server, old: Tokens) -> Result<Tokens> {
    let refresh_token = old.refresh.ok_or_else(|| login_needed(server, "your login has expired"))?;
    match server.grant(&[("grant_type", "refresh_token"), ("refresh_token", &refresh_token)]).await {
        Ok(session) => Ok(session.into()),
        Err(error) if error.downcast_ref().is_some_and(ApiError::is_refusal) => {
            Err(login_needed(server, &format!("your login has ended ({error})")).into())
        }
        Err(error) => Err(error),
    }
}

fn login_needed(server: &Server, why: &str) -> ApiError {
    ApiError::unauthenticated(format!("{why}; run: keelward login --server {}", server.url))
}
