//! Choosing the server and the token, from the flags, the environment and the saved login.

use std::{env, path::PathBuf};

use anyhow::{Context, Result, ensure};
use url::Url;

use super::{
    saved::{self, Logins},
    server::{Client, Server, base_url},
};
use crate::input;

// The flags that say which server to talk to.
#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Connection")]
pub struct Connection {
    /// The server's URL [default: that of the last `keelward login`]. The token comes from KEELWARD_TOKEN, or that login
    #[arg(long, global = true, env = "KEELWARD_SERVER", value_name = "URL")]
    pub server: Option<String>,
    /// The certificate authority to trust for the server, in place of the system's
    #[arg(long, global = true, env = "KEELWARD_CA_FILE", value_name = "FILE")]
    pub ca_file: Option<PathBuf>,
}

impl Connection {
    /// Whether no server is known: none was named, and nobody has logged in.
    pub fn is_unset(&self) -> bool {
        self.server.is_none() && Logins::read().is_ok_and(|logins| logins.current.is_none())
    }

    /// The server that was named, or else that of the last login.
    pub fn server(&self) -> Result<Server> {
        let logins = Logins::read()?;
        let address = match &self.server {
            Some(named) if !named.is_empty() => named,
            _ => logins
                .current
                .as_ref()
                .context("no server is known: run `keelward login --server URL`, or set KEELWARD_SERVER")?,
        };
        let url = parse_server_url(address)?;

        let ca = match &self.ca_file {
            Some(path) => Some(input::read(path)?.text),
            None => logins.servers.get(&base_url(&url)).and_then(|login| login.ca.clone()),
        };
        Server::new(&url, ca)
    }

    /// Whether the environment has a token for the server, which is then used in place of any login.
    pub fn has_token_for(&self, server: &Server) -> bool {
        token_in_environment(server).is_some()
    }

    /// The server with a token: `KEELWARD_TOKEN`, or else that of the saved login, which is refreshed if need be.
    pub async fn client(&self) -> Result<Client> {
        let server = self.server()?;
        let token = match token_in_environment(&server) {
            Some(token) => token,
            None => saved::fresh_token(&server).await?,
        };
        Ok(Client { server, token })
    }
}

/// Parses an address as people type it, where `https://` may be left out. No other scheme is accepted.
fn parse_server_url(address: &str) -> Result<Url> {
    let address = address.trim();
    let parsed = if address.contains("://") { Url::parse(address) } else { Url::parse(&format!("https://{address}")) };
    let url = parsed.with_context(|| format!("{address:?} is not a URL"))?;
    ensure!(url.scheme() == "https", "the server's URL must begin with https://");
    Ok(url)
}

/// A token in the environment is for the server in the environment, if one is named there, and is sent to no other.
fn token_in_environment(server: &Server) -> Option<String> {
    if let Some(named) = variable("KEELWARD_SERVER")
        && parse_server_url(&named).ok() != parse_server_url(&server.url).ok()
    {
        return None;
    }
    variable("KEELWARD_TOKEN")
}

/// The trimmed value of an environment variable. A blank one counts as not set.
fn variable(name: &str) -> Option<String> {
    let value = env::var(name).ok()?;
    let trimmed = value.trim();
    if trimmed.is_empty() { None } else { Some(trimmed.to_owned()) }
}
