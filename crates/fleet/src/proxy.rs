//! Opening a TCP connection to a cluster, directly or through a proxy. TLS goes on top, so a proxy reads nothing.

use std::{fmt, str::FromStr, time::Duration};

use http::Uri;
use hyper_util::{
    client::{
        legacy::connect::{
            HttpConnector,
            proxy::{SocksV5, Tunnel},
        },
        proxy::matcher::Matcher,
    },
    rt::TokioIo,
};
use keelward_authority::ProxyRecord;
use keelward_policy::Invalid;
use serde::{Deserialize, Serialize};
use tokio::net::TcpStream;
use tower::{ServiceExt, util::BoxCloneSyncService};
use url::Url;

use crate::body::BoxError;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const KEEPALIVE: Duration = Duration::from_secs(30);
const SOCKS_PORT: u16 = 1080;

/// The URL of an HTTP or SOCKS5 proxy, which may hold a password.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Proxy(Url);

impl Proxy {
    /// The whole URL.
    pub fn with_credentials(&self) -> &str {
        self.0.as_str()
    }

    /// What may be shown of it.
    pub fn record(&self) -> ProxyRecord {
        let url = &self.0;
        let host = &url[url::Position::BeforeHost..url::Position::AfterPort];
        let has_credentials = !url.username().is_empty() || url.password().is_some();
        ProxyRecord { url: format!("{}://{host}", url.scheme()), has_credentials }
    }

    /// Whether it is an HTTP proxy, and not a SOCKS one.
    pub fn is_http(&self) -> bool {
        self.0.scheme() == "http"
    }
}

/// No message quotes the text, which may hold a password.
impl FromStr for Proxy {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let invalid = || Invalid::new("write the proxy like http://proxy.example:3128 or socks5://proxy.example:1080");
        let mut url = Url::parse(text).map_err(|_| invalid())?;
        let is_origin = url.has_host() && matches!(url.path(), "" | "/") && url.query().or(url.fragment()).is_none();
        if !is_origin || !matches!(url.scheme(), "http" | "socks5" | "socks5h") {
            return Err(invalid());
        }
        if url.port_or_known_default().is_none() {
            url.set_port(Some(SOCKS_PORT)).map_err(|()| invalid())?;
        }
        Ok(Self(url))
    }
}

impl fmt::Debug for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Proxy({})", self.record().url)
    }
}

/// Connects to the host and port of a URL.
pub(crate) type Dialer = BoxCloneSyncService<Uri, TokioIo<TcpStream>, BoxError>;

/// A dialer for one API server. A proxy looks up the server's name itself.
pub(crate) fn dialer(server: &Uri, proxy: Option<&Proxy>) -> Result<Dialer, Invalid> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
    tcp.set_keepalive(Some(KEEPALIVE));
    let Some(proxy) = proxy else { return Ok(Dialer::new(tcp.map_err(BoxError::from))) };

    let parts = Matcher::builder().all(proxy.with_credentials()).build().intercept(server);
    let parts = parts.ok_or_else(|| Invalid::new("the proxy's URL cannot be used"))?;
    if proxy.is_http() {
        let mut tunnel = Tunnel::new(parts.uri().clone(), tcp);
        if let Some(credentials) = parts.basic_auth() {
            tunnel = tunnel.with_auth(credentials.clone());
        }
        return Ok(Dialer::new(tunnel.map_err(BoxError::from)));
    }
    let mut socks = SocksV5::new(parts.uri().clone(), tcp);
    if let Some((user, password)) = parts.raw_auth() {
        socks = socks.with_auth(user.into(), password.into());
    }
    Ok(Dialer::new(socks.map_err(BoxError::from)))
}

#[cfg(test)]
mod tests {
    use keelward_lab::check_each;

    use super::*;

    #[test]
    fn a_proxy_is_shown_without_its_password_and_a_bad_one_is_not_quoted() {
        let cases = [
            ("http://proxy.example:3128", Some(("http://proxy.example:3128", false))),
            (" HTTP://Proxy.Example/\r\n", Some(("http://proxy.example", false))),
            ("socks5://ana:planted@[::1]", Some(("socks5://[::1]:1080", true))),
            ("https://ana:planted@proxy.example", None),
            ("ana:planted@proxy.example:3128", None),
            ("http://proxy.example/planted.pac", None),
        ];
        check_each(cases, |(text, expected)| {
            let parsed = text.parse::<Proxy>();
            assert!(!format!("{parsed:?}").contains("planted"));
            let expected = expected.map(|(url, has_credentials)| ProxyRecord { url: url.into(), has_credentials });
            assert_eq!(parsed.ok().map(|proxy| proxy.record()), expected);
        });
    }
}
