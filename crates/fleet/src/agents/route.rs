//! HTTP to one agent, over its own tunnel or over that of the replica which has it.

use std::{io, sync::Arc};

use futures::future::BoxFuture;
use http::{Request, Response, Uri};
use http_body_util::BodyExt;
use hyper_util::{client::legacy, rt::TokioIo};
use keelward_tunnel::{Stream, Tunnel};
use tower::util::BoxCloneSyncService;

use super::attendance::ConnectedAgent;
use crate::{body::Body, transport::client_builder};

type Connector = BoxCloneSyncService<Uri, TokioIo<Stream>, io::Error>;

/// It keeps idle streams of its own, so none is used again once the route has left its roster.
pub(crate) struct Route {
    pub agent: ConnectedAgent,
    /// Whether the agent is connected to this replica.
    pub is_local: bool,
    client: legacy::Client<Connector, Body>,
}

impl Route {
    /// `target` is what a stream of the tunnel must be opened with, to reach the agent.
    pub fn new(agent: ConnectedAgent, is_local: bool, tunnel: Arc<Tunnel>, target: u64) -> Arc<Self> {
        let connect = move |_: Uri| -> BoxFuture<'static, io::Result<TokioIo<Stream>>> {
            let tunnel = tunnel.clone();
            Box::pin(async move { Ok(TokioIo::new(tunnel.open(target).await?)) })
        };
        let client = client_builder().build(Connector::new(tower::service_fn(connect)));
        Arc::new(Self { agent, is_local, client })
    }

    pub async fn send(&self, request: Request<Body>) -> Result<Response<Body>, legacy::Error> {
        Ok(self.client.request(request).await?.map(|body| body.map_err(Into::into).boxed_unsync()))
    }
}
