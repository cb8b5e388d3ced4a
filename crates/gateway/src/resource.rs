//! A request for a Kubernetes resource: decide it, record it, send it on, and look after the answer.

use http::{HeaderValue, Request, Response, StatusCode, header};
use hyper::{body::Incoming, upgrade::OnUpgrade};
use keelward_authority::{Error, Judged, Result, State};
use keelward_policy::{
    Verdict,
    catalogue::RBAC_GROUP,
    rbac::{DATA_GROUP, TEAM_PREFIX},
};
use tokio_util::sync::CancellationToken;

use crate::{
    Body, Visit,
    attributes::{self, Attributes},
    leash::Leash,
    namespaces,
    route::{Routed, Way},
    secrets::{self, Form},
    upstream::Outgoing,
    websocket::Handshake,
};

/// A client's request to turn its connection into a stream.
enum Upgrade {
    /// The cluster is asked to upgrade too, and the gateway splices the two connections without reading.
    Spliced(OnUpgrade),
    /// The gateway must read the events of a watch, so it sends them as WebSocket messages itself.
    Messages(Handshake),
}

impl Upgrade {
    fn asked_in(request: &mut Request<Incoming>, attributes: &Attributes, way: Way) -> Option<Self> {
        if way == Way::Plain && request.headers().contains_key(header::UPGRADE) {
            Some(Self::Spliced(hyper::upgrade::on(request)))
        } else if attributes.verb == "watch" {
            Handshake::take(request).map(Self::Messages)
        } else {
            None
        }
    }
}

impl Visit {
    pub(crate) async fn serve_resource(
        self,
        state: &State,
        at: Attributes,
        mut request: Request<Incoming>,
        path: &str,
        query: Option<&str>,
    ) -> Result<Response<Body>> {
        let routed = async { Routed::new(state, self.cluster(state)?, &self.link, &at).await }
            .await
            .map_err(|error| self.refuse(error))?;
        let form = Form::asked_in(request.headers());
        let (way, mut judged) = self.decide(&routed, form)?;
        let shown = match way {
            Way::OwnNamespaces => {
                Some(Box::pin(namespaces::visible(&self, &routed)).await.map_err(|error| self.refuse(error))?)
            }
            _ => None,
        };
        let upgrade = Upgrade::asked_in(&mut request, &at, way);
        let is_spliced = matches!(upgrade, Some(Upgrade::Spliced(_)));
        if at.subresource() == "exec" {
            judged.record.command = attributes::values(query.unwrap_or_default(), "command").map(Into::into).collect();
        }
        let opening = (is_spliced || at.may_stream()).then(|| Box::new(judged.record.clone()));
        let groups = self.groups(&routed, way, judged.verdict)?;
        let permit = if !at.is_read() || at.is_interactive() || routed.reveals_secrets() {
            self.operation.keep(judged).await?
        } else {
            self.operation.note(judged)?
        };

        let (parts, body) = request.into_parts();
        let mut outgoing = Outgoing {
            groups,
            is_watch: at.verb == "watch" && !is_spliced,
            is_proxied: at.subresource() == "proxy",
            ..Outgoing::new(parts.method, path, query).relaying(&parts.headers, body, is_spliced)
        };
        match &shown {
            Some(shown) => namespaces::restrict(&mut outgoing, &at, shown).map_err(|error| self.refuse(error))?,
            None if way == Way::Redacted => form.prepare(&mut outgoing),
            None => {}
        }
        let mut response = self.send(outgoing, &permit).await?;
        match way {
            Way::Redacted => response = Box::pin(form.mask(response, &at)).await?,
            Way::OwnNamespaces => response = namespaces::mark_as_partial(response, &at),
            Way::Plain if at.subresource() == "proxy" => sandbox(&mut response),
            Way::Plain => {}
        }
        let is_open = response.status().is_success() || response.status() == StatusCode::SWITCHING_PROTOCOLS;
        match opening {
            Some(opening) if is_open => {
                let hangup = self.hangup.clone();
                Ok(deliver(response, upgrade, Leash::new(self, at, way, shown, opening), hangup))
            }
            _ => Ok(response),
        }
    }

    /// Decides the request, and says which way it is to be served.
    fn decide(&self, routed: &Routed, form: Form) -> Result<(Way, Judged)> {
        let (who, at) = (self.operation.principal()?, routed.attributes);
        if at.namespace.is_some() && routed.class().is_cluster_scoped() && !at.is_namespace() {
            return Err(self.refuse(Error::bad_input(format!("{} are not namespaced", at.resource))));
        }
        let open_way = routed.way(who);
        let way = match (open_way, form) {
            (_, Form::Masked) if routed.reveals_secrets() => Way::Redacted,
            // The client would take a masked Secret for the real one, so it is refused for want of `reveal`.
            (Way::Redacted, Form::Whole) => Way::Plain,
            _ => open_way,
        };
        let judged = match self.operation.judge(routed.state, routed.ask(way)) {
            Ok(judged) => judged,
            Err(Error::Refused(why)) if open_way == Way::Redacted => {
                return Err(Error::Refused(why + secrets::WHAT_WORKS));
            }
            Err(Error::Refused(why)) => return Err(Error::Refused(why + &namespaces::advice(self, routed))),
            Err(other) => return Err(other),
        };
        routed.spare_our_own().map_err(|error| self.operation.refuse(routed.ask(way), error))?;
        Ok((way, judged))
    }

    /// The groups through which the cluster's own RBAC will allow the request.
    fn groups(&self, routed: &Routed, way: Way, verdict: Option<Verdict>) -> Result<Vec<String>> {
        let policy = &routed.state.policy;
        Ok(match (way, verdict) {
            (Way::Redacted, _) => vec![DATA_GROUP.into()],
            // Kubernetes lets a writer of RBAC hand on whatever they hold. Their teams hold it with denies subtracted.
            (Way::Plain, _)
                if routed.attributes.group == RBAC_GROUP
                    && matches!(&*routed.attributes.verb, "create" | "update" | "patch") =>
            {
                policy
                    .bound_teams(self.operation.principal()?)
                    .into_iter()
                    .map(|team| format!("{TEAM_PREFIX}{team}"))
                    .collect()
            }
            (Way::Plain, Some(Verdict::Allowed(found))) => vec![policy.binding(found).via_group()],
            _ => Vec::new(),
        })
    }
}

/// A pod's pages must not act as Keelward's own origin.
fn sandbox(response: &mut Response<Body>) {
    response.headers_mut().remove(header::SET_COOKIE);
    response.headers_mut().insert(header::CONTENT_SECURITY_POLICY, HeaderValue::from_static("sandbox"));
}

/// Hands an open stream to the client, on its leash.
fn deliver(
    mut response: Response<Body>,
    upgrade: Option<Upgrade>,
    leash: Leash,
    hangup: CancellationToken,
) -> Response<Body> {
    match upgrade {
        Some(Upgrade::Spliced(client)) if response.status() == StatusCode::SWITCHING_PROTOCOLS => {
            tokio::spawn(leash.splice(client, hyper::upgrade::on(&mut response)));
            response
        }
        Some(Upgrade::Messages(handshake)) => {
            // An upgraded connection leaves the task that served it, so it needs a token of its own.
            let hangup = CancellationToken::new();
            handshake.accept(response.map(|events| leash.hold(events, hangup.clone())), hangup)
        }
        Some(Upgrade::Spliced(_)) | None => response.map(|body| leash.hold(body, hangup)),
    }
}
