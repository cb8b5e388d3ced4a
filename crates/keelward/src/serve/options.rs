//! The server's settings.
//!
//! clap shows the doc comments of flags and of their values as help, so other remarks on those are plain comments.

use std::{
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    path::PathBuf,
};

use anyhow::{Result, bail, ensure};
use keelward_policy::{
    object::{Key, Kind},
    rbac::TEAM_PREFIX,
    syntax::{Duration, Name, Reference},
};
use keelward_store::vault::Keyring;
use url::Url;

use super::{data::Data, tls::Files};

/// Which parts of the server a process runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Role {
    All,
    /// The API and the console. It cannot open cluster credentials
    Api,
    /// The gateway, the guard and the projector
    Gateway,
}

/// How the lines of the log are written.
#[derive(Debug, Clone, Copy, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

/// The end of the help of `keelward serve`: the settings that have no flag.
pub const VARIABLES: &str = "Variables:
  KEELWARD_ENCRYPTION_KEY[_FILE]  The key that seals secrets. Of several, the first seals and all open
  KEELWARD_CLUSTER_KEY[_FILE]     A key of its own for cluster credentials, which --role gateway needs
  KEELWARD_LOG                    A log filter, such as debug";

// The flags of `keelward serve`.
#[derive(Debug, clap::Args)]
pub struct Options {
    #[command(flatten)]
    pub data: Data,
    /// The one address for the API, the gateway and the console
    #[arg(long, env = "KEELWARD_LISTEN", default_value = "127.0.0.1:8443", value_name = "ADDR")]
    pub listen: SocketAddr,
    /// Where people and clusters reach the server. It is also the issuer of direct tokens [default: the listening address]
    #[arg(long, env = "KEELWARD_PUBLIC_URL", value_name = "URL", value_parser = parse_origin)]
    public_url: Option<Url>,
    /// Your own certificate, in place of one from the server's CA. It is read again when it changes
    #[arg(long, env = "KEELWARD_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The key of --tls-cert
    #[arg(long, env = "KEELWARD_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// The CA that clusters must trust to reach the public URL, if their system's will not do
    #[arg(long, env = "KEELWARD_TLS_CA", value_name = "FILE")]
    pub tls_ca: Option<PathBuf>,
    /// Another name for the certificate that the server makes itself
    #[arg(long, env = "KEELWARD_TLS_SAN", value_name = "HOST", value_delimiter = ',')]
    tls_san: Vec<String>,
    /// What stands before a principal's ID in its Kubernetes user name
    #[arg(long, env = "KEELWARD_USER_PREFIX", default_value = "oidc:", value_name = "TEXT", value_parser = parse_user_prefix)]
    pub user_prefix: String,
    /// How long audit records are kept, such as 365d [default: for ever]
    #[arg(long, env = "KEELWARD_AUDIT_RETENTION", value_name = "TIME")]
    pub audit_retention: Option<Duration>,
    /// How long recordings of shells are kept, such as 90d [default: for ever]
    #[arg(long, env = "KEELWARD_RECORDING_RETENTION", value_name = "TIME")]
    pub recording_retention: Option<Duration>,
    /// A Connection to send the audit log to, in batches
    #[arg(long, env = "KEELWARD_AUDIT_CONNECTION", value_name = "[NAMESPACE/]NAME")]
    audit_connection: Option<Reference>,
    /// How many requests a second one principal may send to this replica, or 0 for no limit
    #[arg(long, env = "KEELWARD_REQUESTS_PER_SECOND", value_name = "N", default_value_t = 5000)]
    pub requests_per_second: u32,
    /// How many of their requests a minute may be refused before the answer is 429, or 0 for no limit
    #[arg(long, env = "KEELWARD_REFUSALS_PER_MINUTE", value_name = "N", default_value_t = 1000)]
    pub refusals_per_minute: u32,
    /// Which parts this process runs
    #[arg(long, env = "KEELWARD_ROLE", default_value = "all")]
    pub role: Role,
    /// Where the API finds the gateway, with --role api
    #[arg(long, env = "KEELWARD_GATEWAY_ADDRESS", value_name = "HOST:PORT", required_if_eq("role", "api"))]
    pub gateway_address: Option<String>,
    /// Where the other replicas reach this one, for its agents [default: the listening address, or this host's name]
    #[arg(long, env = "KEELWARD_PEER_ADDRESS", value_name = "HOST[:PORT]", value_parser = parse_peer_address)]
    peer_address: Option<PeerAddress>,
    /// The image that agents are installed with, unless `cluster add --image` names another
    #[arg(long, env = "KEELWARD_AGENT_IMAGE", value_name = "IMAGE")]
    pub agent_image: Option<String>,
    /// Follow the policy objects in this registered cluster. Whoever can write them there is as good as admin
    #[arg(long, env = "KEELWARD_POLICY_CLUSTER", value_name = "NAME", requires = "policy_namespace")]
    pub policy_cluster: Option<Name>,
    /// A namespace to follow there
    #[arg(
        long,
        env = "KEELWARD_POLICY_NAMESPACE",
        value_name = "NS",
        value_delimiter = ',',
        requires = "policy_cluster"
    )]
    pub policy_namespace: Vec<Name>,
    /// The helm program
    #[arg(long, env = "KEELWARD_HELM", default_value = "helm", value_name = "PATH")]
    pub helm: PathBuf,
    /// How long Helm may run before it is stopped
    #[arg(long, env = "KEELWARD_HELM_TIMEOUT", default_value = "300s", value_name = "TIME")]
    pub helm_timeout: Duration,
    /// The form of the log on stderr
    #[arg(long, env = "KEELWARD_LOG_FORMAT", default_value = "text")]
    pub log_format: LogFormat,
    /// Serves the console from this folder, for working on it
    #[arg(long, env = "KEELWARD_CONSOLE_DIR", value_name = "DIR")]
    pub console_dir: Option<PathBuf>,
}

impl Options {
    /// Where people and clusters reach a server that listens at `address`, with no trailing slash.
    pub fn public_url(&self, address: SocketAddr) -> String {
        match &self.public_url {
            Some(url) => url.origin().ascii_serialization(),
            None => format!("https://{address}"),
        }
    }

    /// Where the other replicas reach a server that is bound to `bound`, as `host:port`.
    pub fn peer_address(&self, bound: SocketAddr, host_name: &str) -> String {
        match &self.peer_address {
            Some(PeerAddress { host, port }) => format!("{host}:{}", port.unwrap_or(bound.port())),
            None if bound.ip().is_unspecified() => format!("{host_name}:{}", bound.port()),
            None => bound.to_string(),
        }
    }

    /// The names and addresses that the server's own certificate must be good for.
    pub fn hosts(&self, address: SocketAddr) -> Vec<String> {
        let mut hosts = Vec::new();
        if let Some(host) = self.public_url.as_ref().and_then(Url::host_str) {
            // A URL has brackets round an IPv6 address, and a certificate does not.
            hosts.push(host.trim_matches(['[', ']']).to_owned());
        }
        hosts.push(address.ip().to_string());
        hosts.extend_from_slice(&self.tls_san);
        hosts
    }

    /// The Connection that the audit log is sent to.
    pub fn audit_connection(&self) -> Option<Key> {
        let Reference { namespace, name } = self.audit_connection.clone()?;
        Some(Key::new(Kind::Connection, namespace, name))
    }

    /// The operator's certificate and key, if they were given.
    pub fn tls_files(&self) -> Option<Files> {
        Some(Files { certificate: self.tls_cert.clone()?, key: self.tls_key.clone()? })
    }

    /// Hands back the key that was given for cluster credentials, and fails if the role needs one and there is none. A
    /// gateway in its own process is pointless if the API's key opens its credentials too.
    pub fn cluster_keyring(&self, given: Option<Keyring>) -> Result<Option<Keyring>> {
        if self.role == Role::Gateway && given.is_none() {
            bail!(
                "--role gateway needs a key that the API does not have: \
                 set KEELWARD_CLUSTER_KEY or KEELWARD_CLUSTER_KEY_FILE"
            );
        }
        Ok(given)
    }
}

/// The address at which this machine reaches a socket. For one that listens on every address, that is loopback.
pub fn reachable(mut address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() {
        let loopback = match address {
            SocketAddr::V4(_) => IpAddr::V4(Ipv4Addr::LOCALHOST),
            SocketAddr::V6(_) => IpAddr::V6(Ipv6Addr::LOCALHOST),
        };
        address.set_ip(loopback);
    }
    address
}

/// A host, in brackets if it is an IPv6 address, and perhaps a port.
#[derive(Debug, Clone)]
struct PeerAddress {
    host: String,
    port: Option<u16>,
}

/// Accepts a bare IPv6 address too, which is how Kubernetes tells a pod its own.
fn parse_peer_address(text: &str) -> Result<PeerAddress> {
    if text.parse::<Ipv6Addr>().is_ok() {
        return Ok(PeerAddress { host: format!("[{text}]"), port: None });
    }
    let authority: http::uri::Authority = text.parse()?;
    let port = authority.port_u16();
    let is_whole = text == authority.host() || port.is_some_and(|port| text == format!("{}:{port}", authority.host()));
    ensure!(is_whole, "write it like 10.0.0.7 or keelward-1.example:8443");
    Ok(PeerAddress { host: authority.host().into(), port })
}

/// Accepts an https URL that has only a host, and perhaps a port.
fn parse_origin(text: &str) -> Result<Url> {
    let url: Url = text.parse()?;
    let is_origin = url.as_str() == format!("{}/", url.origin().ascii_serialization());
    ensure!(url.scheme() == "https" && is_origin, "write it like https://keelward.example, with no path");
    Ok(url)
}

/// Accepts one word and a colon. With no prefix, or a reserved one, a principal's user name could be that of someone
/// the cluster already knows.
fn parse_user_prefix(text: &str) -> Result<String> {
    let is_word_and_colon = text.strip_suffix(':').is_some_and(|word| word.parse::<Name>().is_ok());
    let is_reserved = text == "system:" || text == TEAM_PREFIX;
    ensure!(is_word_and_colon && !is_reserved, "write one word and a colon, such as oidc:, and not system: or team:");
    Ok(text.into())
}
