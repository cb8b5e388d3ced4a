//! Which sort of request it is, and the requests that need no action: discovery, and reviews of oneself.

use http::{Request, Response};
use keelward_authority::{Error, Permit, Result, Snapshot, actions::OpenRequest};
use keelward_fleet::{Body, Payload};
use keelward_kubernetes::request::{ApiRequest, Target};

use crate::{administering, cluster_request::ClusterRequest, location, own, request_body::RequestBody, review};

impl ClusterRequest {
    /// Answers the request. `path` is the part of its path after the cluster's name.
    pub(crate) async fn serve(
        self,
        request: Request<RequestBody>,
        path: &str,
        query: Option<&str>,
    ) -> Result<Response<Body>> {
        let impersonates = administering::impersonates(request.headers());
        let state = self.operation.state()?;
        if let Some(endpoint) = path.strip_prefix(own::PREFIX)
            && !impersonates
        {
            return Box::pin(own::answer(&self, &state, request.method(), endpoint, query.unwrap_or_default())).await;
        }

        let parsed = ApiRequest::parse(request.method().clone(), path, query);
        let api_request = parsed.map_err(|why| self.refuse(Error::bad_input(why)))?;
        match api_request.target() {
            _ if impersonates => Box::pin(administering::answer_as(&self, &state, &api_request, request)).await,
            Target::Unknown => Box::pin(administering::answer_url(&self, &state, &api_request, request)).await,
            Target::Discovery => self.forward_open(&state, &api_request, request).await,
            Target::Resource(attributes) if !is_self_review(api_request.target()) => {
                self.serve_resource(&state, &api_request, attributes, request).await
            }
            // This is `kubectl auth whoami`, which the cluster answers.
            Target::Resource(attributes) if attributes.resource == "selfsubjectreviews" => {
                self.forward_open(&state, &api_request, request).await
            }
            Target::Resource(attributes) => {
                let permit = self.permit_open(&state, &api_request)?;
                Box::pin(review::answer(&self, &state, &permit, &attributes.resource, request.into_body())).await
            }
        }
    }

    /// A permit for what is open to whoever has any right in the cluster.
    fn permit_open(&self, state: &Snapshot, api_request: &ApiRequest) -> Result<Permit<OpenRequest>> {
        OpenRequest::permit(&self.operation, state, self.cluster_or_refuse(state)?, api_request)
    }

    pub(crate) async fn forward_open(
        &self,
        state: &Snapshot,
        api_request: &ApiRequest,
        request: Request<RequestBody>,
    ) -> Result<Response<Body>> {
        let permit = self.permit_open(state, api_request)?;
        let mut response = self.link.forward_open(&permit, open_payload(request)).await?;
        location::keep_behind_gateway(response.headers_mut(), self.cluster(state)?);
        Ok(response)
    }
}

/// Whether it is one of the reviews of oneself that Kubernetes opens to everyone.
fn is_self_review(target: &Target) -> bool {
    let Target::Resource(attributes) = target else { return false };
    // The name is tested first because that allocates nothing, and settles nearly every request.
    attributes.resource.starts_with("self") && target.is_open()
}

/// An open request is never upgraded.
fn open_payload(request: Request<RequestBody>) -> Payload {
    let (head, body) = request.into_parts();
    Payload::new(&head.headers, body.into_upstream(), false)
}
