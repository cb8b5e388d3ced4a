//! Which sort of request it is, and those that need no action: discovery, and reviews of oneself.

use http::{Request, Response};
use jiff::Timestamp;
use keelward_authority::{Ask, Error, Operation, Permit, Result, State};
use keelward_policy::{catalogue::Permission, rbac::is_open_to_all};

use crate::{
    Body, Visit,
    attributes::{self, Target},
    no_right_in, own,
    request_body::RequestBody,
    review,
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
        request: Request<RequestBody>,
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
        request: Request<RequestBody>,
        path: &str,
        query: Option<&str>,
    ) -> Result<Response<Body>> {
        let permit = self.permit_open(state, action)?;
        let (parts, body) = request.into_parts();
        let outgoing = Outgoing::new(parts.method, path, query).relaying(&parts.headers, body, false);
        self.send(outgoing, &permit).await
    }
}
