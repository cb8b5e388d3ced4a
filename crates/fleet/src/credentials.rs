//! How to reach a cluster, and the two tokens that Keelward holds for it. These are stored formats. They cannot hold an
//! exec plugin or a file path, so a client built from them runs nothing and reads nothing.

use std::{collections::HashMap, fmt};

use async_trait::async_trait;
use http::Uri;
use jiff::Timestamp;
use keelward_authority::{Permit, Result, actions::ProjectorWrite};
use keelward_kubernetes::installation::Account;
use keelward_policy::{Invalid, syntax::Name};
use serde::{Deserialize, Serialize};

use crate::proxy::Proxy;

/// Where a cluster's API server is, and how it is recognised.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Endpoint {
    /// Its URL, with no trailing slash.
    pub server: String,
    /// The certificates to trust, as DER. `None` trusts the system's.
    pub roots: Option<Vec<Vec<u8>>>,
    /// The name in its certificate, if that is not the URL's.
    pub tls_server_name: Option<String>,
    /// The proxy through which it is reached.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proxy: Option<Proxy>,
}

impl Endpoint {
    /// The address, if it is an https URL with no query and no user name.
    pub fn url(&self) -> Result<Uri, Invalid> {
        let is_plain = |url: &Uri| {
            url.scheme_str() == Some("https")
                && url.query().is_none()
                && url.authority().is_some_and(|authority| !authority.as_str().contains('@'))
        };
        match self.server.parse() {
            Ok(url) if is_plain(&url) => Ok(url),
            _ => Err(Invalid::new("the cluster's address is not a plain https URL")),
        }
    }
}

/// The empty Secret that a token is bound to. Deleting it revokes the token.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Anchor {
    /// The Secret's name.
    pub name: String,
    /// Its UID, so that a namesake does not bring the token back.
    pub uid: String,
}

/// The token of one of Keelward's ServiceAccounts.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ServiceToken {
    /// The bearer token itself.
    pub token: String,
    /// What it is bound to.
    pub anchor: Anchor,
    /// When the cluster gave it.
    pub issued_at: Timestamp,
    /// When the cluster stops taking it.
    pub expires_at: Timestamp,
}

impl ServiceToken {
    /// Half of the life that was granted, which a managed cluster may have cut short.
    pub fn renew_at(&self) -> Timestamp {
        self.issued_at + self.expires_at.duration_since(self.issued_at) / 2
    }
}

impl fmt::Debug for ServiceToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ServiceToken(until {})", self.expires_at)
    }
}

/// All that Keelward needs to work with one cluster.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Credentials {
    /// Where the cluster is.
    pub endpoint: Endpoint,
    /// The UID of the cluster's `kube-system` namespace.
    pub uid: String,
    /// The token that may impersonate callers.
    pub gateway: ServiceToken,
    /// The token that may write RBAC.
    pub projector: ServiceToken,
    /// The cluster record's `credentials_at` that these answer. If that is later, a rotation is due.
    pub generation: Timestamp,
}

impl Credentials {
    /// The token of one of the two accounts.
    pub fn token(&self, account: Account) -> &ServiceToken {
        match account {
            Account::Gateway => &self.gateway,
            Account::Projector => &self.projector,
        }
    }
}

/// What may be known of a cluster's tokens outside this crate.
#[derive(Clone, Copy)]
pub struct TokenFacts<'a>(pub(crate) &'a Credentials);

impl<'a> TokenFacts<'a> {
    /// The Secret that an account's token is bound to.
    pub fn anchor(self, account: Account) -> &'a Anchor {
        &self.0.token(account).anchor
    }

    /// When the first of the two should be renewed.
    pub fn renew_at(self) -> Timestamp {
        self.0.gateway.renew_at().min(self.0.projector.renew_at())
    }

    /// When the first of the two expires.
    pub fn expires_at(self) -> Timestamp {
        self.0.gateway.expires_at.min(self.0.projector.expires_at)
    }
}

/// Credentials as they were read.
pub struct StoredCredentials {
    /// The credentials, opened.
    pub credentials: Credentials,
    /// A text that is different after every write.
    pub version: String,
}

/// Where the credentials of clusters are kept.
#[async_trait]
pub trait CredentialStore: Send + Sync {
    /// A cluster's credentials, unless there are none or they are still the version that is known.
    async fn load_unless(&self, cluster: &Name, known_version: Option<&str>) -> Result<Option<StoredCredentials>>;

    /// By the name of each cluster, a text that changes whenever its credentials do. One call serves the whole fleet.
    async fn marks(&self) -> Result<HashMap<String, String>>;

    /// Replaces the credentials of the permit's cluster, unless they are no longer `old_version`.
    async fn replace(&self, permit: &Permit<ProjectorWrite>, old_version: &str, new: &Credentials) -> Result<()>;
}
