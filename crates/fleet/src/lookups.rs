//! What a decision needs to know of a cluster. These are read as the projector, and no object is handed out.

use std::time::Duration;

use keelward_authority::{Cluster, Result, Snapshot, routing::Routed};
use keelward_kubernetes::request::Attributes;
use keelward_policy::syntax::{Labels, NAMESPACE_NAME_LABEL, Name};
use serde::de::{DeserializeOwned, IgnoredAny};
use tokio::time::timeout;

use crate::{failure::Failure, link::Link, namespaces::NamespaceMetadata};

/// A request is waiting for the answer.
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(2);

impl Link {
    /// Finds a request's action, and gives it the labels of its namespace if the decision may depend on them.
    pub async fn route<'a>(
        &self,
        state: &'a Snapshot,
        cluster: &'a Cluster,
        attributes: &'a Attributes,
    ) -> Result<Routed<'a>> {
        let mut routed = Routed::new(state, &cluster.name, attributes)?;
        if let Some(namespace) = routed.labels_needed() {
            routed.set_labels(self.labels(namespace).await);
        }
        Ok(routed)
    }

    /// A namespace's labels, or `None` if they cannot be had. One that does not exist has just its name.
    pub async fn labels(&self, namespace: &str) -> Option<Labels> {
        if let Some(view) = self.namespaces()
            && let Some(labels) = view.labels.get(namespace)
        {
            return Some(labels.clone());
        }
        // Boxed, so that the usual request does not carry the memory of this rare one.
        match Box::pin(self.fetch_namespace(namespace)).await.ok()? {
            Some(object) => object.metadata.labels,
            None => Some(Labels::from([(NAMESPACE_NAME_LABEL.into(), namespace.into())])),
        }
    }

    /// Whether a namespace exists, though the watch may not have heard of it yet.
    pub async fn has_namespace(&self, namespace: &str) -> Result<bool, Failure> {
        let is_watched = self.namespaces().is_some_and(|view| view.labels.contains_key(namespace));
        Ok(is_watched || self.fetch_namespace(namespace).await?.is_some())
    }

    /// Whether the watch has seen the namespace begin to terminate.
    pub fn is_terminating(&self, namespace: Option<&str>) -> bool {
        let Some(namespace) = namespace else { return false };
        self.namespaces().is_some_and(|view| view.terminating.contains(namespace))
    }

    /// Whether a CustomResourceDefinition defines the resource, as opposed to Kubernetes or an aggregated server.
    pub async fn has_definition_of(&self, group: &str, resource: &str) -> Result<bool, Failure> {
        let Ok(name) = format!("{resource}.{group}").parse::<Name>() else { return Ok(false) };
        let path = format!("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{name}");
        Ok(self.fetch::<IgnoredAny>(&path).await?.is_some())
    }

    async fn fetch_namespace(&self, namespace: &str) -> Result<Option<NamespaceMetadata>, Failure> {
        let Ok(name) = namespace.parse::<Name>() else { return Ok(None) };
        self.fetch(&format!("/api/v1/namespaces/{name}")).await
    }

    async fn fetch<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>, Failure> {
        let reader = self.connected().await?.own_reader();
        timeout(LOOKUP_TIMEOUT, reader.find(path)).await.unwrap_or_else(|_| Err(Failure::no_answer_in(LOOKUP_TIMEOUT)))
    }
}
