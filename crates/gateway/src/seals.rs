//! A request by someone to whom a deny closes the indirect routes to its Secrets.
//!
//! The cluster's admission policy judges it. The gateway sees to it that the policy is in force, and records what it
//! refuses.

use std::time::{Duration, Instant};

use http::{Response, StatusCode};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Status;
use keelward_authority::{Error, Permit, Result, actions::ResourceRequest};
use keelward_fleet::{Body, full_body};
use keelward_kubernetes::{admission::refusal_in, request::Attributes};
use keelward_policy::routes::Seal;

use crate::{bodies, cluster_request::ClusterRequest};

/// Long enough for the projector to write a policy, and for the API server to load it.
const SEAL_TIMEOUT: Duration = Duration::from_secs(4);
const POLL_INTERVAL: Duration = Duration::from_millis(200);

/// Refuses the request unless each of its seals is in force, or soon is.
pub(crate) async fn require(
    request: &ClusterRequest,
    attributes: &Attributes,
    permit: &Permit<ResourceRequest>,
) -> Result<()> {
    let began = Instant::now();
    for seal in permit.seals() {
        while let Some(fault) = request.link.fault_of(seal).await? {
            if began.elapsed() > SEAL_TIMEOUT {
                let cluster = request.link.name();
                return Err(permit.refuse_after_all(format!(
                    "{} is under {}, whose admission policy in {cluster} {fault}, so this cannot be checked for routes \
                     to its Secrets; see `keelward cluster status {cluster}`",
                    request.operation.principal()?,
                    seal.deny
                )));
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    // A lock or a deny may have come in the meantime.
    let state = request.operation.state()?;
    let routed = request.route_or_refuse(&state, attributes).await?;
    ResourceRequest::recheck(&request.operation, &routed, permit.serving.mode())?;
    match new_among(&routed.seals_on(request.operation.principal()?), permit.seals()) {
        Some(seal) => Err(Error::Unavailable(format!("{} has just changed; try again", seal.deny))),
        None => Ok(()),
    }
}

/// A seal of `current` that `earlier` does not have.
pub(crate) fn new_among<'a>(current: &'a [Seal], earlier: &[Seal]) -> Option<&'a Seal> {
    current.iter().find(|seal| !earlier.contains(seal))
}

/// The cluster's answer, unless that is a refusal by a seal. Such a refusal is recorded, and given in our words alone.
pub(crate) async fn unless_refused(
    permit: &Permit<ResourceRequest>,
    response: Response<Body>,
) -> Result<Response<Body>> {
    if response.status() != StatusCode::FORBIDDEN {
        return Ok(response);
    }
    let (head, body) = response.into_parts();
    let body = bodies::collect(body, bodies::LARGEST_OBJECT).await?;
    if let Ok(Status { message: Some(message), .. }) = serde_json::from_slice(&body)
        && let Some(why) = refusal_in(&message)
    {
        return Err(permit.refuse_after_all(why.into()));
    }
    Ok(Response::from_parts(head, full_body(body)))
}
