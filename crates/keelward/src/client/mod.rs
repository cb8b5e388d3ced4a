//! Talking to a server.

pub mod saved;

use std::{env, path::PathBuf, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use keelward_identity::Session;
use keelward_policy::{Problem, object::is_private_channel};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use url::Url;

use self::saved::Logins;
use crate::input;

/// What the server said, when that was no.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct ApiError {
    pub code: String,
    pub message: String,
    pub problems: Vec<Problem>,
}

impl ApiError {
    pub fn unauthenticated(message: impl Into<String>) -> Self {
        Self { code: "UNAUTHENTICATED".into(), message: message.into(), problems: Vec::new() }
    }

    pub fn is_refusal(&self) -> bool {
        matches!(&*self.code, "FORBIDDEN" | "UNAUTHENTICATED" | "invalid_grant")
    }

    /// From an answer in GraphQL's shape or in OAuth's.
    fn in_answer(answer: &Value) -> Option<Self> {
        let (error, text) = (&answer["errors"][0], |value: &Value| value.as_str().map(str::to_owned));
        let code = text(&error["extensions"]["code"]).or(text(&answer["error"]))?;
        Some(Self {
            message: text(&error["message"]).or(text(&answer["error_description"])).unwrap_or(code.clone()),
            problems: serde_json::from_value(error["extensions"]["problems"].clone()).unwrap_or_default(),
            code,
        })
    }
}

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

/// A server, before there is a token for it.
#[derive(Clone)]
pub struct Server {
    /// With no trailing slash.
    pub url: String,
    pub ca: Option<String>,
    http: reqwest::Client,
}

#[derive(Clone)]
pub struct Client {
    pub server: Server,
    pub token: String,
}

fn normalized(typed: &str) -> Result<Url> {
    let typed = typed.trim();
    let url: Url = if typed.contains("://") { typed.parse() } else { format!("https://{typed}").parse() }
        .with_context(|| format!("{typed:?} is not a URL"))?;
    ensure!(url.scheme() == "https", "the server's URL must begin with https://");
    Ok(url)
}

fn given(name: &str) -> Option<String> {
    env::var(name).ok().map(|text| text.trim().to_owned()).filter(|text| !text.is_empty())
}

impl Connection {
    pub fn is_unset(&self) -> bool {
        self.server.is_none() && Logins::read().is_ok_and(|logins| logins.current.is_none())
    }
    pub fn server(&self) -> Result<Server> {
        let logins = Logins::read()?;
        let typed = self.server.as_ref().filter(|url| !url.is_empty()).or(logins.current.as_ref());
        let mut parsed = normalized(
            typed.context("no server is known: run `keelward login --server URL`, or set KEELWARD_SERVER")?,
        )?;
        let url = parsed.as_str().trim_end_matches('/').to_owned();
        let ca = match &self.ca_file {
            Some(path) => Some(input::read(path)?.text),
            None => logins.servers.get(&url).and_then(|login| login.ca.clone()),
        };
        let mut http = reqwest::Client::builder()
            .connect_timeout(Duration::from_secs(10))
            .redirect(reqwest::redirect::Policy::none());
        if let Some(pem) = &ca {
            let roots = reqwest::Certificate::from_pem_bundle(pem.as_bytes()).ok().filter(|roots| !roots.is_empty());
            http = http.tls_certs_only(roots.context("the CA file holds no PEM certificate")?);
        }
        // As in kubectl, HTTPS_PROXY does not apply to loopback.
        if parsed.set_scheme("http").is_ok() && is_private_channel(&parsed) {
            http = http.no_proxy();
        }
        Ok(Server { url, ca, http: http.build()? })
    }

    pub async fn client(&self) -> Result<Client> {
        let server = self.server()?;
        // A token in the environment is for the server in the environment, and is sent to no other.
        let is_for_it =
            given("KEELWARD_SERVER").is_none_or(|named| normalized(&named).ok() == normalized(&server.url).ok());
        let token = match given("KEELWARD_TOKEN").filter(|_| is_for_it) {
            Some(token) => token,
            None => saved::fresh_token(&server).await?,
        };
        Ok(Client { server, token })
    }
}

impl Server {
    /// The JSON of a good answer, or null if it has no content.
    async fn answer(&self, request: reqwest::RequestBuilder) -> Result<Value> {
        let response = request.send().await.map_err(|error| {
            let cause = keelward_fleet::causes(&error.without_url());
            let hint = if cause.contains("UnknownIssuer") {
                "\nhint: give the server's ca.crt with --ca-file or KEELWARD_CA_FILE"
            } else {
                ""
            };
            anyhow::anyhow!("cannot reach {}: {cause}{hint}", self.url)
        })?;
        let status = response.status();
        if status == reqwest::StatusCode::NO_CONTENT {
            return Ok(Value::Null);
        }
        let answer: Value = response
            .json()
            .await
            .with_context(|| format!("{} answered {status}, and not as Keelward's API does", self.url))?;
        match ApiError::in_answer(&answer) {
            Some(error) => Err(error.into()),
            None if status.is_success() => Ok(answer),
            None => bail!("{} answered {status}", self.url),
        }
    }

    pub async fn post_form<T: DeserializeOwned>(&self, path: &str, form: &[(&str, &str)]) -> Result<T> {
        Ok(serde_json::from_value(self.answer(self.http.post(format!("{}{path}", self.url)).form(form)).await?)?)
    }

    /// Ends the sign-in that a token belongs to.
    pub async fn sign_out(&self, token: &str) -> Result<()> {
        self.answer(self.http.delete(format!("{}/auth/session", self.url)).bearer_auth(token)).await.map(drop)
    }

    pub async fn grant(&self, form: &[(&str, &str)]) -> Result<Session> {
        self.post_form("/auth/token", form).await
    }
}

impl Client {
    /// Runs an operation with one field, and returns that field.
    pub async fn call(&self, operation: &str, variables: Value) -> Result<Value> {
        let request = self.server.http.post(format!("{}/graphql", self.server.url)).bearer_auth(&self.token);
        let mut answer = self.server.answer(request.json(&json!({"query": operation, "variables": variables}))).await?;
        let field = answer["data"].as_object_mut().and_then(|data| data.values_mut().next());
        field.map(Value::take).context("the server's answer has no data")
    }

    pub async fn call_as<T: DeserializeOwned>(&self, operation: &str, variables: Value) -> Result<T> {
        serde_json::from_value(self.call(operation, variables).await?)
            .context("the server's answer cannot be read; is it of a newer version?")
    }

    /// Reads from a cluster, through the gateway.
    pub async fn get_from(&self, cluster: &str, path: &str) -> Result<Value> {
        let request = self.server.http.get(format!("{}/k8s/{cluster}{path}", self.server.url)).bearer_auth(&self.token);
        let response = request.send().await.with_context(|| format!("cannot reach {}", self.server.url))?;
        let (status, answer) = (response.status(), response.json::<Value>().await?);
        let message = answer["message"].as_str().unwrap_or(status.as_str());
        match status.as_u16() {
            200 => Ok(answer),
            401 | 403 => Err(ApiError::unauthenticated(message).into()),
            _ => bail!("{message}"),
        }
    }
}
