//! `kubectl get namespaces` for someone who may not read them all. The gateway works out which are theirs, and the
//! fleet has the cluster select those.

use std::sync::Arc;

use bytes::Bytes;
use http::{Response, StatusCode};
use k8s_openapi::{api::core::v1::Namespace, apimachinery::pkg::apis::meta::v1::WatchEvent};
use keelward_authority::{
    Error, Result,
    routing::{Routed, VisibleNamespaces},
};
use keelward_fleet::{Body, Link, NamespaceView};
use keelward_kubernetes::request::Attributes;

use crate::{bodies, cluster_request::ClusterRequest, reply};

/// Every namespace of the cluster.
pub(crate) async fn all(link: &Link) -> Result<Arc<NamespaceView>> {
    link.watched_namespaces().await.ok_or_else(|| unavailable(link))
}

/// The error for a cluster whose namespaces are not known.
pub(crate) fn unavailable(link: &Link) -> Error {
    Error::Unavailable(format!("the namespaces of {} cannot be had just now", link.name()))
}

/// The caller's namespaces, among those that the request asks for. Naming one that is not theirs is a refusal, which is
/// not recorded here.
pub(crate) async fn visible(request: &ClusterRequest, routed: &Routed<'_>) -> Result<VisibleNamespaces> {
    let who = request.operation.principal()?;
    let Some(name) = &routed.attributes().name else {
        let view = all(&request.link).await?;
        return Ok(routed.visible_namespaces(who, &view.labels));
    };
    let labels = request.link.labels(name).await.ok_or_else(|| unavailable(&request.link))?;
    let visible = routed.visible_namespaces(who, [(name, &labels)]);
    if visible.is_empty() {
        return Err(Error::Refused(format!(
            "{who} has no right in the namespace {name:?}, and no k8s/namespaces/read"
        )));
    }
    Ok(visible)
}

/// Says that a list or watch shows only some namespaces. A watch is cut into whole events, so that
/// [`expired_event`] can follow any of them.
pub(crate) fn mark_as_partial(mut response: Response<Body>, attributes: &Attributes) -> Response<Body> {
    if attributes.name.is_none() {
        reply::warn(&mut response, "only the namespaces in which you have a right are shown");
    }
    if attributes.verb == "watch" && response.status().is_success() {
        return response.map(|events| bodies::rewrite_lines(events, |event| Ok(event.to_vec())));
    }
    response
}

/// The last line of a watch, which makes its client list again.
pub(crate) fn expired_event() -> Bytes {
    expired_event_because("the set of namespaces that you may see has changed")
}

/// The same, for another reason.
pub(crate) fn expired_event_because(why: &str) -> Bytes {
    let event = WatchEvent::<Namespace>::ErrorStatus(reply::failure(StatusCode::GONE, "Expired", why.into()));
    let mut line = serde_json::to_vec(&event).unwrap_or_default();
    line.push(b'\n');
    line.into()
}
