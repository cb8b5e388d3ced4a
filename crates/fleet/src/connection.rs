//! One set of a cluster's credentials, and the clients that are made from it.

use std::{sync::Arc, time::Duration};

use http::{HeaderValue, Method, Request, Response, Uri, header};
use jiff::Timestamp;
use keelward_authority::{
    Error, Permit, Result, SystemActor, Tenure,
    actions::{ProjectorWrite, VerifyCluster},
};
use keelward_kubernetes::installation::Account;
use keelward_policy::syntax::Name;
use tower_http::timeout::TimeoutBody;

use crate::{
    body::{Body, BoxError, full_body},
    client::{LONG_WATCH_SECONDS, RbacInspector, Reader, WATCH_SECONDS, Writer},
    credentials::{Anchor, ServiceToken, StoredCredentials},
    fence,
    transport::Transport,
};

/// A connection is dead once it has been silent for this much longer than a watch lasts.
const READ_GRACE: Duration = Duration::from_secs(15);

/// A cluster's address and tokens, opened. When they are replaced, so is the connection.
pub struct Connection {
    cluster: Name,
    pub(crate) stored: StoredCredentials,
    pub(crate) transport: Arc<Transport>,
    /// The `Authorization` of every request that is sent as a caller.
    pub(crate) gateway_authorization: HeaderValue,
    as_gateway: kube::Client,
    as_projector: kube::Client,
}

impl Connection {
    pub(crate) fn new(cluster: Name, stored: StoredCredentials) -> Result<Self> {
        let credentials = &stored.credentials;
        let server = &credentials.endpoint.server;
        let transport = Arc::new(Transport::new(&credentials.endpoint)?);
        let gateway_authorization = authorization(&credentials.gateway)?;
        let as_gateway = client(&transport, server, gateway_authorization.clone());
        let as_projector = client(&transport, server, authorization(&credentials.projector)?);
        Ok(Self { cluster, stored, transport, gateway_authorization, as_gateway, as_projector })
    }

    /// Reads as one of the two ServiceAccounts, for one of Keelward's own jobs.
    pub fn reader(&self, _: &SystemActor, account: Account) -> Reader {
        Reader::new(self.client(account))
    }

    /// Reads the cluster's RBAC as the projector, to verify it for a caller.
    pub fn rbac_inspector(&self, permit: &Permit<VerifyCluster>) -> Result<RbacInspector> {
        self.check_cluster(&permit.cluster.name)?;
        Ok(RbacInspector(self.own_reader()))
    }

    /// Writes as one of the two ServiceAccounts, and only what the permit's task includes.
    pub fn writer<'a>(&self, permit: &'a Permit<ProjectorWrite>, account: Account) -> Result<Writer<'a>> {
        self.check_cluster(&permit.cluster)?;
        Ok(Writer::for_task(self.client(account), permit))
    }

    /// The cluster record's `credentials_at` that these credentials answer. If that is later, a rotation is due.
    pub fn generation(&self) -> Timestamp {
        self.stored.credentials.generation
    }

    /// The Secret that an account's token is bound to.
    pub fn anchor(&self, account: Account) -> &Anchor {
        &self.stored.credentials.token(account).anchor
    }

    /// When the first of the two tokens should be renewed.
    pub fn renew_at(&self) -> Timestamp {
        let credentials = &self.stored.credentials;
        credentials.gateway.renew_at().min(credentials.projector.renew_at())
    }

    /// When the first of the two tokens expires.
    pub fn expires_at(&self) -> Timestamp {
        let credentials = &self.stored.credentials;
        credentials.gateway.expires_at.min(credentials.projector.expires_at)
    }

    pub(crate) fn own_reader(&self) -> Reader {
        Reader::new(self.client(Account::Projector))
    }

    /// Refuses a permit that is for another cluster.
    pub(crate) fn check_cluster(&self, permitted: &Name) -> Result<()> {
        if *permitted != self.cluster {
            return Err(Error::internal(format!("a permit for {permitted} was shown to {}", self.cluster)));
        }
        Ok(())
    }

    fn client(&self, account: Account) -> kube::Client {
        match account {
            Account::Gateway => self.as_gateway.clone(),
            Account::Projector => self.as_projector.clone(),
        }
    }
}

fn authorization(token: &ServiceToken) -> Result<HeaderValue> {
    let mut value = HeaderValue::try_from(format!("Bearer {}", token.token)).map_err(Error::internal)?;
    value.set_sensitive(true);
    Ok(value)
}

/// A Kubernetes client on our own transport. It never retries: a grant retried in here could land after its
/// revocation.
fn client(transport: &Arc<Transport>, server: &str, authorization: HeaderValue) -> kube::Client {
    let transport = transport.clone();
    let server = server.to_owned();
    let service = tower::service_fn(move |request: Request<kube::client::Body>| {
        // The slash is ours, so that no path can run on into the server's name.
        let url = format!("{server}/{}", request.uri().to_string().trim_start_matches('/'));
        send(transport.clone(), url, authorization.clone(), request)
    });
    kube::Client::new(service, "default")
}

async fn send(
    transport: Arc<Transport>,
    url: String,
    authorization: HeaderValue,
    request: Request<kube::client::Body>,
) -> Result<Response<TimeoutBody<Body>>, BoxError> {
    let (mut head, body) = request.into_parts();
    head.uri = url.parse::<Uri>()?;
    head.headers.insert(header::AUTHORIZATION, authorization);
    let body = body.collect_bytes().await?;
    let is_long_watch =
        head.uri.query().is_some_and(|query| query.contains(&format!("timeoutSeconds={LONG_WATCH_SECONDS}")));
    let read_timeout =
        READ_GRACE + Duration::from_secs(if is_long_watch { LONG_WATCH_SECONDS } else { WATCH_SECONDS }.into());

    let sending = async {
        match head.extensions.remove::<Arc<Tenure>>() {
            Some(tenure) => fence::send_within(tenure, &transport, head, body).await,
            None if head.method == Method::GET => Ok(transport.watch(head).await?),
            None => Ok(transport.send(Request::from_parts(head, full_body(body))).await?),
        }
    };
    let response = tokio::time::timeout(read_timeout, sending).await??;
    Ok(response.map(|body| TimeoutBody::new(read_timeout, body)))
}
