//! Asking a cluster what its own RBAC would let the caller do, with given groups. These change nothing and read no
//! object, so any permit of the caller's in that cluster will do. A question about someone else has its own.

use http::Method;
use http_body_util::{BodyExt, Limited};
use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, ResourceRule, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec, SelfSubjectRulesReview,
    SelfSubjectRulesReviewSpec, SubjectAccessReview, SubjectAccessReviewSpec, SubjectAccessReviewStatus,
};
use keelward_authority::{
    Error, Permit, Result,
    actions::{InCluster, ReviewAsServiceAccount},
};
use keelward_kubernetes::request::Attributes;
use keelward_policy::rbac::ADMINISTER_GROUP;
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    body::Body,
    forward::{Outgoing, Payload},
    link::Link,
};

const LARGEST_ANSWER: usize = 16 << 20;

impl Link {
    /// Whether the cluster would allow a request, or `None` if it does not say.
    pub async fn would_allow<A: InCluster>(
        &self,
        permit: &Permit<A>,
        request: &Attributes,
        groups: Vec<String>,
    ) -> Result<Option<bool>> {
        let (resource, subresource) = request.resource.split_once('/').unwrap_or((&request.resource, ""));
        let attributes = ResourceAttributes {
            verb: Some(request.verb.to_string()),
            group: Some(request.group.clone()),
            resource: Some(resource.into()),
            subresource: Some(subresource.into()),
            namespace: request.namespace.clone(),
            name: request.name.clone(),
            ..Default::default()
        };
        let spec = SelfSubjectAccessReviewSpec { resource_attributes: Some(attributes), non_resource_attributes: None };
        let answer = self.review(permit, SelfSubjectAccessReview { spec, ..Default::default() }, groups).await?;
        Ok(answer.and_then(|review| review.status).map(|status| status.allowed))
    }

    /// What the cluster would allow in a namespace, or `None` if it does not say.
    pub async fn allowed_rules<A: InCluster>(
        &self,
        permit: &Permit<A>,
        namespace: &str,
        groups: Vec<String>,
    ) -> Result<Option<Vec<ResourceRule>>> {
        let spec = SelfSubjectRulesReviewSpec { namespace: Some(namespace.into()) };
        let answer = self.review(permit, SelfSubjectRulesReview { spec, ..Default::default() }, groups).await?;
        Ok(answer.and_then(|review| review.status).map(|status| status.resource_rules))
    }

    /// Whether the cluster would allow the permit's ServiceAccount a request, or `None` if it does not say. It is asked
    /// by the caller, who administers it, so nobody is impersonated.
    pub async fn would_allow_account(
        &self,
        permit: &Permit<ReviewAsServiceAccount>,
        question: &SelfSubjectAccessReviewSpec,
    ) -> Result<Option<SubjectAccessReviewStatus>> {
        let spec = SubjectAccessReviewSpec {
            user: Some(permit.user.clone()),
            groups: Some(permit.groups()),
            resource_attributes: question.resource_attributes.clone(),
            non_resource_attributes: question.non_resource_attributes.clone(),
            ..Default::default()
        };
        let review = SubjectAccessReview { spec, ..Default::default() };
        Ok(self.review(permit, review, vec![ADMINISTER_GROUP.into()]).await?.and_then(|review| review.status))
    }

    async fn review<A: InCluster, R>(&self, permit: &Permit<A>, review: R, groups: Vec<String>) -> Result<Option<R>>
    where
        R: k8s_openapi::Resource + Serialize + DeserializeOwned,
    {
        let path = format!("/apis/{}/{}", R::API_VERSION, R::URL_PATH_SEGMENT);
        let payload = Payload::json(serde_json::to_vec(&review).map_err(Error::internal)?);
        let response = self.send_as_caller(permit, Outgoing::new(Method::POST, &path, payload, groups)).await?;
        if !response.status().is_success() {
            return Ok(None);
        }
        let answer: Body = Body::new(Limited::new(response.into_body(), LARGEST_ANSWER));
        let Ok(body) = answer.collect().await else { return Ok(None) };
        Ok(serde_json::from_slice(&body.to_bytes()).ok())
    }
}
