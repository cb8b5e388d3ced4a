//! Answering a list or a watch with a portion.

use http::{Request, Response};
use keelward_authority::{
    Error, Result, Snapshot,
    routing::{Portion, ServingMode},
};
use keelward_fleet::Body;
use keelward_kubernetes::request::ApiRequest;

use super::{list, parts::Parts, watch};
use crate::{
    cluster_request::ClusterRequest,
    reply,
    request_body::RequestBody,
    secrets,
    streams::{
        guard::{Basis, StreamGuard},
        upgrade::{self, Upgrade},
    },
};

/// The warning that comes with every such answer.
pub(crate) const PARTIAL: &str = "this is a part of the cluster: only what you may see is shown";

/// Answers a request across all namespaces with the caller's portion of it.
pub(crate) async fn answer(
    request: ClusterRequest,
    state: &Snapshot,
    api_request: &ApiRequest,
    portion: Portion,
    mut sent: Request<RequestBody>,
) -> Result<Response<Body>> {
    let attributes = api_request.attributes().ok_or_else(|| Error::internal("a portion of no resource"))?;
    let form = secrets::form_asked_in(sent.headers());
    let is_masked = portion.namespaces.values().any(|shown| shown.is_masked);
    let upgrade = Upgrade::asked_in(&mut sent, attributes, ServingMode::Filtered { is_masked });
    let parts = Parts::new(&request, state, api_request, &portion, sent.headers())?;

    let (mut response, record) =
        if attributes.verb == "watch" { watch::open(&parts).await? } else { (list::page(&parts).await?, None) };
    if !response.status().is_success() {
        return Ok(response);
    }
    if is_masked {
        response = secrets::mask(response, attributes, form).await?;
    }
    reply::warn(&mut response, PARTIAL);

    let Some(record) = record else { return Ok(response) };
    let hangup = request.hangup.clone();
    let guard = StreamGuard::new(request, attributes.clone(), Basis::Portion(Box::new(portion), form), record);
    Ok(upgrade::deliver(response, upgrade, guard, hangup))
}
