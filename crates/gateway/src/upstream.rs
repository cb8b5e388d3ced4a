//! The request that goes to the cluster.

use std::time::Duration;

use futures::FutureExt;
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, Response, StatusCode, Uri, header};
use http_body::Body as _;
use http_body_util::{Either, Full};
use hyper::body::Bytes;
use keelward_authority::{Error, Permit, Result};
use keelward_fleet::causes;
use keelward_policy::rbac::GATEWAY_GROUP;

use crate::{Body, Visit, pool::OutBody, request_body::RequestBody, websocket::offered_protocols};

/// The API server gives up on a request after 60 seconds. A stream's headers come at once.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(75);
const IMPERSONATE_USER: HeaderName = HeaderName::from_static("impersonate-user");
const IMPERSONATE_GROUP: HeaderName = HeaderName::from_static("impersonate-group");
const AUDIT_ID: HeaderName = HeaderName::from_static("audit-id");

/// A request without an identity. That is added last, by [`Visit::send`].
pub(crate) struct Outgoing {
    pub method: Method,
    pub path: String,
    pub query: Option<String>,
    pub headers: HeaderMap,
    pub body: OutBody,
    pub groups: Vec<String>,
    pub is_watch: bool,
    /// The answer will be that of a pod, service or node, which the cluster only passes on.
    pub is_proxied: bool,
}

/// A list of what may pass, not of what may not: a header that means identity tomorrow is not on it.
fn passes(name: &str) -> bool {
    matches!(
        name,
        "accept"
            | "accept-encoding"
            | "accept-language"
            | "content-encoding"
            | "content-length"
            | "content-type"
            | "user-agent"
            | "if-match"
            | "if-modified-since"
            | "if-none-match"
            | "if-range"
            | "if-unmodified-since"
            | "range"
            | "kubectl-command"
            | "kubectl-session"
    )
}

fn passes_in_upgrade(name: &str) -> bool {
    matches!(
        name,
        // The API server refuses a watch over WebSocket that has no origin.
        "origin"
            | "upgrade"
            | "x-stream-protocol-version"
            | "sec-websocket-key"
            | "sec-websocket-version"
            | "sec-websocket-extensions"
    )
}

impl Outgoing {
    pub fn new(method: Method, path: &str, query: Option<&str>) -> Self {
        let (headers, body) = (HeaderMap::with_capacity(12), Either::Right(Full::default()));
        Self {
            method,
            path: path.into(),
            query: query.map(Into::into),
            headers,
            body,
            groups: Vec::new(),
            is_watch: false,
            is_proxied: false,
        }
    }

    pub fn relaying(mut self, headers: &HeaderMap, body: RequestBody, upgrade: bool) -> Self {
        for (name, value) in
            headers.iter().filter(|(name, _)| passes(name.as_str()) || (upgrade && passes_in_upgrade(name.as_str())))
        {
            self.headers.append(name, value.clone());
        }
        if upgrade {
            self.headers.insert(header::CONNECTION, HeaderValue::from_static("Upgrade"));
            let protocols = itertools::join(offered_protocols(headers), ", ");
            if !protocols.is_empty()
                && let Ok(protocols) = HeaderValue::try_from(protocols)
            {
                self.headers.insert(header::SEC_WEBSOCKET_PROTOCOL, protocols);
            }
        }
        Self { body: Either::Left(body), ..self }
    }

    /// For a request of the gateway's own.
    pub fn with_json(mut self, body: &serde_json::Value) -> Self {
        self.headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
        Self { body: Either::Right(Full::from(body.to_string())), ..self }
    }

    /// Keeps the client's JSON choices, such as a Table. Kubernetes clients decode by the type of the answer.
    pub fn accept_only_json(&mut self) {
        let asked = self.headers.get_all(header::ACCEPT).iter().filter_map(|value| value.to_str().ok());
        let json = asked
            .flat_map(|list| list.split(','))
            .map(str::trim)
            .filter(|choice| choice.split(';').next() == Some("application/json"));
        let accept = HeaderValue::try_from(itertools::join(json.chain(["application/json"]), ","));
        self.headers.insert(header::ACCEPT, accept.unwrap_or(HeaderValue::from_static("application/json")));
        self.headers.remove(header::ACCEPT_ENCODING);
        // A watch must give one event a line.
        self.set_parameter("pretty", "false");
    }

    pub fn set_parameter(&mut self, key: &str, value: &str) {
        let others = form_urlencoded::parse(self.query.as_deref().unwrap_or_default().as_bytes())
            .filter(|(other, _)| other != key);
        self.query =
            Some(form_urlencoded::Serializer::new(String::new()).extend_pairs(others).append_pair(key, value).finish());
    }
}

/// The last check before a name leaves: with a `system:` name the gateway's token could be anyone.
fn identity(name: String) -> Result<HeaderValue> {
    if name.is_empty() || name.starts_with("system:") {
        return Err(Error::internal(format!("refusing to impersonate {name:?}")));
    }
    HeaderValue::from_maybe_shared(Bytes::from(name)).map_err(Error::internal)
}

impl Visit {
    pub(crate) async fn send(&self, outgoing: Outgoing, _: &Permit) -> Result<Response<Body>> {
        let Outgoing { method, path, query, mut headers, body, groups, is_watch, is_proxied } = outgoing;
        let cluster = &self.link.name;
        let connection = self.link.connected().await?;
        let pool = self.gateway.pools.get(cluster, &connection)?;

        let user = [&self.gateway.authority.settings().user_prefix, self.operation.principal()?.as_str()].concat();
        headers.insert(header::AUTHORIZATION, pool.authorization.clone());
        headers.insert(IMPERSONATE_USER, identity(user)?);
        headers.insert(IMPERSONATE_GROUP, HeaderValue::from_static(GATEWAY_GROUP));
        for group in groups {
            headers.append(IMPERSONATE_GROUP, identity(group)?);
        }
        headers.insert(AUDIT_ID, HeaderValue::try_from(&self.operation.request_id).map_err(Error::internal)?);

        let url = [
            &*connection.credentials.endpoint.server,
            &*path,
            if query.is_some() { "?" } else { "" },
            query.as_deref().unwrap_or_default(),
        ];
        let mut request = Request::new(body);
        *request.uri_mut() = Uri::from_maybe_shared(Bytes::from(url.concat()))
            .map_err(|_| Error::bad_input("the request's URL is too long"))?;
        (*request.method_mut(), *request.headers_mut()) = (method, headers);

        let answer = if is_watch && request.body().is_end_stream() {
            Box::pin(pool.watch(request.into_parts().0)).left_future()
        } else {
            pool.send(request).right_future()
        };
        let mut response = match tokio::time::timeout(ANSWER_TIMEOUT, answer).await {
            Ok(Ok(response)) => response,
            Ok(Err(error)) => {
                tracing::warn!(%cluster, cause = causes(&error), "a request to the cluster failed");
                return Err(Error::Unavailable(format!("the cluster {cluster} is unreachable")));
            }
            Err(_) => return Err(Error::Unavailable(format!("the cluster {cluster} does not answer"))),
        };
        // Passed on, a 401 would tell the caller to log in, which cannot help. Behind a proxy it may be the pod's own.
        if response.status() == StatusCode::UNAUTHORIZED && !is_proxied {
            let why = format!(
                "the cluster {cluster} refuses the gateway's own token, which is no fault of yours; see `keelward cluster status {cluster}`"
            );
            return Err(Error::Unavailable(why));
        }
        if response.status() != StatusCode::SWITCHING_PROTOCOLS {
            response.headers_mut().remove(header::CONNECTION);
            response.headers_mut().remove(header::TRANSFER_ENCODING);
        }
        if let Some(location) = response.headers_mut().get_mut(header::LOCATION)
            && let Some(ours) = through_gateway(location, &connection.credentials.endpoint.server, cluster)
        {
            *location = ours;
        }
        Ok(response)
    }
}

/// Where a client of the gateway finds a `Location` in the cluster. `None` if it is relative, or leads elsewhere.
fn through_gateway(location: &HeaderValue, server: &str, cluster: &str) -> Option<HeaderValue> {
    let location = location.to_str().ok()?;
    // The API server may itself be behind a path.
    let server_path = server.parse::<Uri>().ok()?.path().trim_end_matches('/').to_owned();
    let path = location.strip_prefix(server).or(location.strip_prefix(&server_path)).unwrap_or(location);
    if !path.starts_with('/') || path.starts_with("//") {
        return None;
    }
    format!("/k8s/{cluster}{path}").try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_redirect_within_the_cluster_stays_behind_the_gateway() {
        for (server, location, expected) in [
            ("https://api:6443", "/openapi/v3?hash=a", Some("/k8s/prod/openapi/v3?hash=a")),
            ("https://api:6443", "https://api:6443/api/v1/", Some("/k8s/prod/api/v1/")),
            ("https://front/clusters/a", "/clusters/a/api/v1/", Some("/k8s/prod/api/v1/")),
            ("https://front/clusters/a", "/api/v1/", Some("/k8s/prod/api/v1/")),
            ("https://api", "https://api.elsewhere.example/", None),
            ("https://api", "//elsewhere.example/", None),
            ("https://api", "next/", None),
        ] {
            let ours = through_gateway(&location.parse().unwrap(), server, "prod");
            assert_eq!(ours.as_ref().map(|ours| ours.to_str().unwrap()), expected, "{location}");
        }
    }
}
