//! How to reach a cluster, and the two tokens that Keelward holds for it. These types cannot hold an exec plugin,
//! a file path or a proxy, so a client built from them runs nothing and reads nothing.

use std::{fmt, time::Duration};

use jiff::Timestamp;
use keelward_policy::Invalid;
use kube::{Client, Config};
use serde::{Deserialize, Serialize};

use crate::Failure;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Endpoint {
    pub server: String,
    /// DER certificates. `None` trusts the system's.
    pub roots: Option<Vec<Vec<u8>>>,
    pub tls_server_name: Option<String>,
}

impl Endpoint {
    pub fn config(&self) -> Result<Config, Invalid> {
        let url = self
            .server
            .parse::<http::Uri>()
            .ok()
            .filter(|url| url.scheme_str() == Some("https") && url.query().is_none());
        let url = url.filter(|url| url.authority().is_some_and(|authority| !authority.as_str().contains('@')));
        let mut config =
            Config::new(url.ok_or_else(|| Invalid::new("the cluster's address is not a plain https URL"))?);
        config.root_cert = self.roots.clone();
        config.tls_server_name = self.tls_server_name.clone();
        config.connect_timeout = Some(Duration::from_secs(5));
        // Longer than our watches last, so that a dead connection is noticed and a quiet one is not.
        config.read_timeout = Some(Duration::from_secs(40));
        // Retrying is the caller's decision: a grant retried in here could land after its revocation.
        config.default_retry = false;
        Ok(config)
    }
}

/// The two ServiceAccounts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Account {
    Gateway,
    Projector,
}

impl Account {
    pub fn name(self) -> &'static str {
        match self {
            Self::Gateway => "keelward-gateway",
            Self::Projector => "keelward-projector",
        }
    }
}

/// The empty Secret that a token is bound to. Deleting it revokes the token.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Anchor {
    pub name: String,
    pub uid: String,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ServiceToken {
    pub token: String,
    pub anchor: Anchor,
    pub issued_at: Timestamp,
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

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Credentials {
    pub endpoint: Endpoint,
    /// The UID of the cluster's `kube-system` namespace.
    pub uid: String,
    pub gateway: ServiceToken,
    pub projector: ServiceToken,
    /// The cluster record's `credentials_at` that these answer. If that is later, a rotation is due.
    pub generation: Timestamp,
}

impl Credentials {
    /// The row in which they are sealed.
    pub fn row(cluster: &str) -> String {
        format!("cluster/{cluster}")
    }

    pub fn token(&self, account: Account) -> &ServiceToken {
        match account {
            Account::Gateway => &self.gateway,
            Account::Projector => &self.projector,
        }
    }

    pub fn client(&self, account: Account) -> Result<Client, Failure> {
        let mut config = self.endpoint.config()?;
        config.auth_info.token = Some(self.token(account).token.clone().into());
        Ok(config.try_into()?)
    }
}
