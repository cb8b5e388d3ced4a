//! Recording how each change under a just-in-time grant ended. The record of a decision cannot say whether the cluster
//! carried it out, nor what a new object is called.

use http::{HeaderMap, Request, Response, StatusCode};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::DeleteOptions;
use keelward_authority::{
    Permit, Result,
    actions::{ResourceRequest, WriteResult},
};
use keelward_fleet::{Body, Link, Payload, full_body};
use keelward_kubernetes::{
    admission::AnyObject,
    request::{self, ApiRequest, Attributes},
};

use crate::{accept, bodies, minting::TokenEnd, request_body::RequestBody};

/// Marks the answer to a deletion whose body asked for a dry run.
#[derive(Clone, Copy)]
struct DryDeletion;

/// Whether a grant allowed the request, and it is a change or a shell.
pub(crate) fn is_under_grant(request: &ResourceRequest) -> bool {
    request.duties.as_ref().is_some_and(|duties| duties.grant.is_some())
}

/// Whether the request names its object only in its body.
fn is_nameless(attributes: &Attributes) -> bool {
    attributes.verb == "create" && attributes.name.is_none()
}

/// Asks for an answer from which the name of a new object can be read.
pub(crate) fn ask_for_name(attributes: &Attributes, headers: &mut HeaderMap) {
    if is_nameless(attributes) {
        accept::whole_object(headers);
    }
}

/// Whether the request is a deletion of objects, as opposed to a DELETE through a proxy.
pub(crate) fn is_deletion(attributes: &Attributes) -> bool {
    attributes.verb.starts_with("delete") && attributes.subresource().is_empty()
}

/// Reads a deletion's options, and says whether it is a dry run. It takes them from its body if it has one, and then not
/// from its query.
pub(crate) async fn read_deletion(api_request: &ApiRequest, request: Request<RequestBody>) -> Result<(Payload, bool)> {
    let (head, body) = request.into_parts();
    let body = body.read_object().await?;
    let is_dry_run = if body.is_empty() {
        has_dry_run_in_query(api_request)
    } else {
        serde_json::from_slice(&body)
            .is_ok_and(|options: DeleteOptions| options.dry_run.is_some_and(|modes| !modes.is_empty()))
    };
    Ok((Payload::new(&head.headers, full_body(body), false), is_dry_run))
}

/// Sends a deletion, and marks its answer if it is a dry run.
pub(crate) async fn delete(
    link: &Link,
    permit: &Permit<ResourceRequest>,
    request: Request<RequestBody>,
) -> Result<Response<Body>> {
    let (payload, is_dry_run) = read_deletion(&permit.request, request).await?;
    let mut response = link.forward(permit, None, payload).await?;
    if is_dry_run {
        response.extensions_mut().insert(DryDeletion);
    }
    Ok(response)
}

/// What a status says of a change to one object. After any other, it may have been carried out.
pub(crate) fn result_of(status: StatusCode, is_dry_run: bool) -> Option<WriteResult> {
    if status.is_success() || status == StatusCode::SWITCHING_PROTOCOLS {
        return Some(if is_dry_run { WriteResult::DryRun } else { WriteResult::Done });
    }
    if status.is_client_error() { Some(WriteResult::NotDone) } else { None }
}

/// Records what the answer says, and hands it back.
pub(crate) async fn record(
    permit: &Permit<ResourceRequest>,
    attributes: &Attributes,
    mut response: Response<Body>,
) -> Result<Response<Body>> {
    let status = response.status();
    let mut name = None;
    if status.is_success() && is_nameless(attributes) {
        let (head, body) = response.into_parts();
        let body = bodies::collect(body, bodies::LARGEST_OBJECT).await?;
        name = serde_json::from_slice::<AnyObject>(&body).ok().and_then(|object| object.metadata.name);
        response = Response::from_parts(head, full_body(body));
    }

    let is_dry_run = if is_deletion(attributes) {
        response.extensions().get::<DryDeletion>().is_some()
    } else {
        // A shell, a proxy and a request for a token take no notice of the parameter.
        !attributes.is_interactive() && attributes.subresource() != "token" && has_dry_run_in_query(&permit.request)
    };
    let result = match response.extensions().get() {
        Some(TokenEnd(end)) => Some(WriteResult::Token(*end)),
        None => result_of(status, is_dry_run),
    };
    // These may have been carried out in part, whatever they answer.
    let may_fail_halfway = attributes.subresource() == "proxy" || attributes.verb == "deletecollection";
    if let Some(result) = result
        && !(may_fail_halfway && result == WriteResult::NotDone)
    {
        permit.record_result(&result, name.as_deref()).await;
    }
    Ok(response)
}

fn has_dry_run_in_query(request: &ApiRequest) -> bool {
    request::only_value(request.query().unwrap_or_default(), "dryRun").is_ok_and(|mode| mode.as_deref() == Some("All"))
}
