//! The API's only way to a cluster: through the gateway, as the caller, with a token minted for the request.

use std::{io, sync::Arc, time::Duration};

use futures::{Stream, TryStreamExt};
use http::{Method, StatusCode};
use keelward_authority::{Ask, Cluster, Error, Operation, Permit, Result, State};
use keelward_fleet::{Published, causes};
use keelward_policy::{
    Kubernetes, Resource,
    catalogue::Class,
    rbac::Namespaces,
    syntax::{Labels, NAMESPACE_NAME_LABEL},
};
use reqwest::{RequestBuilder, Response};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::OnceCell;
use tokio_util::{
    bytes::Bytes,
    codec::{AnyDelimiterCodec, FramedRead},
    io::StreamReader,
};

use crate::Api;

/// Asking for this name gets a certificate from Keelward's own CA, whatever the public one is.
pub const GATEWAY_SERVER_NAME: &str = "gateway.keelward.internal";
const TOKEN_LIFE: Duration = Duration::from_secs(60);
const LONGEST_LINE: usize = 4 << 20;

#[derive(Debug, Clone)]
pub struct GatewayAddress {
    /// `host:port`.
    pub address: String,
    /// Keelward's own CA, as PEM.
    pub ca: String,
}

/// Looks up the gateway's address, whatever name is asked for.
impl reqwest::dns::Resolve for GatewayAddress {
    fn resolve(&self, _: reqwest::dns::Name) -> reqwest::dns::Resolving {
        let address = self.address.clone();
        Box::pin(async move { Ok(Box::new(tokio::net::lookup_host(address).await?) as reqwest::dns::Addrs) })
    }
}

impl GatewayAddress {
    pub(crate) fn client(&self) -> Result<reqwest::Client> {
        let ca = reqwest::Certificate::from_pem(self.ca.as_bytes()).map_err(Error::internal)?;
        // On HTTP/2, one slow subscriber would use up the window of all the others.
        let client = reqwest::Client::builder().tls_certs_only([ca]).dns_resolver(self.clone()).no_proxy().http1_only();
        client
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(Duration::from_secs(5))
            .build()
            .map_err(Error::internal)
    }
}

/// One operation's dealings with one cluster.
pub(crate) struct Relay {
    pub api: Arc<Api>,
    pub operation: Operation,
    pub state: Arc<State>,
    pub cluster: Cluster,
    namespaces: OnceCell<Namespaces>,
}

/// Where in a cluster an action is asked for.
pub(crate) struct Spot<'a> {
    relay: &'a Relay,
    namespace: Option<&'a str>,
    name: Option<&'a str>,
    labels: Option<Labels>,
}

impl Spot<'_> {
    pub fn ask<'a>(&'a self, action: &'a str) -> Ask<'a> {
        let (cluster, namespace_labels) = (self.relay.cluster.id(), self.labels.as_ref());
        Ask::on(
            action,
            Resource::Kubernetes(Kubernetes { cluster, namespace: self.namespace, namespace_labels, name: self.name }),
        )
    }

    pub fn allows(&self, action: &str) -> bool {
        self.relay.operation.allows(&self.relay.state, self.ask(action))
    }

    pub fn read(&self, action: &str) -> Result<Permit> {
        self.relay.operation.read(&self.relay.state, self.ask(action))
    }

    pub async fn write(&self, action: &str) -> Result<Permit> {
        self.relay.operation.write(&self.relay.state, self.ask(action)).await
    }
}

impl Relay {
    pub fn new(api: &Arc<Api>, operation: Operation, cluster: &str) -> Result<Self> {
        let state = api.authority.state()?;
        match state.cluster(cluster).cloned() {
            Some(cluster) => Ok(Self { api: api.clone(), operation, state, cluster, namespaces: OnceCell::new() }),
            None => Err(no_right_in(&operation, cluster)),
        }
    }

    /// The same, under the state of this moment.
    pub fn renewed(&self) -> Result<Self> {
        Self::new(&self.api, self.operation.clone(), &self.cluster.name)
    }

    /// As the projector last saw them.
    pub async fn namespaces(&self) -> Result<&Namespaces> {
        let read = async || Ok(Namespaces::read(self.api.authority.store(), &self.cluster).await?.unwrap_or_default());
        self.namespaces.get_or_try_init(read).await
    }

    async fn labels(&self, namespace: Option<&str>) -> Result<Option<Labels>> {
        Ok(match namespace.filter(|_| self.state.policy.reads_namespace_labels()) {
            Some(name) => Some(labels_of(self.namespaces().await?, name)),
            None => None,
        })
    }

    pub async fn spot<'a>(&'a self, namespace: Option<&'a str>, name: Option<&'a str>) -> Result<Spot<'a>> {
        Ok(Spot { relay: self, namespace, name, labels: self.labels(namespace).await? })
    }

    /// The action that carries a request, and the spot at which to ask for it.
    pub async fn locate<'a>(
        &'a self,
        verb: &str,
        of: &Collection,
        namespace: Option<&'a str>,
        name: Option<&'a str>,
    ) -> Result<(&'a str, Spot<'a>)> {
        let catalogue = self.state.policy.catalogue();
        let unknown = || {
            self.operation.refuse(
                Ask::own("api/request", &of.plural),
                Error::Refused(format!("no action carries {verb} {}", of.plural)),
            )
        };
        let action = &catalogue[catalogue.for_request(of.group(), &of.plural, verb).ok_or_else(unknown)?];
        let labels = self.labels(if action.class == Class::NamespaceChange { name } else { namespace }).await?;
        Ok((
            &action.name,
            Spot { relay: self, namespace: namespace.filter(|_| action.class.is_namespaced()), name, labels },
        ))
    }

    /// A permit for what is open to whoever has any right in the cluster.
    pub fn permit_open(&self, action: &str) -> Result<Permit> {
        if !self.state.policy.has_right_in_cluster(
            self.operation.principal()?,
            self.cluster.id(),
            jiff::Timestamp::now(),
        ) {
            return Err(no_right_in(&self.operation, &self.cluster.name));
        }
        self.operation.read(&self.state, Ask::Own { action, name: "", cluster: &self.cluster.name })
    }

    pub fn token(&self, permit: &Permit) -> Result<String> {
        self.api.identity.relay_token(
            &self.operation,
            self.operation.caller()?.clone(),
            &self.cluster.name,
            TOKEN_LIFE,
            permit,
        )
    }

    pub fn request(&self, method: Method, path: &str, permit: &Permit) -> Result<RequestBuilder> {
        let (token, cluster) = (self.token(permit)?, &self.cluster.name);
        Ok(self
            .api
            .to_gateway
            .request(method, format!("https://{GATEWAY_SERVER_NAME}/k8s/{cluster}{path}"))
            .bearer_auth(token))
    }
}

/// The same words whether or not the cluster exists.
fn no_right_in(operation: &Operation, cluster: &str) -> Error {
    let error = Error::Refused(format!("{} has no right in a cluster named {cluster:?}", operation.actor()));
    operation.refuse(Ask::Own { action: "api/request", name: "", cluster }, error)
}

/// A namespace that does not exist has just its name.
pub(crate) fn labels_of(namespaces: &Namespaces, name: &str) -> Labels {
    namespaces.get(name).cloned().unwrap_or_else(|| [(NAMESPACE_NAME_LABEL.into(), name.into())].into())
}

/// A kind of Kubernetes object, as its URLs name it.
#[derive(Debug, Clone)]
pub(crate) struct Collection {
    pub api_version: String,
    /// With a subresource, if one is meant.
    pub plural: String,
    pub namespaced: bool,
}

impl Collection {
    pub fn new(api_version: &str, plural: &str) -> Self {
        Self {
            api_version: api_version.into(),
            plural: plural.into(),
            namespaced: !matches!(plural, "nodes" | "namespaces"),
        }
    }

    pub fn group(&self) -> &str {
        self.api_version.split_once('/').map_or("", |(group, _)| group)
    }

    pub fn root(api_version: &str) -> Result<String> {
        match api_version.split_once('/') {
            Some((group, version)) => Ok(format!("/apis/{}/{}", segment(group)?, segment(version)?)),
            None => Ok(format!("/api/{}", segment(api_version)?)),
        }
    }

    pub fn path(&self, namespace: Option<&str>, name: Option<&str>) -> Result<String> {
        let (plural, subresource) =
            self.plural.split_once('/').map_or((&*self.plural, None), |(plural, sub)| (plural, Some(sub)));
        let within = namespace.filter(|_| self.namespaced).into_iter().flat_map(|namespace| ["namespaces", namespace]);
        let mut parts = within.chain([plural]).chain(name).chain(subresource);
        parts.try_fold(Self::root(&self.api_version)?, |path, part| Ok(format!("{path}/{}", segment(part)?)))
    }
}

/// A caller's text as exactly one part of a path.
fn segment(text: &str) -> Result<String> {
    if matches!(text, "" | "." | "..") || text.contains(['/', '%']) {
        return Err(Error::bad_input(format!("{text:?} is not a Kubernetes name")));
    }
    Ok(percent_encoding::utf8_percent_encode(text, percent_encoding::NON_ALPHANUMERIC).to_string())
}

fn broken(error: reqwest::Error) -> Error {
    tracing::warn!(cause = causes(&error.without_url()), "a request to the gateway failed");
    Error::Unavailable("the gateway cannot be reached, or broke off".into())
}

/// Sends a request, and turns a Kubernetes `Status` into an error.
pub(crate) async fn send(request: RequestBuilder) -> Result<Response> {
    let response = request.send().await.map_err(broken)?;
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    let message = response.json::<Value>().await.ok().and_then(|body| Some(body["message"].as_str()?.to_owned()));
    let message = message.unwrap_or_else(|| format!("the cluster answered {status}"));
    Err(match status {
        StatusCode::UNAUTHORIZED => Error::Unauthenticated(message),
        StatusCode::FORBIDDEN => Error::Refused(message),
        StatusCode::NOT_FOUND => Error::NotFound(message),
        _ if status.is_client_error() => Error::BadInput(message),
        _ => Error::Unavailable(message),
    })
}

pub(crate) async fn fetch<T: DeserializeOwned>(request: RequestBuilder) -> Result<T> {
    send(request).await?.json().await.map_err(broken)
}

/// A response's lines. Nothing is read ahead of the reader, so a slow one slows the cluster and costs us nothing.
pub(crate) fn lines(response: Response) -> impl Stream<Item = io::Result<Bytes>> {
    let reader = StreamReader::new(response.bytes_stream().map_err(io::Error::other));
    FramedRead::new(reader, AnyDelimiterCodec::new_with_max_length(b"\n".into(), Vec::new(), LONGEST_LINE))
        .map_err(io::Error::other)
}
