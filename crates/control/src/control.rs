//! What every service works with.

use std::{sync::Arc, time::Duration};

use keelward_authority::{Authority, Error, Result};
use keelward_identity::Identity;
use keelward_store::{Ledger, Store};
use tokio_util::task::TaskTracker;

/// Asking for this name gets a certificate from Keelward's own CA, whatever the public one is.
pub const GATEWAY_SERVER_NAME: &str = "gateway.keelward.internal";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// Where the control plane finds the gateway.
#[derive(Debug, Clone)]
pub struct GatewayAddress {
    /// As `host:port`.
    pub address: String,
    /// Keelward's own CA, as PEM.
    pub ca: String,
}

impl GatewayAddress {
    /// Makes a client send requests for [`GATEWAY_SERVER_NAME`] here, and trust only Keelward's own CA.
    pub(crate) fn lead_here(&self, client: reqwest::ClientBuilder) -> reqwest::Result<reqwest::ClientBuilder> {
        let ca = reqwest::Certificate::from_pem(self.ca.as_bytes())?;
        Ok(client.tls_certs_only([ca]).dns_resolver(self.clone()).no_proxy())
    }
}

/// Looks up the gateway's address, whatever name is asked for.
impl reqwest::dns::Resolve for GatewayAddress {
    fn resolve(&self, _: reqwest::dns::Name) -> reqwest::dns::Resolving {
        let address = self.address.clone();
        Box::pin(async move { Ok(Box::new(tokio::net::lookup_host(address).await?) as reqwest::dns::Addrs) })
    }
}

/// The control plane of one process.
pub struct Control {
    ledger: Arc<Ledger>,
    identity: Arc<Identity>,
    gateway: GatewayAddress,
    pub(crate) to_gateway: reqwest::Client,
    jobs: TaskTracker,
}

impl Control {
    /// Puts the parts together. It starts nothing.
    pub fn new(ledger: Arc<Ledger>, identity: Arc<Identity>, gateway: GatewayAddress) -> Result<Arc<Self>> {
        let to_gateway = gateway
            .lead_here(reqwest::Client::builder())
            .map_err(Error::internal)?
            // On HTTP/2, one slow subscriber would use up the window of all the others.
            .http1_only()
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .build()
            .map_err(Error::internal)?;
        Ok(Arc::new(Self { ledger, identity, gateway, to_gateway, jobs: TaskTracker::new() }))
    }

    /// The current state, and the judge of every operation.
    pub fn authority(&self) -> &Arc<Authority> {
        self.ledger.authority()
    }

    /// The way to the next revision.
    pub fn ledger(&self) -> &Arc<Ledger> {
        &self.ledger
    }

    /// The tables that are outside the ledger.
    pub fn store(&self) -> &Store {
        self.ledger.store()
    }

    /// Tokens and sign-ins.
    pub fn identity(&self) -> &Arc<Identity> {
        &self.identity
    }

    /// Where the gateway is.
    pub fn gateway(&self) -> &GatewayAddress {
        &self.gateway
    }

    /// Work that outlives its request. A graceful stop waits for it.
    pub fn jobs(&self) -> &TaskTracker {
        &self.jobs
    }
}
