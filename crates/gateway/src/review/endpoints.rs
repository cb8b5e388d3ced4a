//! The two reviews that the gateway answers itself.

use http::{Response, StatusCode};
use k8s_openapi::api::authorization::v1::{
    SelfSubjectAccessReview, SelfSubjectRulesReview, SelfSubjectRulesReviewSpec,
};
use keelward_authority::{Permit, Result, Snapshot, actions::OpenRequest};
use keelward_fleet::Body;

use super::{access, messages, question::target_of, rules};
use crate::{across, cluster_request::ClusterRequest, reply, request_body::RequestBody};

/// Answers a SelfSubjectAccessReview or a SelfSubjectRulesReview. `resource` says which.
pub(crate) async fn answer(
    request: &ClusterRequest,
    state: &Snapshot,
    permit: &Permit<OpenRequest>,
    resource: &str,
    body: RequestBody,
) -> Result<Response<Body>> {
    let body = body.read_review().await?;
    if resource == "selfsubjectaccessreviews" {
        let spec = messages::access_review_spec(&body)?;
        let target = target_of(spec.resource_attributes.as_ref(), spec.non_resource_attributes.as_ref());
        let status = access::status(request, state, permit, target).await?;
        // kubectl prints no reason for a yes.
        let is_partial = status.reason.as_deref() == Some(across::PARTIAL);
        let review = SelfSubjectAccessReview { spec, status: Some(status), ..Default::default() };
        let mut response = reply::json(StatusCode::CREATED, &review);
        if is_partial {
            reply::warn(&mut response, "you would get only a part of the cluster: what you may see");
        }
        Ok(response)
    } else {
        let namespace = messages::rules_review_namespace(&body)?;
        let status = rules::status(request, state, permit, &namespace).await?;
        let spec = SelfSubjectRulesReviewSpec { namespace: Some(namespace) };
        let review = SelfSubjectRulesReview { spec, status: Some(status), ..Default::default() };
        Ok(reply::json(StatusCode::CREATED, &review))
    }
}
