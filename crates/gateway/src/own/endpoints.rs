//! The list of the gateway's own endpoints.

use http::{Method, Response, StatusCode};
use keelward_authority::{Error, Result, Snapshot, actions::VerifyCluster};
use keelward_fleet::Body;
use keelward_projector::verify::{self, Report};

use super::releases;
use crate::{administering, cluster_request::ClusterRequest, reply};

/// What the paths of these endpoints begin with, after the cluster's name.
pub(crate) const PREFIX: &str = "/keelward/v1/";

/// Answers a request for one of the endpoints. Each gets its own permit.
pub(crate) async fn answer(
    request: &ClusterRequest,
    state: &Snapshot,
    method: &Method,
    endpoint: &str,
    query: &str,
) -> Result<Response<Body>> {
    match endpoint {
        "verify" => {
            let report = verify_cluster(request, state).await?;
            Ok(reply::json(StatusCode::OK, &report))
        }
        "releases" => {
            let releases = releases::read(request, state, query).await?;
            Ok(reply::json(StatusCode::OK, &releases))
        }
        "helm" => {
            releases::confirm_change(request, state, query).await?;
            Ok(reply::json(StatusCode::OK, &true))
        }
        "ceiling" if method == Method::POST => administering::raise_ceiling(request, state).await,
        _ => Err(Error::NotFound(format!("the gateway has no endpoint {endpoint:?}"))),
    }
}

async fn verify_cluster(request: &ClusterRequest, state: &Snapshot) -> Result<Report> {
    let permit = VerifyCluster::permit(&request.operation, state, request.link.name())?;
    // The permit is also given for a cluster that is being removed, and no request may go to one of those.
    request.cluster(state)?;
    verify::verify(&permit, state, &request.link).await
}
