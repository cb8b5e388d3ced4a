//! Requests that go to a cluster with more than a binding's rights, each under a permit of its own sort.

use http::{Method, Response, header};
use http_body_util::BodyExt;
use keelward_authority::{
    Error, Permit, Result,
    actions::{AdministerRequest, InCluster, ManageNamespace, NamespaceWrite, ReviewAsServiceAccount},
};
use keelward_kubernetes::{
    namespace::Namespace,
    request::{Attributes, without_parameters},
};
use keelward_policy::rbac::{ADMINISTER_GROUP, NAMESPACES_GROUP};

use crate::{
    body::{Body, full_body},
    forward::{Outgoing, Payload},
    link::Link,
};

const NAMESPACES: &str = "/api/v1/namespaces";

impl Link {
    /// Sends the permit's request with the rights of `cluster-admin`.
    pub async fn administer(&self, permit: &Permit<AdministerRequest>, mut payload: Payload) -> Result<Response<Body>> {
        if let Some(object) = &permit.applied {
            payload = payload.with_body("application/apply-patch+yaml", object.to_string().into_bytes());
        }
        let request = &permit.request;
        let mut outgoing =
            Outgoing::new(request.method().clone(), request.path(), payload, vec![ADMINISTER_GROUP.into()]);
        outgoing.query = request.query().map(Into::into);
        self.send_as_caller(permit, outgoing).await
    }

    /// Whether the cluster has bound the group for administering, or `None` if it does not say.
    pub async fn can_be_administered<A: InCluster>(&self, permit: &Permit<A>) -> Result<Option<bool>> {
        let anything =
            Attributes { verb: "*".into(), group: "*".into(), resource: "*".into(), ..Attributes::default() };
        self.would_allow(permit, &anything, vec![ADMINISTER_GROUP.into()]).await
    }

    /// Sends the permit's review in the name of its ServiceAccount.
    pub async fn review_as(&self, permit: &Permit<ReviewAsServiceAccount>, payload: Payload) -> Result<Response<Body>> {
        let request = &permit.request;
        let mut outgoing = Outgoing::new(request.method().clone(), request.path(), payload, Vec::new());
        outgoing.query = request.query().map(Into::into);
        outgoing.service_account = Some(&permit.user);
        self.send_as_caller(permit, outgoing).await
    }

    /// Makes the permit's change to a Namespace. Only a deletion has the payload's own body.
    pub async fn manage_namespace(&self, permit: &Permit<ManageNamespace>, payload: Payload) -> Result<Response<Body>> {
        let own_path = permit.request.path();
        let (response, judged) = match &permit.write {
            NamespaceWrite::Create(object) => {
                (self.send_for_namespace(permit, Method::POST, NAMESPACES, holding(payload, object)?).await?, object)
            }
            NamespaceWrite::Replace(object) => {
                (self.send_for_namespace(permit, Method::PUT, own_path, holding(payload, object)?).await?, object)
            }
            NamespaceWrite::Delete => return self.send_for_namespace(permit, Method::DELETE, own_path, payload).await,
        };
        if permit.request.method() != Method::PATCH || permit.request.is_dry_run() || !response.status().is_success() {
            return Ok(response);
        }

        // The cluster took a server-side apply for an update, and the next apply would conflict with that. So the
        // fields are given to the managers that the apply would have left. This write changes nothing else.
        let (head, body) = response.into_parts();
        let body = body.collect().await.map_err(Error::internal)?.to_bytes();
        let stored: Namespace = serde_json::from_slice(&body).map_err(Error::internal)?;
        if let Some(applied) = stored.with_managers_of(judged) {
            let payload = holding(Payload::json(Vec::new()), &applied)?;
            let mended = self.send_for_namespace(permit, Method::PUT, own_path, payload).await?;
            if mended.status().is_success() {
                let (_, body) = mended.into_parts();
                let mut response = Response::from_parts(head, body);
                response.headers_mut().remove(header::CONTENT_LENGTH);
                return Ok(response);
            }
        }
        Ok(Response::from_parts(head, full_body(body)))
    }

    async fn send_for_namespace(
        &self,
        permit: &Permit<ManageNamespace>,
        method: Method,
        path: &str,
        payload: Payload,
    ) -> Result<Response<Body>> {
        let mut outgoing = Outgoing::new(method, path, payload, vec![NAMESPACES_GROUP.into()]);
        // Only a patch can be forced.
        outgoing.query = permit.request.query().map(|query| without_parameters(query, &["force"]).into());
        self.send_as_caller(permit, outgoing).await
    }
}

fn holding(payload: Payload, namespace: &Namespace) -> Result<Payload> {
    Ok(payload.with_body("application/json", serde_json::to_vec(namespace).map_err(Error::internal)?))
}
