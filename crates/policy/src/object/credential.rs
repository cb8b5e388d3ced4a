//! Secrets in a spec, and where they may be sent.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::{Host, Url};

/// A secret: a string, `{fromEnv: NAME}` or `{fromFile: PATH}`. The server keeps the value sealed.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", expecting = "a string, {fromEnv: NAME} or {fromFile: PATH}")]
pub enum Credential {
    /// The name of an environment variable, which `keelward apply` reads on your machine.
    FromEnv(String),
    /// The path of a file, which `keelward apply` reads on your machine, relative to the working directory.
    FromFile(String),
    /// The mark that the server shows in place of a stored secret. Applying it keeps that secret.
    Sealed(String),
    /// The secret itself.
    #[serde(untagged)]
    Value(String),
}

// Written by hand, so that printing an object cannot put a secret in a log.
impl fmt::Debug for Credential {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Credential(..)")
    }
}

/// Whether what is sent to `url` is safe from the network: it goes over HTTPS, or over HTTP to this machine.
pub fn is_private_channel(url: &Url) -> bool {
    match url.scheme() {
        "https" => true,
        "http" => is_loopback(url),
        _ => false,
    }
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        Some(Host::Domain(name)) => name == "localhost",
        None => false,
    }
}
