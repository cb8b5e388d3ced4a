//! A request for a Kubernetes resource: decide it, record it, send it on, and look after the answer.

use http::{HeaderValue, Request, Response, StatusCode, header};
use hyper::upgrade::OnUpgrade;
use keelward_authority::{Error, Judged, Permit, Result, State};
use tokio_util::sync::CancellationToken;

use crate::{
    Body, Visit,
    attributes::{self, Attributes},
    backing::{Backing, SecondCheck},
    creation,
    leash::Leash,
    namespaces, reply,
    request_body::RequestBody,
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
    fn asked_in(request: &mut Request<RequestBody>, attributes: &Attributes, way: Way) -> Option<Self> {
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
        mut request: Request<RequestBody>,
        path: &str,
        query: Option<&str>,
    ) -> Result<Response<Body>> {
        let routed = self.route(state, &at).await?;
        let form = Form::asked_in(request.headers());
        let (way, mut judged) = self.decide(&routed, form)?;
        let who = self.operation.principal()?;
        let implied = creation::implied_by(&routed, creation::may_be_apply(request.headers()));
        let creating = match &implied {
            Some(implied) => {
                Box::pin(self.route_creation(&routed, implied)).await.map_err(|error| self.refuse(error))?
            }
            None => None,
        };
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
        let mut backings = vec![Backing::new(state, who, &at, way, judged.verdict)];
        if let Some(creating) = &creating {
            let judged = self.operation.judge(state, creating.ask(Way::Plain)).map_err(creation::explain)?;
            backings.push(Backing::new(state, who, creating.attributes, Way::Plain, judged.verdict));
            let _recorded = self.operation.keep(judged).await?;
        }
        let permit = if !at.is_read() || at.is_interactive() || routed.reveals_secrets() {
            self.operation.keep(judged).await?
        } else {
            self.operation.note(judged)?
        };
        let mut warning = None;
        if backings.iter().any(|backing| self.may_be_ahead_of_projector(backing)) {
            warning = Box::pin(self.wait_for_projector(&backings, way, &permit)).await?;
        }

        let (parts, body) = request.into_parts();
        let mut outgoing = Outgoing {
            groups: backings.iter().flat_map(|backing| self.groups(backing)).collect(),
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
        if let Some(warning) = warning
            && response.status() == StatusCode::FORBIDDEN
        {
            reply::warn(&mut response, &warning);
        }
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
            Err(Error::Refused(why)) => return Err(Error::Refused(why + &namespaces::advice(self, routed, form))),
            Err(other) => return Err(other),
        };
        routed.spare_our_own().map_err(|error| self.operation.refuse(routed.ask(way), error))?;
        Ok((way, judged))
    }

    /// Returns why the cluster will refuse the request, if it still would after the wait.
    async fn wait_for_projector(&self, backings: &[Backing<'_>], way: Way, permit: &Permit) -> Result<Option<String>> {
        let mut objection = None;
        for backing in backings {
            if let SecondCheck::Fails(why) = self.second_check(backing, permit).await? {
                objection = Some(why);
                break;
            }
        }
        // A lock or a deny may have come in the meantime.
        let state = self.gateway.authority.state()?;
        for backing in backings {
            let routed = self.route(&state, backing.attributes).await?;
            let _recorded_before = self.operation.judge(&state, routed.ask(way))?;
        }
        Ok(objection)
    }

    /// Finds the request's action, and records a refusal if it has none.
    async fn route<'a>(&self, state: &'a State, attributes: &'a Attributes) -> Result<Routed<'a>> {
        let cluster = self.cluster(state).map_err(|error| self.refuse(error))?;
        Routed::new(state, cluster, &self.link, attributes).await.map_err(|error| self.refuse(error))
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
