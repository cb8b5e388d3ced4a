//! Reading and writing a cluster's objects in Keelward's own name, or in an operator's.

use std::{fmt::Debug, ops::Deref, sync::Arc, time::Duration};

use futures::{
    StreamExt, TryStreamExt,
    future::{ready, try_join_all},
    stream::BoxStream,
};
use http::{Method, Request, Uri, header::CONTENT_TYPE};
use k8s_openapi::api::authorization::v1::{SubjectAccessReview, SubjectAccessReviewSpec, SubjectAccessReviewStatus};
use keelward_authority::{Permit, Tenure, actions::ProjectorWrite};
use keelward_kubernetes::{
    admission::{probe_object, refusal_in},
    installation::SYSTEM_NAMESPACE,
    rbac::{Found, Kind},
    request::{self, Target},
};
use keelward_policy::Invalid;
use kube::{
    Api, Resource,
    api::ListParams,
    core::DynamicResourceScope,
    runtime::watcher::{self, Event},
};
use serde::{
    Serialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::Value;

use crate::failure::Failure;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);
/// The cluster ends each watch after this many seconds, and the watcher opens the next.
pub(crate) const WATCH_SECONDS: u32 = 25;
/// The same, for a watch whose reader has another way to notice that the cluster is gone.
pub(crate) const LONG_WATCH_SECONDS: u32 = 290;
/// A deletion has a body too, because it is by its body that a write is held back.
const NO_DELETE_OPTIONS: &str = r#"{"apiVersion":"v1","kind":"DeleteOptions"}"#;
const PAGE_SIZE: u32 = 2000;

/// A client that changes nothing.
#[derive(Clone)]
pub struct Reader {
    client: kube::Client,
}

impl Reader {
    pub(crate) fn new(client: kube::Client) -> Self {
        Self { client }
    }

    /// The object or list at a path.
    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, Failure> {
        self.call(Method::GET, path, Vec::new(), None).await
    }

    /// The object at a path, or `None` if there is none.
    pub async fn find<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>, Failure> {
        unless_missing(self.get(path).await)
    }

    /// Whether one of our admission policies refuses a probe, and so is in force. It is a dry run.
    pub async fn refuses_probe(&self, probe: &str) -> Result<bool, Failure> {
        let path = format!("/api/v1/namespaces/{SYSTEM_NAMESPACE}/configmaps?dryRun=All");
        match self.call::<IgnoredAny>(Method::POST, &path, encode(&probe_object(probe))?, None).await {
            Ok(_) => Ok(false),
            Err(Failure::Answered { message, .. }) if refusal_in(&message).is_some() => Ok(true),
            Err(failure) => Err(failure),
        }
    }

    /// Every Role, ClusterRole and binding.
    pub async fn list_rbac(&self) -> Result<Vec<(Kind, Found)>, Failure> {
        let lists = try_join_all(Kind::ALL.map(|kind| self.list_kind(kind))).await?;
        Ok(lists.into_iter().flatten().collect())
    }

    /// Watches the RBAC objects of a kind that match a label selector, as [`Reader::watch_everywhere`] would. It takes
    /// minutes to notice a cluster that has fallen silent.
    pub fn watch_rbac(&self, kind: Kind, selector: &str) -> BoxStream<'static, Result<Event<Found>, Failure>> {
        let config = watcher::Config::default().timeout(LONG_WATCH_SECONDS).labels(selector);
        watch(Api::all_with(self.client.clone(), &kind), config)
    }

    /// Lists the objects of a kind, and then watches them. The stream must be dropped at its first failure.
    pub fn watch_everywhere<K>(&self, kind: &K::DynamicType) -> BoxStream<'static, Result<Event<K>, Failure>>
    where
        K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
    {
        watch(Api::all_with(self.client.clone(), kind), watcher::Config::default().timeout(WATCH_SECONDS))
    }

    /// The same, for all the objects of a kind in one namespace.
    pub fn watch_in<K>(&self, namespace: &str, kind: &K::DynamicType) -> BoxStream<'static, Result<Event<K>, Failure>>
    where
        K: Resource<Scope = DynamicResourceScope> + Clone + DeserializeOwned + Debug + Send + 'static,
    {
        watch(
            Api::namespaced_with(self.client.clone(), namespace, kind),
            watcher::Config::default().timeout(WATCH_SECONDS),
        )
    }

    async fn list_kind(&self, kind: Kind) -> Result<Vec<(Kind, Found)>, Failure> {
        let api = Api::<Found>::all_with(self.client.clone(), &kind);
        let mut page = ListParams::default().limit(PAGE_SIZE);
        let mut found = Vec::new();
        loop {
            let list = api.list(&page).await?;
            found.extend(list.items.into_iter().map(|object| (kind, object)));
            match list.metadata.continue_ {
                Some(token) if !token.is_empty() => page = page.continue_token(&token),
                _ => return Ok(found),
            }
        }
    }

    async fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: Vec<u8>,
        tenure: Option<&Arc<Tenure>>,
    ) -> Result<T, Failure> {
        let content_type = if method == Method::PATCH { "application/apply-patch+yaml" } else { "application/json" };
        let request = Request::builder().method(method).uri(path).header(CONTENT_TYPE, content_type).body(body);
        let mut request = request.map_err(|error| Invalid::new(error.to_string()))?;
        if let Some(tenure) = tenure {
            request.extensions_mut().insert(tenure.clone());
        }
        let answer = tokio::time::timeout(REQUEST_TIMEOUT, self.client.request_text(request)).await;
        let text = answer.map_err(|_| Failure::no_answer_in(REQUEST_TIMEOUT))??;
        // Serde's message would quote the answer, which may hold a token.
        serde_json::from_str(&text).map_err(|_| Failure::Unreachable(format!("its answer for {path} cannot be read")))
    }
}

/// A client that sees a cluster's RBAC, and nothing else in it.
pub struct RbacInspector(pub(crate) Reader);

impl RbacInspector {
    /// Every Role, ClusterRole and binding.
    pub async fn list_rbac(&self) -> Result<Vec<(Kind, Found)>, Failure> {
        self.0.list_rbac().await
    }

    /// Asks the cluster's authorizer whether it would allow a request.
    pub async fn review_access(&self, spec: SubjectAccessReviewSpec) -> Result<SubjectAccessReviewStatus, Failure> {
        let question = encode(&SubjectAccessReview { spec, ..Default::default() })?;
        let path = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
        let answer: SubjectAccessReview = self.0.call(Method::POST, path, question, None).await?;
        answer.status.ok_or_else(|| Invalid::new("the cluster's review has no status").into())
    }
}

/// A client that also writes. It reads as a [`Reader`] does.
pub struct Writer<'a> {
    reader: Reader,
    /// `None` for an operator's own credentials, which only the cluster's RBAC limits.
    permit: Option<&'a Permit<ProjectorWrite>>,
    tenure: Option<&'a Arc<Tenure>>,
}

impl<'a> Writer<'a> {
    pub(crate) fn for_task(client: kube::Client, permit: &'a Permit<ProjectorWrite>) -> Self {
        Self { reader: Reader::new(client), permit: Some(permit), tenure: None }
    }

    pub(crate) fn for_operator(client: kube::Client) -> Self {
        Self { reader: Reader::new(client), permit: None, tenure: None }
    }

    /// The same writer, none of whose writes can land after the tenure has ended.
    pub fn under(self, tenure: &'a Arc<Tenure>) -> Self {
        Self { tenure: Some(tenure), ..self }
    }

    /// Posts an object to a collection or a subresource.
    pub async fn create<T: DeserializeOwned>(&self, path: &str, object: &impl Serialize) -> Result<T, Failure> {
        self.write(Method::POST, path, encode(object)?).await
    }

    /// Puts an object in place of the one at a path.
    pub async fn replace<T: DeserializeOwned>(&self, path: &str, object: &impl Serialize) -> Result<T, Failure> {
        self.write(Method::PUT, path, encode(object)?).await
    }

    /// Applies an object on the server side, and takes its fields over from any other manager.
    pub async fn apply(&self, path: &str, object: &impl Serialize) -> Result<(), Failure> {
        let url = format!("{path}?fieldManager=keelward&force=true");
        self.write::<IgnoredAny>(Method::PATCH, &url, encode(object)?).await?;
        Ok(())
    }

    /// Deletes an object. It returns what the cluster answered, which is a `Status` or the object itself, or `None` if
    /// there was no such object.
    pub async fn delete(&self, path: &str) -> Result<Option<Value>, Failure> {
        unless_missing(self.write(Method::DELETE, path, NO_DELETE_OPTIONS.into()).await)
    }

    /// Deletes a role or a binding, and drops its finalizers. One would keep its rights in force for as long as it liked.
    pub async fn delete_at_once(&self, path: &str) -> Result<(), Failure> {
        if let Some(mut kept) = self.delete(path).await?
            && kept["metadata"]["finalizers"].is_array()
        {
            kept["metadata"]["finalizers"] = Value::Null;
            unless_missing(self.replace::<IgnoredAny>(path, &kept).await)?;
        }
        Ok(())
    }

    async fn write<T: DeserializeOwned>(&self, method: Method, url: &str, body: Vec<u8>) -> Result<T, Failure> {
        if let Some(permit) = self.permit
            && !covers(permit, &method, url)
        {
            return Err(Invalid::new(format!("{method} {url} is no part of the task {:?}", permit.task)).into());
        }
        self.reader.call(method, url, body, self.tenure).await
    }
}

impl Deref for Writer<'_> {
    type Target = Reader;

    fn deref(&self) -> &Reader {
        &self.reader
    }
}

fn covers(permit: &ProjectorWrite, method: &Method, url: &str) -> bool {
    let Ok(url) = url.parse::<Uri>() else { return false };
    if url.path().to_ascii_uppercase().contains("%2F") {
        return false;
    }
    // The gateway refuses a name with a backslash, say, but an RBAC object can have one and must still be revoked. No
    // task depends on what an escape stands for.
    match request::parse(method, &url.path().replace('%', "_"), url.query()) {
        Ok(Target::Resource(write)) => permit.covers(&write),
        _ => false,
    }
}

fn encode(object: &impl Serialize) -> Result<Vec<u8>, Failure> {
    serde_json::to_vec(object).map_err(|error| Invalid::new(error.to_string()).into())
}

fn unless_missing<T>(answer: Result<T, Failure>) -> Result<Option<T>, Failure> {
    match answer {
        Ok(object) => Ok(Some(object)),
        Err(failure) if failure.code() == Some(404) => Ok(None),
        Err(failure) => Err(failure),
    }
}

fn watch<K>(api: Api<K>, config: watcher::Config) -> BoxStream<'static, Result<Event<K>, Failure>>
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    // After a 410 the watcher lists again by itself.
    let is_expiry = |event: &Result<Event<K>, Failure>| matches!(event, Err(failure) if failure.code() == Some(410));
    watcher::watcher(api, config).map_err(Failure::from).filter(move |event| ready(!is_expiry(event))).boxed()
}
