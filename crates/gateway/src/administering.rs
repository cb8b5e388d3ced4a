//! Requests that take `k8s/cluster/administer` and are not for a resource: other URLs, the ceiling, and `--as`.

use http::{HeaderMap, Request, Response, StatusCode};
use itertools::Itertools;
use k8s_openapi::api::authorization::v1::SelfSubjectAccessReview;
use keelward_authority::{
    Error, Permit, Result, Snapshot,
    actions::{AdministerRequest, InCluster, ReviewAsServiceAccount},
};
use keelward_fleet::{Body, Payload};
use keelward_kubernetes::request::ApiRequest;

use crate::{cluster_request::ClusterRequest, location, reply, request_body::RequestBody, review};

const IMPERSONATION_PREFIX: &str = "impersonate-";
const NO_IMPERSONATION: &str = "--as works through Keelward only with `auth can-i` and `auth whoami`, for a \
                                ServiceAccount. For anyone else, try `keelward check --as`";
const NO_IMPERSONATION_BY_AGENT: &str = "this cluster's agent impersonates no ServiceAccount, so --as works only for one \
                                         question at a time: `kubectl auth can-i VERB RESOURCE --as ...`";

/// Whether a request asks to be sent as someone else.
pub(crate) fn impersonates(headers: &HeaderMap) -> bool {
    headers.keys().any(|name| name.as_str().starts_with(IMPERSONATION_PREFIX))
}

/// Answers a request that [`impersonates`].
pub(crate) async fn answer_as(
    request: &ClusterRequest,
    state: &Snapshot,
    api_request: &ApiRequest,
    sent: Request<RequestBody>,
) -> Result<Response<Body>> {
    let Some(user) = only_user_in(sent.headers()).filter(|user| ReviewAsServiceAccount::fits(api_request, user)) else {
        return Err(request.refuse(Error::Refused(NO_IMPERSONATION.into())));
    };
    let cluster = request.cluster_or_refuse(state)?;
    let permit = ReviewAsServiceAccount::permit(&request.operation, state, cluster, api_request, user).await?;
    if cluster.agent.is_some() {
        return answer_without_impersonating(request, state, &permit, sent).await;
    }
    let (head, body) = sent.into_parts();
    let response = request.link.review_as(&permit, Payload::new(&head.headers, body.into_upstream(), false)).await?;
    unless_left_out(request, &permit, response).await
}

/// An agent impersonates no ServiceAccount. Kubernetes has a way to put one question about someone else, and none to
/// list their rights.
async fn answer_without_impersonating(
    request: &ClusterRequest,
    state: &Snapshot,
    permit: &Permit<ReviewAsServiceAccount>,
    sent: Request<RequestBody>,
) -> Result<Response<Body>> {
    match permit.request.attributes() {
        None => request.forward_open(state, &permit.request, sent).await,
        Some(attributes) if attributes.resource == "selfsubjectaccessreviews" => {
            let spec = review::access_review_spec(&sent.into_body().read_review().await?)?;
            if let Some(status) = request.link.would_allow_account(permit, &spec).await? {
                let answer = SelfSubjectAccessReview { spec, status: Some(status), ..Default::default() };
                return Ok(reply::json(StatusCode::CREATED, &answer));
            }
            if request.link.can_be_administered(permit).await? == Some(false) {
                return Err(left_out(request));
            }
            Err(Error::Unavailable(format!("the cluster {} does not answer that question", permit.cluster)))
        }
        Some(_) => Err(request.refuse(Error::Refused(NO_IMPERSONATION_BY_AGENT.into()))),
    }
}

/// The user to impersonate, unless the request also names groups or anything else.
fn only_user_in(headers: &HeaderMap) -> Option<&str> {
    let asked = headers.iter().filter(|(name, _)| name.as_str().starts_with(IMPERSONATION_PREFIX));
    let (name, user) = asked.exactly_one().ok()?;
    if name == "impersonate-user" { user.to_str().ok() } else { None }
}

/// Answers a request for a URL that is neither a resource nor open to all, such as `/metrics`.
pub(crate) async fn answer_url(
    request: &ClusterRequest,
    state: &Snapshot,
    api_request: &ApiRequest,
    sent: Request<RequestBody>,
) -> Result<Response<Body>> {
    let cluster = request.cluster_or_refuse(state)?;
    let permit = AdministerRequest::for_url(&request.operation, state, cluster, api_request).await?;
    let (head, body) = sent.into_parts();
    let mut response =
        request.link.administer(&permit, Payload::new(&head.headers, body.into_upstream(), false)).await?;
    location::keep_behind_gateway(response.headers_mut(), cluster);
    reply::sandbox(response.headers_mut());
    unless_left_out(request, &permit, response).await
}

/// Makes the projector's ClusterRole that of today's catalogue.
pub(crate) async fn raise_ceiling(request: &ClusterRequest, state: &Snapshot) -> Result<Response<Body>> {
    let permit = AdministerRequest::for_ceiling(&request.operation, state, request.cluster_or_refuse(state)?).await?;
    // A ceiling that is high enough already could be written without the right, and that would hide its absence.
    if request.link.can_be_administered(&permit).await? == Some(false) {
        return Err(left_out(request));
    }
    request.link.administer(&permit, Payload::new(&HeaderMap::new(), Body::default(), false)).await
}

/// The cluster's answer to a request that administers it. If it refuses because its admin has not let Keelward do
/// that, the refusal says so.
pub(crate) async fn unless_left_out<A: InCluster>(
    request: &ClusterRequest,
    permit: &Permit<A>,
    response: Response<Body>,
) -> Result<Response<Body>> {
    if response.status() == StatusCode::FORBIDDEN && request.link.can_be_administered(permit).await? == Some(false) {
        return Err(left_out(request));
    }
    Ok(response)
}

/// Records and returns the refusal by a cluster that has not bound the group for administering.
fn left_out(request: &ClusterRequest) -> Error {
    let cluster = request.link.name();
    request.refuse(Error::Refused(format!(
        "this takes k8s/cluster/administer, which you have, but {cluster} was installed without it. Its admin can add \
         it: keelward cluster apply {cluster} --administer --kubeconfig ADMIN_KUBECONFIG"
    )))
}
