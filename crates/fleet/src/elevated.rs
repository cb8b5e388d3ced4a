//! Requests that go to a cluster with more than a binding's rights, each under a permit of its own sort.

use http::{Method, Response};
use keelward_authority::{
    Error, Permit, Result,
    actions::{AdministerRequest, InCluster, ManageNamespace, NamespaceWrite, ReviewAsServiceAccount},
};
use keelward_kubernetes::request::{Attributes, without_parameters};
use keelward_policy::rbac::{ADMINISTER_GROUP, NAMESPACES_GROUP};

use crate::{
    body::Body,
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
        let (method, path, object) = match &permit.write {
            NamespaceWrite::Create(object) => (Method::POST, NAMESPACES, Some(object)),
            NamespaceWrite::Replace(object) => (Method::PUT, permit.request.path(), Some(object)),
            NamespaceWrite::Delete => (Method::DELETE, permit.request.path(), None),
        };
        let payload = match object {
            Some(object) => payload.with_body("application/json", serde_json::to_vec(object).map_err(Error::internal)?),
            None => payload,
        };
        let mut outgoing = Outgoing::new(method, path, payload, vec![NAMESPACES_GROUP.into()]);
        // Only a patch can be forced.
        outgoing.query = permit.request.query().map(|query| without_parameters(query, &["force"]).into());
        self.send_as_caller(permit, outgoing).await
    }
}
