//! A real OpenID provider, run by `lab/oidc/provider.mjs`.

use std::process::Command;

use crate::service::{Service, repository};

/// An OpenID provider on loopback. It has one client, `keelward`, whose secret is `lab-secret`.
pub struct Provider(Service);

impl Provider {
    /// Starts a provider that sends the browser to `redirect_uri` after a sign-in, and waits until it is ready.
    pub fn start(redirect_uri: &str) -> Self {
        let script = repository().join("lab/oidc/provider.mjs");
        Self(Service::start(Command::new("node").arg(script).arg(redirect_uri)))
    }

    /// The provider's issuer URL.
    pub fn issuer(&self) -> &str {
        &self.0.address
    }

    /// Stops the provider, as if it had an outage.
    pub fn stop(&mut self) {
        self.0.stop();
    }
}
