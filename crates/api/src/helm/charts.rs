//! Where charts come from: an upload, or a repository on the admins' list. A caller never gives a URL or a path.

use std::ffi::OsString;

use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::Timestamp;
use keelward_authority::{Ask, Draft, Error, Operation, Permit, Repository, Result};
use keelward_policy::{object::is_private_channel, syntax::Name};
use serde_json::json;
use url::Url;

use super::process::{Sandbox, SecretFile};

const LARGEST_ARCHIVE: usize = 10 << 20;

pub enum Chart {
    Archive(Vec<u8>),
    Listed { repository: Name, name: Name, version: Option<String> },
}

fn row(repository: &Name) -> String {
    format!("repository/{repository}")
}

/// A repository decides what code the server fetches and where it connects, so only admins keep the list.
fn permit_admin(operation: &Operation, draft: &mut Draft, action: &str, name: &Name) -> Result<Permit> {
    if !draft.base.policy.is_admin(operation.principal()?, Timestamp::now()) {
        return Err(operation.refuse(
            Ask::own(action, name),
            Error::Refused("only an admin changes the list of Helm repositories".into()),
        ));
    }
    draft.permit(Ask::own(action, name))
}

/// The URL at which a repository is reached. A registry on loopback is spoken to without TLS.
fn transport(url: &str) -> Option<Url> {
    let private = |text: String| text.parse().ok().filter(is_private_channel);
    let url = match url.strip_prefix("oci://") {
        Some(rest) => private(format!("http://{rest}")).or_else(|| private(format!("https://{rest}"))),
        None => private(url.into()),
    };
    url.filter(|url: &Url| url.username().is_empty() && url.password().is_none() && url.query().is_none())
}

pub async fn add_repository(
    operation: &Operation,
    name: &Name,
    repository: &Repository,
    password: Option<String>,
) -> Result<()> {
    let change = operation.change(|draft| {
        let permit = permit_admin(operation, draft, "helm/repositories/add", name)?;
        if transport(&repository.url).is_none() || repository.username.is_some() != password.is_some() {
            return Err(Error::bad_input("a repository has an https:// or oci:// URL with no credentials in it, and a username with a password or neither"));
        }
        let sealed = password.as_ref().map(|password| operation.authority().store().seal(&row(name), password)).transpose()?;
        draft.set_secret(row(name), sealed, &permit);
        draft.records(&permit).repositories.insert(name.clone(), repository.clone());
        Ok(())
    });
    change.await.map(drop)
}

pub async fn remove_repository(operation: &Operation, name: &Name) -> Result<()> {
    let change = operation.change(|draft| {
        let permit = permit_admin(operation, draft, "helm/repositories/remove", name)?;
        draft.set_secret(row(name), None, &permit);
        draft
            .records(&permit)
            .repositories
            .remove(name)
            .ok_or_else(|| Error::NotFound(format!("there is no repository {name}")))
    });
    change.await.map(drop)
}

impl Chart {
    pub fn new(
        archive: Option<&str>,
        repository: Option<&str>,
        name: Option<&str>,
        version: Option<String>,
    ) -> Result<Self> {
        match (archive, repository, name) {
            (Some(archive), None, None) => match BASE64_STANDARD.decode(archive) {
                Ok(bytes) if bytes.len() <= LARGEST_ARCHIVE => Ok(Self::Archive(bytes)),
                _ => Err(Error::bad_input(format!(
                    "a chart's archive is base64, and limited to {} MiB",
                    LARGEST_ARCHIVE >> 20
                ))),
            },
            (None, Some(repository), Some(name)) => {
                let is_version = |text: &String| {
                    text.len() < 100 && text.chars().all(|c| c.is_ascii_alphanumeric() || ".+-^~<>=*, ".contains(c))
                };
                if !version.iter().all(is_version) {
                    return Err(Error::bad_input("that is not a chart version"));
                }
                Ok(Self::Listed { repository: repository.parse()?, name: name.parse()?, version })
            }
            _ => Err(Error::bad_input("a chart is either an archive, or a repository and a name")),
        }
    }

    /// Puts the archive in the sandbox, and returns its path there.
    pub async fn fetch(&self, operation: &Operation, sandbox: &mut Sandbox, permit: &Permit) -> Result<String> {
        let folder = sandbox.home().join("chart");
        std::fs::create_dir(&folder).map_err(Error::internal)?;
        match self {
            Self::Archive(bytes) => tokio::fs::write(folder.join("chart.tgz"), bytes).await.map_err(Error::internal)?,
            Self::Listed { repository, name, version } => {
                pull(operation, sandbox, repository, name, version.as_deref(), permit).await?
            }
        }
        let archive = std::fs::read_dir(folder).map_err(Error::internal)?.flatten().next();
        archive.map(|entry| entry.path().display().to_string()).ok_or_else(|| Error::internal("helm pulled no archive"))
    }
}

async fn pull(
    operation: &Operation,
    sandbox: &mut Sandbox,
    name: &Name,
    chart: &Name,
    version: Option<&str>,
    permit: &Permit,
) -> Result<()> {
    let state = operation.authority().state()?;
    let Repository { url, username } = state
        .records
        .repositories
        .get(name)
        .ok_or_else(|| Error::NotFound(format!("there is no repository {name}")))?;
    let password: Option<String> = operation.authority().store().secret(&row(name)).await?;
    let basic = username
        .as_ref()
        .zip(password.as_ref())
        .map(|(username, password)| BASE64_STANDARD.encode(format!("{username}:{password}")));
    sandbox.secrets.extend(password.iter().chain(&basic).cloned());

    let mut flags: Vec<OsString> = vec!["pull".into(), "--destination=chart".into()];
    flags.extend(version.map(|version| format!("--version={version}").into()));
    let address = transport(url).ok_or_else(|| Error::internal("a stored repository has a bad URL"))?;
    if url.starts_with("oci://") {
        let auths = basic.map_or(json!({}), |basic| json!({address.authority(): {"auth": basic}}));
        let config = SecretFile::new(&json!({"auths": auths}).to_string()).map_err(Error::internal)?;
        flags.extend(
            [config.flag("registry-config")]
                .into_iter()
                .chain((address.scheme() == "http").then(|| "--plain-http".into())),
        );
        return sandbox.run(&flags, &[&format!("{}/{chart}", url.trim_end_matches('/'))], "", permit).await.map(drop);
    }
    let config = json!({"repositories": [{"name": "source", "url": url, "username": username, "password": password}]});
    let config = SecretFile::new(&config.to_string()).map_err(Error::internal)?;
    sandbox.run(&["repo".into(), "update".into(), config.flag("repository-config")], &["source"], "", permit).await?;
    flags.push(config.flag("repository-config"));
    sandbox.run(&flags, &[&format!("source/{chart}")], "", permit).await.map(drop)
}
