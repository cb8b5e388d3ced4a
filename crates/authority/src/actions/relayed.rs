//! What the API sends to the gateway on a caller's behalf. The gateway decides each request again.

use http::Method;
use keelward_kubernetes::collection::Collection;
use keelward_policy::syntax::Name;

use super::{
    administering::AdministerRequest,
    clusters::VerifyCluster,
    helm::{ChangeRelease, ReadReleases},
    requests::{ResourceRequest, Serving},
};
use crate::{Cluster, Error, Operation, Permit, Result, Snapshot, judge::Judge};

/// To send one request to the gateway as the caller. Most such permits follow from another.
pub struct Relayed {
    /// The cluster that it is for.
    pub cluster: Name,
    /// The HTTP method.
    pub method: Method,
    /// The path within the cluster, with the query.
    pub url: String,
    /// Whether the gateway is asked to mask Secrets.
    pub is_masked: bool,
}

impl Relayed {
    fn get(cluster: &Name, url: String) -> Self {
        Self { cluster: cluster.clone(), method: Method::GET, url, is_masked: false }
    }

    /// To list the resources of an API version. It is for whoever has any right in the cluster.
    pub fn discovery(
        operation: &Operation,
        state: &Snapshot,
        cluster: &Cluster,
        api_version: &str,
    ) -> Result<Permit<Self>> {
        let request = Self::get(&cluster.name, Collection::root(api_version)?);
        let judge = Judge::new(operation, state);
        judge.permit_and_queue_record(judge.for_member_of_cluster_at_api(cluster, "api/discovery")?, request)
    }

    /// To list namespaces, of which the gateway shows each caller their own. It is for whoever has any right in the
    /// cluster. `query` says which page.
    pub fn own_namespaces(
        operation: &Operation,
        state: &Snapshot,
        cluster: &Cluster,
        query: &str,
    ) -> Result<Permit<Self>> {
        let request = Self::get(&cluster.name, format!("/api/v1/namespaces?{query}"));
        let judge = Judge::new(operation, state);
        judge.permit_and_queue_record(judge.for_member_of_cluster_at_api(cluster, "api/ownNamespaces")?, request)
    }
}

impl Permit<ResourceRequest> {
    /// The same request, by way of the gateway.
    pub fn relayed(&self) -> Permit<Relayed> {
        let url = match self.request.query() {
            Some(query) => format!("{}?{query}", self.request.path()),
            None => self.request.path().into(),
        };
        let method = self.request.method().clone();
        self.derive(Relayed { cluster: self.cluster.clone(), method, url, is_masked: self.serving == Serving::Masked })
    }
}

impl Permit<AdministerRequest> {
    /// The request that has the gateway raise the ceiling, if that is what the permit is for.
    pub fn raising_ceiling(&self) -> Result<Permit<Relayed>> {
        if self.applied.is_none() {
            return Err(Error::internal("the permit is not for the ceiling"));
        }
        Ok(self.derive(Relayed { method: Method::POST, ..Relayed::get(&self.cluster, "/keelward/v1/ceiling".into()) }))
    }
}

impl Permit<VerifyCluster> {
    /// The request that has the gateway run the check.
    pub fn relayed(&self) -> Permit<Relayed> {
        self.derive(Relayed::get(&self.cluster.name, "/keelward/v1/verify".into()))
    }
}

impl Permit<ReadReleases> {
    /// The request that has the gateway read the releases.
    pub fn relayed(&self) -> Permit<Relayed> {
        let mut query = form_urlencoded::Serializer::new(String::new());
        if let Some(namespace) = &self.namespace {
            query.append_pair("namespace", namespace);
        }
        if let Some(name) = &self.name {
            query.append_pair("name", name);
        }
        if self.with_values {
            query.append_pair("values", "true");
        }
        self.derive(Relayed::get(&self.cluster, format!("/keelward/v1/releases?{}", query.finish())))
    }
}

impl Permit<ChangeRelease> {
    /// The request that has the gateway decide the change again, by the namespace's labels of that moment.
    pub fn confirmation(&self) -> Permit<Relayed> {
        let query = form_urlencoded::Serializer::new(String::new())
            .append_pair("verb", self.change.into())
            .append_pair("namespace", &self.namespace)
            .append_pair("name", &self.release)
            .finish();
        self.derive(Relayed::get(&self.cluster, format!("/keelward/v1/helm?{query}")))
    }

    /// The request for the Secrets that hold the release, which Helm is about to read too.
    pub fn release_secrets(&self) -> Permit<Relayed> {
        let selector = format!("owner=helm,name={}", self.release);
        let query = form_urlencoded::Serializer::new(String::new()).append_pair("labelSelector", &selector).finish();
        self.derive(Relayed::get(&self.cluster, format!("/api/v1/namespaces/{}/secrets?{query}", self.namespace)))
    }
}
