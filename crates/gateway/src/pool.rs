//! Connections to clusters.
//!
//! Requests go over HTTP/1.1. An HTTP/2 connection carries only 100 streams and queues the rest in silence, cannot
//! upgrade for a shell, and is sent GOAWAY in the middle of writes. Watches are the exception: they are many, mostly
//! idle and safe to send twice, and a connection for each would be most of the server's memory.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::Duration,
};

use http::{HeaderValue, Request, Response, request::Parts};
use http_body_util::{BodyExt, Either, Full};
use hyper::body::Bytes;
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder};
use hyper_util::{
    client::legacy::{self, Builder, connect::HttpConnector},
    rt::{TokioExecutor, TokioTimer},
};
use keelward_authority::{Error, Result};
use keelward_fleet::{Connection, Credentials};
use keelward_policy::syntax::Name;
use parking_lot::{Mutex, RwLock};
use rustls::{ClientConfig, RootCertStore, crypto::aws_lc_rs, pki_types::CertificateDer};

use crate::{Body, request_body::RequestBody};

const WATCHES_PER_LANE: usize = 50;
/// What a cluster may send ahead of a watch's reader. A lane has room for all of them, so none can stall another.
const WATCH_WINDOW: u32 = 256 << 10;
/// After this a watch is taken to be queued, behind a lower limit on streams than the usual one.
const LANE_PATIENCE: Duration = Duration::from_secs(3);
const KEEPALIVE: Duration = Duration::from_secs(30);

pub(crate) type OutBody = Either<RequestBody, Full<Bytes>>;
type Connector = HttpsConnector<HttpConnector>;
type Client = legacy::Client<Connector, OutBody>;

pub(crate) struct Pool {
    made_from: Weak<Connection>,
    pub authorization: HeaderValue,
    client: Client,
    lane_connector: Connector,
    /// Each keeps one HTTP/2 connection. A watch holds its lane's `Arc`, which so counts them.
    lanes: Mutex<Vec<Arc<Client>>>,
}

fn client_builder() -> Builder {
    let mut builder = Builder::new(TokioExecutor::new());
    builder
        .timer(TokioTimer::new())
        .pool_timer(TokioTimer::new())
        // Under the API server's own 90 seconds, so that it never closes a connection as we begin to use it.
        .pool_idle_timeout(Duration::from_secs(60))
        .pool_max_idle_per_host(256)
        .http2_keep_alive_interval(KEEPALIVE)
        .http2_initial_stream_window_size(WATCH_WINDOW)
        .http2_initial_connection_window_size(2 * WATCH_WINDOW * WATCHES_PER_LANE as u32);
    builder
}

impl Pool {
    fn new(connection: &Arc<Connection>) -> Result<Self, Box<dyn std::error::Error>> {
        let Credentials { endpoint, gateway, .. } = &connection.credentials;
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(match &endpoint.roots {
            Some(given) => given.iter().cloned().map(CertificateDer::from).collect(),
            None => rustls_native_certs::load_native_certs().certs,
        });
        let config = ClientConfig::builder_with_provider(aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth();
        let server_name = endpoint.tls_server_name.clone().map(TryInto::try_into).transpose()?;
        let tls = || {
            let tls = HttpsConnectorBuilder::new().with_tls_config(config.clone()).https_only();
            match server_name.clone() {
                Some(name) => tls.with_server_name_resolver(FixedServerNameResolver::new(name)),
                None => tls,
            }
        };
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(Some(Duration::from_secs(10)));
        tcp.set_keepalive(Some(KEEPALIVE));
        let mut authorization = HeaderValue::try_from(format!("Bearer {}", gateway.token))?;
        authorization.set_sensitive(true);
        Ok(Self {
            made_from: Arc::downgrade(connection),
            authorization,
            client: client_builder().build(tls().enable_http1().wrap_connector(tcp.clone())),
            lane_connector: tls().enable_all_versions().wrap_connector(tcp),
            lanes: Mutex::default(),
        })
    }

    pub async fn send(&self, request: Request<OutBody>) -> Result<Response<Body>, legacy::Error> {
        Ok(self.client.request(request).await?.map(|body| body.map_err(Into::into).boxed_unsync()))
    }

    /// A watch that its lane does not take, as during a GOAWAY, gets a connection of its own.
    pub async fn watch(&self, head: Parts) -> Result<Response<Body>, legacy::Error> {
        let (lane, request) = (self.lane(), || Request::from_parts(head.clone(), Either::Right(Full::default())));
        let Ok(Ok(response)) = tokio::time::timeout(LANE_PATIENCE, lane.request(request())).await else {
            drop(lane);
            return self.send(request()).await;
        };
        let holding_lane = move |error: hyper::Error| {
            let _held = &lane;
            error.into()
        };
        Ok(response.map(|body| body.map_err(holding_lane).boxed_unsync()))
    }

    fn lane(&self) -> Arc<Client> {
        let mut lanes = self.lanes.lock();
        lanes.iter().find(|lane| Arc::strong_count(lane) <= WATCHES_PER_LANE).cloned().unwrap_or_else(|| {
            let lane = Arc::new(client_builder().build(self.lane_connector.clone()));
            lanes.push(Arc::clone(&lane));
            lane
        })
    }
}

/// A pool for each cluster, made anew when its credentials change.
#[derive(Default)]
pub(crate) struct Pools(RwLock<HashMap<Name, Arc<Pool>>>);

impl Pools {
    pub fn get(&self, cluster: &Name, connection: &Arc<Connection>) -> Result<Arc<Pool>> {
        if let Some(pool) = self.0.read().get(cluster).filter(|pool| pool.made_from.as_ptr() == Arc::as_ptr(connection))
        {
            return Ok(pool.clone());
        }
        let pool = Arc::new(Pool::new(connection).map_err(Error::internal)?);
        let mut pools = self.0.write();
        pools.retain(|_, pool| pool.made_from.strong_count() > 0);
        pools.insert(cluster.clone(), pool.clone());
        Ok(pool)
    }
}
