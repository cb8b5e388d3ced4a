//! A change to a Namespace by someone who may not change them all.
//!
//! Its body may be in any encoding, or a patch of any sort. So the cluster is first asked what the request would come
//! to, as a dry run. That object is judged, and it, not the request, is what is then written.

use http::{HeaderMap, Request, Response, StatusCode};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Status;
use keelward_authority::{
    Error, Permit, Result,
    actions::{ManageNamespace, NamespaceWrite, ResourceRequest, Serving},
    routing::Routed,
};
use keelward_fleet::{Body, Payload, full_body};
use keelward_kubernetes::{
    namespace::{Metadata, Namespace},
    request::ApiRequest,
};
use keelward_policy::{POD_SECURITY_LABEL, catalogue::MANAGE_NAMESPACES};

use crate::{accept, bodies, cluster_request::ClusterRequest, grants, namespaces, reply, request_body::RequestBody};

/// One request to change a Namespace.
pub(crate) struct NamespaceChange<'a> {
    pub request: &'a ClusterRequest,
    pub routed: &'a Routed<'a>,
    pub api_request: &'a ApiRequest,
}

impl NamespaceChange<'_> {
    /// Answers a request for which [`Routed::may_try_namespace`] holds.
    pub async fn answer(&self, sent: Request<RequestBody>) -> Result<Response<Body>> {
        if let Some(name) = &self.routed.attributes().name {
            self.require_right_in(name).await?;
            if self.routed.attributes().verb == "delete" {
                return self.delete(name, sent).await;
            }
        }

        let (mut head, body) = sent.into_parts();
        accept::whole_object(&mut head.headers);
        let trial =
            ResourceRequest::decide(&self.request.operation, self.routed, self.api_request, Serving::NamespaceTrial)?;
        let payload = Payload::new(&head.headers, body.into_upstream(), false);
        let (answer, outcome) = self.request.link.forward(&trial.record().await?, None, payload).await?.into_parts();
        let outcome = bodies::collect(outcome, bodies::LARGEST_OBJECT).await?;
        if answer.status.is_success() {
            return self.write(serde_json::from_slice(&outcome).map_err(Error::internal)?, &head.headers).await;
        }

        // Helm takes "it exists already" for success. Only those who can see the namespace are told that.
        if answer.status == StatusCode::CONFLICT {
            let status: Status = serde_json::from_slice(&outcome).unwrap_or_default();
            self.require_right_in(&status.details.and_then(|details| details.name).unwrap_or_default()).await?;
        }
        Ok(Response::from_parts(answer, full_body(outcome)))
    }

    async fn delete(&self, name: &str, sent: Request<RequestBody>) -> Result<Response<Body>> {
        let (payload, is_dry_run) = grants::read_deletion(self.api_request, sent).await?;
        let Some(before) = self.request.link.namespace(name).await? else {
            return Err(Error::NotFound(format!("namespaces {name:?} not found")));
        };
        if !self.manages(&before) {
            return Err(self.refusal());
        }
        let permit =
            ManageNamespace::permit(&self.request.operation, self.routed, self.api_request, Some(&before), None)
                .await?;
        self.send(&permit, payload, is_dry_run).await
    }

    async fn send(
        &self,
        permit: &Permit<ManageNamespace>,
        payload: Payload,
        is_dry_run: bool,
    ) -> Result<Response<Body>> {
        let response = self.request.link.manage_namespace(permit, payload).await?;
        if let Some(result) = grants::result_of(response.status(), is_dry_run) {
            permit.record_result(&result).await;
        }
        Ok(response)
    }

    /// Judges and writes what a trial came to.
    async fn write(&self, after: Namespace, headers: &HeaderMap) -> Result<Response<Body>> {
        let before = self.request.link.namespace(&after.metadata.name).await?;
        if before.as_ref().and_then(Namespace::version) != after.version() {
            let why = "keelward: the Namespace was changed meanwhile; try again".into();
            return Ok(reply::json(StatusCode::CONFLICT, &reply::failure(StatusCode::CONFLICT, "Conflict", why)));
        }
        if !self.manages(before.as_ref().unwrap_or(&after)) {
            let Some(before) = before.filter(|before| after.is_same_as(before)) else { return Err(self.refusal()) };
            // It may have been created since the request began.
            self.require_right_in(&before.metadata.name).await?;
            let mut response = reply::json(StatusCode::OK, &before);
            reply::warn(
                &mut response,
                &format!("the Namespace {} is unchanged, so nothing was written", before.metadata.name),
            );
            return Ok(response);
        }

        let has_level = after.metadata.labels.contains_key(POD_SECURITY_LABEL);
        let operation = &self.request.operation;
        let permit =
            ManageNamespace::permit(operation, self.routed, self.api_request, before.as_ref(), Some(after)).await?;
        let payload = Payload::new(headers, Body::default(), false);
        let mut response = self.send(&permit, payload, self.api_request.is_dry_run()).await?;
        if let NamespaceWrite::Create(created) = &permit.write
            && let Some(level) = created.metadata.labels.get(POD_SECURITY_LABEL)
            && !has_level
            && response.status().is_success()
        {
            reply::warn(&mut response, &format!("the namespace gets the label {POD_SECURITY_LABEL}={level}"));
        }
        Ok(response)
    }

    /// Whether it is the caller's to manage, denies apart. If one stops them, the refusal names it.
    fn manages(&self, namespace: &Namespace) -> bool {
        let Metadata { name, labels, .. } = &namespace.metadata;
        self.request.operation.principal().is_ok_and(|who| self.routed.is_named_as_manager(who, name, labels))
    }

    /// Refuses someone with no right in a namespace, or from whom a deny hides it or takes its management. One that
    /// does not exist yet may get labels that make it theirs.
    async fn require_right_in(&self, name: &str) -> Result<()> {
        let link = &self.request.link;
        let labels = link.labels(name).await.ok_or_else(|| namespaces::unavailable(link))?;
        let who = self.request.operation.principal()?;
        if self.routed.is_named_as_manager(who, name, &labels) {
            return ManageNamespace::check_caller(&self.request.operation, self.routed, name, &labels);
        }
        let is_theirs = self.routed.is_own_namespace(who, name, &labels);
        let may_create = self.routed.attributes().verb == "patch" && !link.has_namespace(name).await?;
        if is_theirs || may_create { Ok(()) } else { Err(self.refusal()) }
    }

    /// Records and returns the refusal for want of the request's own action.
    fn refusal(&self) -> Error {
        match ResourceRequest::decide(&self.request.operation, self.routed, self.api_request, Serving::Plain) {
            Err(error) => error.reworded(|why| format!("{why}, or {MANAGE_NAMESPACES} in that namespace")),
            Ok(_) => Error::internal("a change to a Namespace was both allowed and not"),
        }
    }
}
