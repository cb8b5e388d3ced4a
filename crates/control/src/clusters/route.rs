//! The address and the proxy by which the server reaches a cluster directly.

use keelward_authority::{Cluster, Error, Result};
use keelward_fleet::Endpoint;

/// What an installer says of the route. Whatever it leaves out stays as it was.
#[derive(Default)]
pub struct DirectRoute {
    /// The address for the server, if that is not the installer's own.
    pub server_address: Option<String>,
    /// The proxy's URL. An empty one removes the proxy.
    pub proxy: Option<String>,
    /// Forgets the agent, the address and the proxy that were given before.
    pub starts_afresh: bool,
}

impl DirectRoute {
    /// Refuses what could not be stored for a cluster with this record, so that no tokens are made in vain.
    pub(super) fn check(&self, old: Option<&Cluster>) -> Result<()> {
        let mut anywhere = Endpoint { server: "https://any".into(), roots: None, tls_server_name: None, proxy: None };
        self.apply(&mut anywhere, old).map(drop)
    }

    /// Turns the installer's endpoint into the server's. Returns whether its address is one that was given.
    pub(super) fn apply(&self, endpoint: &mut Endpoint, old: Option<&Cluster>) -> Result<bool> {
        let kept = if self.starts_afresh { None } else { old };
        // A CLI from before there were agents would otherwise send the cluster's tokens here, unasked.
        if let Some(Cluster { name, agent: Some(_), .. }) = kept {
            return Err(Error::bad_input(format!(
                "{name} is reached through its agent, so its tokens must stay in it. Run `keelward cluster apply \
                 {name}` with a current CLI, or add --direct to give up the agent"
            )));
        }

        endpoint.proxy = match (self.proxy.as_deref(), kept.and_then(|old| old.proxy.as_ref())) {
            (Some(""), _) | (None, None) => None,
            (Some(given), _) => Some(given.parse()?),
            (None, Some(stored)) if stored.has_credentials => {
                return Err(Error::bad_input(format!(
                    "the password of the cluster's proxy, {}, is sealed with its old tokens; give --proxy again",
                    stored.url
                )));
            }
            (None, Some(stored)) => Some(stored.url.parse()?),
        };

        let stored_address = kept.filter(|old| old.has_given_address).map(|old| &old.server);
        let address = self.server_address.as_ref().or(stored_address);
        if let Some(address) = address {
            endpoint.server = address.trim().trim_end_matches('/').into();
        }
        endpoint.url()?;
        Ok(address.is_some())
    }
}

#[cfg(test)]
mod tests {
    use keelward_authority::{Agent, ProxyRecord, testing::cluster};
    use keelward_lab::check_each;

    use super::*;

    fn route(server_address: Option<&str>, proxy: Option<&str>, starts_afresh: bool) -> DirectRoute {
        DirectRoute { server_address: server_address.map(Into::into), proxy: proxy.map(Into::into), starts_afresh }
    }

    #[test]
    fn a_given_address_and_a_proxy_outlast_an_installer_that_says_nothing_of_them() {
        let proxy = |has_credentials| Some(ProxyRecord { url: "http://old:1".into(), has_credentials });
        let given = Cluster { server: "https://given".into(), has_given_address: true, ..cluster("prod") };
        let proxied = Cluster { proxy: proxy(false), ..cluster("prod") };
        let with_password = Cluster { proxy: proxy(true), ..cluster("prod") };
        let with_agent = Cluster { agent: Some(Agent::default()), ..cluster("prod") };
        let cases = [
            (&given, (None, None, false), "https://given None"),
            (&given, (Some("https://new/"), None, false), "https://new None"),
            (&given, (Some("http://new"), None, false), "not a plain https URL"),
            (&given, (None, None, true), "https://installers None"),
            (&proxied, (None, None, false), "https://installers Some(Proxy(http://old:1))"),
            (&proxied, (None, Some(""), false), "https://installers None"),
            (&with_password, (None, None, false), "give --proxy again"),
            (&with_password, (None, Some("http://a:b@new:1"), false), "Some(Proxy(http://new:1))"),
            (&with_agent, (None, None, false), "its tokens must stay in it"),
            (&with_agent, (None, None, true), "https://installers None"),
        ];
        check_each(cases, |(old, (address, proxy, starts_afresh), expected)| {
            let smuggled = Some("http://smuggled:1".parse().unwrap());
            let server = "https://installers".into();
            let mut endpoint = Endpoint { server, roots: None, tls_server_name: None, proxy: smuggled };
            let outcome = match route(address, proxy, starts_afresh).apply(&mut endpoint, Some(old)) {
                Ok(_) => format!("{} {:?}", endpoint.server, endpoint.proxy),
                Err(error) => error.to_string(),
            };
            assert!(outcome.contains(expected), "{outcome}");
        });
    }
}
