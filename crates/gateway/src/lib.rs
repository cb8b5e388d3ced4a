//! The gateway: kubectl's way into a cluster.
//!
//! A request is read once, as kube-apiserver would read it ([`attributes`]), and anything that could be read two
//! ways is refused. It is mapped to one action ([`route`]) and decided. What goes upstream is the request that was
//! judged, with headers that are built anew ([`upstream`]): the caller's name, and a group that the cluster has
//! bound to the one Role that allowed the request. So the cluster checks our decision with its own RBAC.
//!
//! Kubernetes never looks at an open stream again. Here each is on a [`leash`].

mod attributes;
mod backing;
mod creation;
mod guard;
mod leash;
mod namespaces;
mod own;
mod pool;
pub mod releases;
mod reply;
mod request_body;
mod resource;
mod review;
mod route;
mod secrets;
mod serve;
pub mod streams;
mod upstream;
mod websocket;

use std::{net::IpAddr, sync::Arc};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use http::{HeaderMap, Request, Response, header};
use keelward_authority::{Authority, Error, Operation, Result, State};
use keelward_fleet::{Fleet, Link};
use keelward_identity::{Door, Identity};
pub use reply::Body;
pub use request_body::RequestBody;
pub use secrets::{REDACT_HEADER, is_masked_copy, mask_secret};
use tokio_util::sync::CancellationToken;

use self::{pool::Pools, streams::Streams};

pub struct Gateway {
    authority: Arc<Authority>,
    identity: Arc<Identity>,
    fleet: Arc<Fleet>,
    pools: Pools,
    streams: Arc<Streams>,
}

/// One authenticated request to one cluster.
#[derive(Clone)]
struct Visit {
    gateway: Arc<Gateway>,
    operation: Operation,
    link: Arc<Link>,
    /// Cancelling it cuts off the response.
    hangup: CancellationToken,
}

impl Visit {
    fn cluster<'a>(&self, state: &'a State) -> Result<&'a keelward_authority::Cluster> {
        state
            .cluster(&self.link.name)
            .filter(|cluster| self.link.is_for(cluster))
            .ok_or_else(|| no_right_in(self.operation.actor(), &self.link.name))
    }
}

/// The same words whether or not the cluster exists, so that strangers cannot list clusters.
fn no_right_in(who: &str, cluster: &str) -> Error {
    Error::Refused(format!("{who} has no right in a cluster named {cluster:?}"))
}

impl Gateway {
    pub fn start(authority: Arc<Authority>, identity: Arc<Identity>, fleet: Arc<Fleet>) -> Arc<Self> {
        let streams = Arc::new(Streams::default());
        tokio::spawn(streams.clone().publish(authority.clone()));
        Arc::new(Self { authority, identity, fleet, pools: Pools::default(), streams })
    }

    /// Whether a path is the gateway's to serve.
    pub fn serves(path: &str) -> bool {
        path.starts_with("/k8s/") || path.starts_with("/guard/")
    }

    pub fn open_streams(&self) -> usize {
        self.streams.len()
    }

    /// Answers one request. Cancelling `hangup` must cut its response off, even if the client has stopped reading.
    pub async fn handle(
        self: Arc<Self>,
        request: Request<RequestBody>,
        client: IpAddr,
        hangup: CancellationToken,
    ) -> Response<Body> {
        let explain = reply::explainer(request.headers());
        self.dispatch(request, client, hangup).await.unwrap_or_else(|error| explain(&error))
    }

    async fn dispatch(
        self: Arc<Self>,
        request: Request<RequestBody>,
        client: IpAddr,
        hangup: CancellationToken,
    ) -> Result<Response<Body>> {
        let uri = request.uri().clone();
        if let Some(cluster) = uri.path().strip_prefix("/guard/") {
            self.identity.authenticate(bearer(request.headers()), Door::Guard { cluster }, Some(client)).await?;
            return Box::pin(guard::answer(&self, cluster, request)).await;
        }
        let rest = uri.path().strip_prefix("/k8s/").unwrap_or_default();
        let (cluster, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let offered = token_in_subprotocol(request.headers());
        let token = bearer(request.headers()).or(offered.as_deref());
        let caller = self.identity.authenticate(token, Door::Gateway { cluster }, Some(client)).await?;
        let operation = self.authority.operation(caller, format!("{} {path}", request.method()), Some(client));
        let Some(link) = self.fleet.link(cluster) else {
            return Err(serve::refuse(&operation, cluster, no_right_in(operation.actor(), cluster)));
        };
        Visit { gateway: self, operation, link, hangup }.serve(request, path, uri.query()).await
    }
}

/// The answer to a Kubernetes request that names no cluster, or `None` for any other request.
///
/// It is a 400 and not a 404, which a client would take to mean that its object does not exist.
pub fn refuse_without_cluster<B>(request: &Request<B>) -> Option<Response<Body>> {
    let root = request.uri().path().split('/').nth(1)?;
    if !matches!(root, "api" | "apis" | "openapi" | "version" | "livez") {
        return None;
    }
    let why = "this path names no cluster: each is under /k8s/<cluster>. Give `kubectl proxy` --append-server-path";
    Some(reply::explainer(request.headers())(&Error::bad_input(why)))
}

/// A browser cannot set a WebSocket's headers, so Kubernetes also takes a token this way.
fn token_in_subprotocol(headers: &HeaderMap) -> Option<String> {
    let mut offered = headers.get(header::SEC_WEBSOCKET_PROTOCOL)?.to_str().ok()?.split(',');
    let encoded =
        offered.find_map(|protocol| protocol.trim().strip_prefix("base64url.bearer.authorization.k8s.io."))?;
    String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(encoded).ok()?).ok()
}

/// The token of an `Authorization` header.
pub fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token.trim())
}
