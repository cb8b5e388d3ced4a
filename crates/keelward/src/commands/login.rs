//! Signing in and out.

use std::{collections::HashMap, path::PathBuf, time::Duration};

use anyhow::{Context as _, Result, anyhow};
use axum::{Router, extract::Query, routing::get};
use keelward_identity::{DeviceCode, Session, pkce_challenge, random_secret};
use keelward_policy::syntax::Name;
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::mpsc, time::timeout};
use tokio_util::sync::CancellationToken;
use url::Url;

use super::Context;
use crate::{
    client::{
        ApiError, Client, Server,
        saved::{Login, Logins, Tokens},
    },
    input,
    output::{cell, say},
};

const PATIENCE: Duration = Duration::from_secs(600);

#[derive(clap::Subcommand)]
pub enum Command {
    /// Sign in through your company's provider, and remember the server
    Login {
        /// Needed only if there are several
        #[arg(long)]
        provider: Option<Name>,
        /// Show a code to type in a browser on another machine
        #[arg(long)]
        device: bool,
        /// Print the address, and do not open a browser
        #[arg(long, conflicts_with = "device")]
        no_browser: bool,
        /// Sign in with the API token in this file, or on stdin for -
        #[arg(long, value_name = "FILE", conflicts_with_all = ["provider", "device", "no_browser"])]
        token_file: Option<PathBuf>,
    },
    /// End your sign-in, with all of its streams
    Logout,
    /// Show who the server takes you for
    Whoami,
    /// Exchange a CI job's own OIDC token for one of Keelward's, and print that
    Exchange {
        provider: Name,
        /// The job's token
        #[arg(long, value_name = "FILE", default_value = "-")]
        token_file: PathBuf,
    },
}

async fn me(client: &Client) -> Result<Value> {
    client.call("{ me { principal teams isAdmin expiresAt serverUrl serverVersion } }", json!({})).await
}

async fn in_browser(server: &Server, provider: Option<&str>, open_it: bool) -> Result<Session> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let (state, verifier, redirect) = (random_secret(), random_secret(), format!("http://{}/", listener.local_addr()?));
    let parameters = [("redirect_uri", &*redirect), ("state", &state), ("code_challenge", &pkce_challenge(&verifier))];
    let url = Url::parse_with_params(
        &format!("{}/auth/login", server.url),
        parameters.into_iter().chain(provider.map(|name| ("provider", name))),
    )?;

    let (sender, mut answers) = mpsc::channel(1);
    let callback = async move |Query(answer): Query<HashMap<String, String>>| match answer.get("state") == Some(&state)
        && sender.try_send(answer).is_ok()
    {
        true => "You can close this tab and go back to the terminal.",
        false => "This is not the sign-in that the terminal is waiting for.",
    };
    let answered = CancellationToken::new();
    let page = axum::serve(listener, Router::new().route("/", get(callback)));
    let page = tokio::spawn(page.with_graceful_shutdown(answered.clone().cancelled_owned()).into_future());
    say(format!("Sign in at {url}"));
    if open_it && open::that_detached(url.as_str()).is_err() {
        say("No browser could be opened. On a remote machine, use: keelward login --device");
    }
    let answer =
        timeout(PATIENCE, answers.recv()).await.ok().flatten().context("nobody signed in within ten minutes")?;
    answered.cancel();
    // The browser gets its page before the command ends. A spare connection of the browser's is not waited for long.
    let _ = timeout(Duration::from_secs(1), page).await;
    let code = answer
        .get("code")
        .ok_or_else(|| ApiError::unauthenticated(answer.get("error").map_or("the sign-in failed", String::as_str)))?;
    server.grant(&[("grant_type", "authorization_code"), ("code", code), ("code_verifier", &verifier)]).await
}

async fn by_device_code(server: &Server, provider: Option<&str>) -> Result<Session> {
    let code: DeviceCode =
        server.post_form("/auth/device/code", provider.map(|name| ("provider", name)).as_slice()).await?;
    say(format!("Open {} and type the code {}", code.verification_uri, code.user_code));
    loop {
        tokio::time::sleep(Duration::from_secs(code.interval)).await;
        match server
            .grant(&[
                ("grant_type", "urn:ietf:params:oauth:grant-type:device_code"),
                ("device_code", &code.device_code),
            ])
            .await
        {
            Err(error)
                if error.downcast_ref().is_some_and(|error: &ApiError| error.code == "authorization_pending") => {}
            other => return other,
        }
    }
}

async fn log_out(server: &Server) -> Result<()> {
    let forget =
        Logins::edit(async |logins| Ok(logins.servers.get_mut(&server.url).and_then(|login| login.tokens.take())));
    match forget.await? {
        Some(Tokens { refresh: Some(refresh), .. }) => match server.sign_out(&refresh).await {
            Ok(()) => Ok(()),
            Err(error) => Err(anyhow!("the login is forgotten here, but the server was not told: {error:#}")),
        },
        Some(_) => {
            say("the API token is forgotten here, and still works; `keelward token revoke` ends it");
            Ok(())
        }
        None => Ok(()),
    }
}

impl Command {
    pub async fn run(self, context: &Context) -> Result<()> {
        let server = context.connection.server()?;
        match self {
            Self::Login { provider, device, no_browser, token_file } => {
                let mut tokens: Tokens = match token_file {
                    Some(path) => {
                        Tokens { access: input::read_secret(&path)?, expires_at: jiff::Timestamp::MAX, refresh: None }
                    }
                    None if device => by_device_code(&server, provider.as_deref()).await?.into(),
                    None => in_browser(&server, provider.as_deref(), !no_browser).await?.into(),
                };
                let me = me(&Client { server: server.clone(), token: tokens.access.clone() }).await?;
                tokens.expires_at = tokens.expires_at.min(serde_json::from_value(me["expiresAt"].clone())?);
                let save = Logins::edit(async |logins| {
                    logins.current = Some(server.url.clone());
                    logins.servers.insert(server.url.clone(), Login { ca: server.ca.clone(), tokens: Some(tokens) });
                    Ok(())
                });
                save.await?;
                context
                    .output
                    .show(&me, |me| format!("signed in as {} until {}", cell(&me["principal"]), cell(&me["expiresAt"])))
            }
            Self::Logout => {
                log_out(&server).await?;
                context.output.show(&json!({"server": server.url}), |_| "signed out".into())
            }
            Self::Whoami => {
                let me = me(&context.client().await?).await?;
                context.output.show(&me, |me| {
                    crate::output::columns_of(
                        &json!([me]),
                        &[
                            ("PRINCIPAL", "/principal"),
                            ("TEAMS", "/teams"),
                            ("ADMIN", "/isAdmin"),
                            ("UNTIL", "/expiresAt"),
                        ],
                    )
                })
            }
            Self::Exchange { provider, token_file } => {
                let token = input::read_secret(&token_file)?;
                let form = [
                    ("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"),
                    ("provider", &provider),
                    ("subject_token", &token),
                ];
                context.output.show(&server.grant(&form).await?, |session| session.access_token.clone())
            }
        }
    }
}
