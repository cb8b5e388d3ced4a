//! The two reviews that the gateway answers itself.

use http::{Response, StatusCode};
use k8s_openapi::api::authorization::v1::{
    SelfSubjectAccessReview, SelfSubjectRulesReview, SelfSubjectRulesReviewSpec,
};
use keelward_authority::{Permit, Result, Snapshot, actions::OpenRequest};
use keelward_fleet::Body;

use super::{access, messages, question::target_of, rules};
use crate::{cluster_request::ClusterRequest, reply, request_body::RequestBody};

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
        let review = SelfSubjectAccessReview { spec, status: Some(status), ..Default::default() };
        Ok(reply::json(StatusCode::CREATED, &review))
    } else {
        let namespace = messages::rules_review_namespace(&body)?;
        let status = rules::status(request, state, permit, &namespace).await?;
        let spec = SelfSubjectRulesReviewSpec { namespace: Some(namespace) };
        let review = SelfSubjectRulesReview { spec, status: Some(status), ..Default::default() };
        Ok(reply::json(StatusCode::CREATED, &review))
    }
}
