//! The guard: an authorization webhook that stands before a cluster's RBAC.
//!
//! It denies a directly signed-in user whatever the policy does not allow, which beats bindings that others wrote
//! and needs no sync. It never allows: when it has no objection, RBAC decides.

use http::{Request, Response, StatusCode};
use k8s_openapi::api::authorization::v1::{SubjectAccessReview, SubjectAccessReviewSpec, SubjectAccessReviewStatus};
use keelward_authority::{DirectUser, Error, Result};
use keelward_fleet::Body;
use keelward_kubernetes::request::Target;
use keelward_policy::{rbac::GATEWAY_GROUP, syntax::Principal};
use serde::Deserialize;
use tracing::Instrument;

use crate::{gateway::Gateway, reply, request_body::RequestBody, review};

/// A SubjectAccessReview that must have a `spec`. The library's own type would read `{}` as a question about nobody.
#[derive(Deserialize)]
struct Review {
    spec: SubjectAccessReviewSpec,
}

/// Answers a SubjectAccessReview from a cluster's API server, which has been authenticated.
pub(crate) async fn answer(gateway: &Gateway, cluster: &str, request: Request<RequestBody>) -> Result<Response<Body>> {
    let body = request.into_body().read_review().await?;
    let Ok(Review { spec }) = serde_json::from_slice::<Review>(&body) else {
        return Err(Error::bad_input("the body is not a SubjectAccessReview"));
    };

    let mut status = SubjectAccessReviewStatus { allowed: false, ..Default::default() };
    if let Err(why) = check(gateway, cluster, &spec).await {
        status.denied = Some(true);
        status.reason = Some(format!("keelward: {why}"));
    }
    Ok(reply::json(StatusCode::OK, &SubjectAccessReview { status: Some(status), ..Default::default() }))
}

/// Fails with the guard's objection, if it has one.
async fn check(gateway: &Gateway, cluster: &str, spec: &SubjectAccessReviewSpec) -> Result<()> {
    // The webhook's match conditions keep away other users, and requests that came through the gateway. If they were
    // edited, we still must not stop the cluster's own parts.
    let user_name = spec.user.as_deref().unwrap_or_default();
    let Some(id) = user_name.strip_prefix(&gateway.authority.settings().user_prefix) else { return Ok(()) };
    if spec.groups.iter().flatten().any(|group| group == GATEWAY_GROUP) {
        return Ok(());
    }

    let state = gateway.authority.state()?;
    let who: Principal = id.parse()?;
    let target = review::target_of(spec.resource_attributes.as_ref(), spec.non_resource_attributes.as_ref());
    if target.is_open() && !state.policy.is_locked(&who) {
        return Ok(());
    }

    let user = DirectUser::new(&gateway.authority, who.clone());
    if let Target::Resource(attributes) = &target
        && let Some(record) = state.cluster(cluster)
        && let Some(link) = gateway.fleet.link(cluster)
    {
        let deciding = async {
            let routed = link.route(&state, record, attributes).await.map_err(|error| user.refuse(cluster, error))?;
            user.check(&routed)
        };
        return deciding.instrument(user.span()).await;
    }
    Err(user.refuse(cluster, Error::Refused(format!("no binding gives {who} that in cluster {cluster}"))))
}
