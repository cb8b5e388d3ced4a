//! One request, from its attributes to its response.

use http::{Request, Response, StatusCode, header};
use hyper::body::Incoming;
use jiff::Timestamp;
use keelward_authority::{Ask, Error, Judged, Operation, Permit, Result, State};
use keelward_policy::{
    Verdict,
    catalogue::{Permission, RBAC_GROUP},
    rbac::{DATA_GROUP, TEAM_PREFIX, is_open_to_all},
};

use crate::{
    Body, Visit,
    attributes::{self, Attributes, Target},
    leash::Leash,
    namespaces, no_right_in, own, review,
    route::{Routed, Way},
    secrets::{self, Form},
    upstream::Outgoing,
};

/// Records a refusal that is the gateway's own, not the engine's.
pub(crate) fn refuse(operation: &Operation, cluster: &str, error: Error) -> Error {
    operation.refuse(Ask::Own { action: "gateway/request", name: "", cluster }, error)
}

impl Visit {
    pub(crate) fn refuse(&self, error: Error) -> Error {
        refuse(&self.operation, &self.link.name, error)
    }

    pub(crate) async fn serve(
        self,
        request: Request<Incoming>,
        path: &str,
        query: Option<&str>,
    ) -> Result<Response<Body>> {
        if request.headers().keys().any(|name| name.as_str().starts_with("impersonate-")) {
            let why = "--as and other impersonation do not work through Keelward; try `keelward check --as`";
            return Err(self.refuse(Error::Refused(why.into())));
        }
        let state = self.gateway.authority.state()?;
        if let Some(endpoint) = path.strip_prefix(own::PREFIX) {
            return Box::pin(own::answer(&self, &state, endpoint, query.unwrap_or_default())).await;
        }
        match attributes::parse(request.method(), path, query).map_err(|why| self.refuse(Error::bad_input(why)))? {
            Target::Unknown => {
                Err(self.refuse(Error::Refused(format!("no action carries {} {path}", request.method()))))
            }
            Target::Discovery => self.forward_open(&state, "gateway/discovery", request, path, query).await,
            Target::Resource(at)
                if !at.resource.starts_with("self")
                    || !is_open_to_all(&Permission::new(&at.group, &at.resource, &at.verb)) =>
            {
                self.serve_resource(&state, at, request, path, query).await
            }
            Target::Resource(at) if at.resource == "selfsubjectreviews" => {
                self.forward_open(&state, "gateway/selfReview", request, path, query).await
            }
            Target::Resource(at) => {
                let permit = self.permit_open(&state, "gateway/selfReview")?;
                Box::pin(review::answer(&self, &state, &at.resource, request, &permit)).await
            }
        }
    }

    /// A permit for what is open to whoever has any right in the cluster.
    fn permit_open(&self, state: &State, action: &str) -> Result<Permit> {
        let (cluster, who) = (self.cluster(state).map_err(|error| self.refuse(error))?, self.operation.principal()?);
        if !state.policy.has_right_in_cluster(who, cluster.id(), Timestamp::now()) {
            return Err(self.refuse(no_right_in(who.as_str(), &cluster.name)));
        }
        self.operation.read(state, Ask::Own { action, name: "", cluster: &cluster.name })
    }

    async fn forward_open(
        &self,
        state: &State,
        action: &str,
        request: Request<Incoming>,
        path: &str,
        query: Option<&str>,
    ) -> Result<Response<Body>> {
        let permit = self.permit_open(state, action)?;
        let (parts, body) = request.into_parts();
        let outgoing = Outgoing::new(parts.method, path, query).relaying(&parts.headers, body, false);
        self.send(outgoing, &permit).await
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

    async fn serve_resource(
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
        // What Keelward rewrites, it must be able to read.
        let upgrade = (way == Way::Plain && request.headers().contains_key(header::UPGRADE))
            .then(|| hyper::upgrade::on(&mut request));
        let is_interactive = matches!(at.subresource(), "exec" | "attach" | "portforward" | "proxy");
        let is_stream = upgrade.is_some()
            || is_interactive
            || at.verb == "watch"
            || !matches!(at.subresource(), "" | "status" | "scale");
        if at.subresource() == "exec" {
            judged.record.command = attributes::values(query.unwrap_or_default(), "command").map(Into::into).collect();
        }
        let opening = is_stream.then(|| Box::new(judged.record.clone()));
        let groups = self.groups(&routed, way, judged.verdict)?;
        let permit = if !at.is_read() || is_interactive || routed.reveals_secrets() {
            self.operation.keep(judged).await?
        } else {
            self.operation.note(judged)?
        };

        let (parts, body) = request.into_parts();
        let mut outgoing = Outgoing {
            groups,
            is_watch: at.verb == "watch" && upgrade.is_none(),
            ..Outgoing::new(parts.method, path, query).relaying(&parts.headers, body, upgrade.is_some())
        };
        match &shown {
            Some(shown) => namespaces::restrict(&mut outgoing, &at, shown).map_err(|error| self.refuse(error))?,
            None if way == Way::Redacted => form.prepare(&mut outgoing),
            None => {}
        }
        let mut response = self.send(outgoing, &permit).await?;
        if at.subresource() == "proxy" {
            // A pod's pages must not act as Keelward's own origin.
            response.headers_mut().remove(header::SET_COOKIE);
            response.headers_mut().insert(header::CONTENT_SECURITY_POLICY, header::HeaderValue::from_static("sandbox"));
        }
        let upgraded =
            (response.status() == StatusCode::SWITCHING_PROTOCOLS).then(|| hyper::upgrade::on(&mut response));
        if way == Way::Redacted {
            response = Box::pin(form.mask(response, &at)).await?;
        }
        let Some(opening) = opening.filter(|_| response.status().is_success() || upgraded.is_some()) else {
            return Ok(response);
        };
        let leash = Leash::new(self, at, way, shown, opening);
        Ok(match upgrade.zip(upgraded) {
            Some((client, cluster)) => {
                tokio::spawn(leash.splice(client, cluster));
                response
            }
            None => response.map(|body| leash.hold(body)),
        })
    }
}
