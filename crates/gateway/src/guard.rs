//! The guard: an authorization webhook that stands before a cluster's RBAC.
//!
//! It denies a directly signed-in user whatever the policy does not allow, which beats bindings that others wrote
//! and needs no sync. It never allows: when it has no objection, RBAC decides.

use http::{Request, Response, StatusCode};
use keelward_authority::{Caller, Error, Result};
use keelward_policy::{rbac::GATEWAY_GROUP, syntax::Principal};
use serde::Deserialize;
use serde_json::json;

use crate::{
    Body, Gateway,
    attributes::Target,
    reply,
    request_body::RequestBody,
    review::Question,
    route::{Routed, Way},
    serve::refuse,
};

#[derive(Deserialize)]
struct Review {
    spec: Spec,
}

#[derive(Deserialize)]
struct Spec {
    #[serde(default)]
    user: String,
    #[serde(default)]
    groups: Vec<String>,
    #[serde(flatten)]
    question: Question,
}

pub(crate) async fn answer(gateway: &Gateway, cluster: &str, request: Request<RequestBody>) -> Result<Response<Body>> {
    let review = serde_json::from_slice(&reply::small_body(request).await?);
    let Review { spec } = review.map_err(|_| Error::bad_input("the body is not a SubjectAccessReview"))?;
    let status = match objection(gateway, cluster, &spec).await {
        Ok(()) => json!({"allowed": false}),
        Err(why) => json!({"allowed": false, "denied": true, "reason": format!("keelward: {why}")}),
    };
    Ok(reply::json(
        StatusCode::OK,
        &json!({"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "status": status}),
    ))
}

async fn objection(gateway: &Gateway, cluster: &str, spec: &Spec) -> Result<()> {
    let authority = &gateway.authority;
    // The match conditions keep these away. If they were edited, we still must not stop the cluster's own parts.
    let Some(id) = spec
        .user
        .strip_prefix(&authority.settings().user_prefix)
        .filter(|_| !spec.groups.iter().any(|group| group == GATEWAY_GROUP))
    else {
        return Ok(());
    };
    let (state, who, target) = (authority.state()?, id.parse::<Principal>()?, spec.question.target());
    if target.is_open() && !state.policy.is_locked(&who) {
        return Ok(());
    }
    let operation = authority.operation(Caller::vouched_for(who.clone(), "direct"), "guard", None);
    let route = async {
        let (Target::Resource(attributes), Some(record), Some(link)) =
            (&target, state.cluster(cluster), gateway.fleet.link(cluster))
        else {
            return Err(Error::Refused(format!("no binding gives {who} that in cluster {cluster}")));
        };
        Routed::new(&state, record, &link, attributes).await
    };
    let routed = route.await.map_err(|error| refuse(&operation, cluster, error))?;
    operation.read(&state, routed.ask(Way::Plain)).map(drop)
}
