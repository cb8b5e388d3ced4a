//! One cluster: its current credentials and its namespaces.

use std::{
    collections::{BTreeSet, HashMap},
    pin::pin,
    sync::Arc,
    time::{Duration, Instant},
};

use futures::StreamExt;
use futures::future::OptionFuture;
use http::Method;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Namespace;
use keelward_authority::{Authority, Cluster};
use keelward_policy::{
    rbac::Namespaces,
    syntax::{Labels, NAMESPACE_NAME_LABEL, Name},
};
use keelward_store::vault::{ClusterKey, Sealed};
use kube::{
    Api, Client,
    core::{ObjectMeta, PartialObjectMeta},
    runtime::watcher::{self, Event},
};
use serde_json::Value;
use tokio::{
    sync::watch,
    time::{sleep, timeout},
};

use crate::{Account, Credentials, Failure, call};

/// How soon a replica notices credentials that another has renewed.
const CREDENTIAL_POLL: Duration = Duration::from_secs(2);

pub struct Connection {
    pub credentials: Credentials,
    /// As the projector.
    pub client: Client,
    /// What it was opened from.
    pub sealed: Sealed,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct NamespaceView {
    pub labels: Namespaces,
    /// Nothing can be created in these.
    pub terminating: BTreeSet<String>,
    /// When each was last seen to appear, get other labels or begin to terminate. The first list does not count.
    pub changed_at: HashMap<String, Instant>,
}

impl NamespaceView {
    /// Returns whether this was news.
    fn insert(&mut self, name: &str, metadata: ObjectMeta) -> bool {
        let labels = metadata.labels.unwrap_or_default();
        let is_relabelled = self.labels.get(name) != Some(&labels);
        self.labels.insert(name.into(), labels);
        let begins_to_terminate = metadata.deletion_timestamp.is_some() && self.terminating.insert(name.into());
        is_relabelled || begins_to_terminate
    }

    fn remove(&mut self, name: &str) {
        self.labels.remove(name);
        self.terminating.remove(name);
        self.changed_at.remove(name);
    }
}

pub struct Link {
    pub name: Name,
    added_at: Timestamp,
    pub connection: watch::Sender<Option<Arc<Connection>>>,
    /// `None` while the watch is down: stale labels could let a request past a deny.
    pub namespaces: watch::Sender<Option<Arc<NamespaceView>>>,
}

impl Link {
    pub(crate) fn new(cluster: &Cluster) -> Self {
        Self {
            name: cluster.name.clone(),
            added_at: cluster.added_at,
            connection: watch::Sender::new(None),
            namespaces: watch::Sender::new(None),
        }
    }

    /// False for a later cluster of the same name.
    pub fn is_for(&self, cluster: &Cluster) -> bool {
        self.added_at == cluster.added_at
    }

    /// Waits a moment if the link is only just starting.
    pub async fn connected(&self) -> Result<Arc<Connection>, Failure> {
        let now = self.connection.borrow().clone();
        let soon = async || {
            timeout(CREDENTIAL_POLL, self.connection.subscribe().wait_for(Option::is_some)).await.ok()?.ok()?.clone()
        };
        match now {
            Some(connection) => Ok(connection),
            None => soon().await.ok_or_else(|| Failure::Unreachable("its credentials cannot be opened".into())),
        }
    }

    /// The namespaces, waiting a moment if the watch is only just starting.
    pub async fn watched(&self) -> Option<Arc<NamespaceView>> {
        timeout(CREDENTIAL_POLL, self.namespaces.subscribe().wait_for(Option::is_some)).await.ok()?.ok()?.clone()
    }

    /// A namespace's labels, or `None` if they cannot be had. One that does not exist has just its name.
    pub async fn labels(&self, namespace: &str) -> Option<Labels> {
        if let Some(labels) = self.namespaces.borrow().as_ref().and_then(|view| view.labels.get(namespace)) {
            return Some(labels.clone());
        }
        match self.fetch_namespace(namespace).await.ok()? {
            Some(mut object) => serde_json::from_value(object["metadata"]["labels"].take()).ok(),
            None => Some(Labels::from([(NAMESPACE_NAME_LABEL.into(), namespace.into())])),
        }
    }

    /// Whether a namespace exists, though the watch may not have heard of it yet.
    pub async fn has_namespace(&self, namespace: &str) -> Result<bool, Failure> {
        let is_watched = self.namespaces.borrow().as_ref().is_some_and(|view| view.labels.contains_key(namespace));
        Ok(is_watched || self.fetch_namespace(namespace).await?.is_some())
    }

    /// Whether a CustomResourceDefinition defines the resource, as opposed to Kubernetes or an aggregated server.
    pub async fn has_definition_of(&self, group: &str, resource: &str) -> Result<bool, Failure> {
        let Ok(name) = format!("{resource}.{group}").parse::<Name>() else { return Ok(false) };
        Ok(self.fetch(&format!("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{name}")).await?.is_some())
    }

    async fn fetch_namespace(&self, namespace: &str) -> Result<Option<Value>, Failure> {
        let Ok(name) = namespace.parse::<Name>() else { return Ok(None) };
        self.fetch(&format!("/api/v1/namespaces/{name}")).await
    }

    /// An object, read as the projector, or `None` if there is none.
    async fn fetch(&self, path: &str) -> Result<Option<Value>, Failure> {
        let connection = self.connected().await?;
        match timeout(CREDENTIAL_POLL, call(&connection.client, Method::GET, path, &Value::Null)).await {
            Ok(Ok(object)) => Ok(Some(object)),
            Ok(Err(failure)) if failure.code() == Some(404) => Ok(None),
            Ok(Err(failure)) => Err(failure),
            Err(_) => Err(Failure::Unreachable(format!("no answer in {} seconds", CREDENTIAL_POLL.as_secs()))),
        }
    }

    pub(crate) async fn maintain(self: Arc<Self>, authority: Arc<Authority>, key: Arc<ClusterKey>) {
        let reload = async {
            let mut changes = authority.changes();
            loop {
                if let Err(error) = self.reload(&authority, &key).await {
                    tracing::warn!(cluster = %self.name, %error, "cannot load the cluster's credentials");
                }
                let _ = timeout(CREDENTIAL_POLL, changes.changed()).await;
            }
        };
        let watch = async {
            let mut connections = self.connection.subscribe();
            loop {
                let connection = connections.borrow_and_update().clone();
                tokio::select! {
                    _ = connections.changed() => {}
                    Some(()) = OptionFuture::from(connection.as_ref().map(|to| self.watch_namespaces(&to.client))) => {}
                }
            }
        };
        tokio::join!(reload, watch);
    }

    async fn reload(
        &self,
        authority: &Authority,
        key: &ClusterKey,
    ) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
        let row = Credentials::row(&self.name);
        if let Some(sealed) = authority.store().sealed(&row).await?
            && self.connection.borrow().as_ref().is_none_or(|connection| connection.sealed != sealed)
        {
            let credentials: Credentials = key.open(&row, &sealed)?;
            let client = credentials.client(Account::Projector)?;
            self.connection.send_replace(Some(Arc::new(Connection { credentials, client, sealed })));
        }
        Ok(())
    }

    /// Returns, after a pause, when the watch fails.
    async fn watch_namespaces(&self, client: &Client) {
        let api = Api::<PartialObjectMeta<Namespace>>::all(client.clone());
        let mut batches = pin!(watcher::watcher(api, watcher::Config::default().timeout(25)).ready_chunks(256));
        let (mut view, mut is_whole) = (NamespaceView::default(), false);
        while let Some(events) = batches.next().await {
            for event in events {
                match event.map_err(Failure::from) {
                    Ok(Event::Init) => (view, is_whole) = (NamespaceView::default(), false),
                    Ok(Event::InitDone) => is_whole = true,
                    Ok(Event::InitApply(object) | Event::Apply(object)) => {
                        let name = object.metadata.name.clone().unwrap_or_default();
                        if view.insert(&name, object.metadata) && is_whole {
                            view.changed_at.insert(name, Instant::now());
                        }
                    }
                    Ok(Event::Delete(object)) => view.remove(&object.metadata.name.unwrap_or_default()),
                    // The watcher lists again by itself.
                    Err(failure) if failure.code() == Some(410) => {}
                    Err(failure) => {
                        tracing::debug!(cluster = %self.name, %failure, "the namespace watch failed");
                        self.namespaces.send_if_modified(|view| view.take().is_some());
                        return sleep(Duration::from_secs(1)).await;
                    }
                }
            }
            if is_whole && self.namespaces.borrow().as_deref() != Some(&view) {
                self.namespaces.send_replace(Some(Arc::new(view.clone())));
            }
        }
    }
}
