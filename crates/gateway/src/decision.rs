//! Choosing how a request for a resource is served, and having it decided that way.

use jiff::Timestamp;
use keelward_authority::{
    Decision, Error, Result,
    actions::{ResourceRequest, Serving},
    routing::{Routed, ServingMode},
};
use keelward_kubernetes::{
    masking::Form,
    request::{ApiRequest, Attributes},
};

use crate::{advice, cluster_request::ClusterRequest, namespaces};

/// Decides a request. A refusal is recorded here, and comes back with advice on what to try.
pub(crate) async fn decide(
    request: &ClusterRequest,
    routed: &Routed<'_>,
    api_request: &ApiRequest,
    form: Form,
) -> Result<Decision<ResourceRequest>> {
    let attributes = routed.attributes();
    let is_cluster_scoped = routed.is_carried() && routed.class().is_cluster_scoped();
    if attributes.namespace.is_some() && is_cluster_scoped && !attributes.is_namespace() {
        return Err(request.refuse(Error::bad_input(format!("{} are not namespaced", attributes.resource))));
    }

    let open_mode = routed.open_mode(request.operation.principal()?);
    let serving = match open_mode {
        _ if form == Form::Masked && routed.reveals_secrets() => Serving::Masked,
        ServingMode::Plain | ServingMode::Filtered { .. } | ServingMode::NamespaceTrial | ServingMode::Restart => {
            Serving::Plain
        }
        ServingMode::Administered => Serving::Administered(routed.not_carried()),
        // The client would take a masked Secret for the real one, so it is refused for want of `reveal`.
        ServingMode::Masked if form == Form::Whole => Serving::Plain,
        ServingMode::Masked => Serving::Masked,
        ServingMode::OwnNamespaces => {
            let visible = Box::pin(namespaces::visible(request, routed)).await;
            Serving::OwnNamespaces(visible.map_err(|error| request.refuse(error))?)
        }
    };

    let why = match ResourceRequest::decide(&request.operation, routed, api_request, serving) {
        Err(Error::Refused(why)) => why,
        other => return other,
    };
    let advice = if routed.harm_to_managed_objects() == Some(why.as_str()) {
        // No other namespace and no other right would help.
        String::new()
    } else if open_mode == ServingMode::Masked {
        advice::NAMES_OF_SECRETS.to_owned()
    } else {
        advice::about_namespaces(request, routed, form)
    };
    Err(Error::Refused(format!("{why}{advice}")))
}

/// Decides a restart. Its body took time to arrive, in which a deny may have come, so it is routed again.
pub(crate) async fn decide_restart(
    request: &ClusterRequest,
    api_request: &ApiRequest,
    attributes: &Attributes,
    time: Timestamp,
) -> Result<Decision<ResourceRequest>> {
    let state = request.operation.state()?;
    let routed = request.route_or_refuse(&state, attributes).await?;
    ResourceRequest::decide(&request.operation, &routed, api_request, Serving::Restart(time))
}
