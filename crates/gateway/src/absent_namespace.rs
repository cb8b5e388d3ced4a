//! Reading in a namespace that the caller may create, and has not yet.
//!
//! Helm looks for its release and its objects before it creates their namespace. No RoleBinding can be there yet, so
//! the cluster would refuse. The gateway gives the answer that the cluster gives an admin: there is nothing there.

use http::{Response, StatusCode};
use keelward_authority::{Result, routing::Routed};
use keelward_fleet::Body;
use keelward_kubernetes::request::{ApiRequest, Attributes};
use serde_json::json;

use crate::{cluster_request::ClusterRequest, reply};

/// Whether a request reads in a namespace that the watch has not seen.
pub(crate) fn may_be_read(request: &ClusterRequest, routed: &Routed) -> bool {
    let attributes = routed.attributes();
    let Some(namespace) = &attributes.namespace else { return false };
    matches!(&*attributes.verb, "get" | "list")
        && routed.class().is_namespaced()
        && request.link.namespaces().is_some_and(|view| !view.labels.contains_key(namespace))
}

/// The answer to an allowed read for which [`may_be_read`] holds, or `None` if it is the cluster's to give.
pub(crate) async fn answer(
    request: &ClusterRequest,
    routed: &Routed<'_>,
    api_request: &ApiRequest,
) -> Result<Option<Response<Body>>> {
    let Attributes { verb, resource, namespace: Some(namespace), name, .. } = routed.attributes() else {
        return Ok(None);
    };
    let Some(labels) = request.link.labels(namespace).await else { return Ok(None) };
    let may_create = request.operation.allows(routed.state(), routed.right_to_manage(namespace, &labels));
    if !may_create || request.link.has_namespace(namespace).await? {
        return Ok(None);
    }

    if verb == "get" {
        let why = format!("{resource} {:?} not found", name.as_deref().unwrap_or_default());
        return Ok(Some(reply::json(StatusCode::NOT_FOUND, &reply::failure(StatusCode::NOT_FOUND, "NotFound", why))));
    }
    let Some((api_version, kind)) = request.link.type_listed_by(api_request).await? else { return Ok(None) };
    let empty = json!({"kind": format!("{kind}List"), "apiVersion": api_version, "metadata": {}, "items": []});
    Ok(Some(reply::json(StatusCode::OK, &empty)))
}
