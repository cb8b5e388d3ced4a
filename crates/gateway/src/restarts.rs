//! `kubectl rollout restart` is a patch. From someone who may not write the workload, it is judged by its body.
//!
//! The caller's body is never sent on. The permit holds the time alone, and the patch is written anew from that.
use http::Request;
use http_body::Body as _;
use jiff::Timestamp;
use keelward_authority::Result;
use keelward_kubernetes::restart;

use crate::{cluster_request::ClusterRequest, creation, request_body::RequestBody};

/// Gives the request back, with the time of the restart if it is one and nothing else. A refusal is recorded.
pub(crate) async fn time_asked_in(
    request: &ClusterRequest,
    sent: Request<RequestBody>,
) -> Result<(Request<RequestBody>, Option<Timestamp>)> {
    let is_short = sent.body().size_hint().upper().is_some_and(|length| length <= restart::LONGEST_PATCH);
    if !is_short || creation::may_be_apply(sent.headers()) {
        return Ok((sent, None));
    }
    let (head, body) = sent.into_parts();
    let body = body.read_review().await.map_err(|error| request.refuse(error))?;
    let time = restart::time_in(&body);
    Ok((Request::from_parts(head, body.into()), time))
}
