//! The API: GraphQL and the sign-in routes, thin over [`service`].
//!
//! Every field begins by turning its caller into an `Operation` and asking for a permit. The API holds no cluster
//! credential: it goes through the gateway as the caller ([`relay`]), where the request is decided again.

mod automation;
mod graphql;
mod helm;
mod http;
mod relay;
mod service;

use std::{path::PathBuf, sync::Arc, time::Duration};

pub use graphql::sdl;
pub use http::{ClientAddress, ROUTES, is_forged, router};
use keelward_authority::{Authority, Result};
use keelward_identity::Identity;
pub use relay::{GATEWAY_SERVER_NAME, GatewayAddress};
pub use service::follow::follow_policy;
use tokio_util::task::TaskTracker;

/// Whether the catalogue would take an item, so that a client can check all before it sends any.
pub fn check_catalogue_item(item: serde_json::Value) -> Result<()> {
    automation::catalogue::Entry::parse(item).map(drop)
}

pub struct Config {
    pub gateway: GatewayAddress,
    pub helm: PathBuf,
    pub helm_timeout: Duration,
}

pub struct Api {
    authority: Arc<Authority>,
    identity: Arc<Identity>,
    config: Config,
    to_gateway: reqwest::Client,
    /// Work that outlives its request. A graceful stop waits for it.
    pub jobs: TaskTracker,
}

impl Api {
    pub fn new(authority: Arc<Authority>, identity: Arc<Identity>, config: Config) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            to_gateway: config.gateway.client()?,
            authority,
            identity,
            config,
            jobs: TaskTracker::new(),
        }))
    }
}
