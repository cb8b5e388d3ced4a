//! Objects in clusters. Without a namespace, a list covers every namespace in which the caller may list.

use async_graphql::{Context, Json, Object};
use keelward_authority::Result;
use keelward_kubernetes::{collection::Collection, to_yaml};
use keelward_policy::syntax::Labels;

use super::{
    context::{Begin, COSTLY},
    objects::{
        ConfigMap, Event, Namespace, Node, Page, Pod, ReplicaSet, Secret, Service, Summary, Workload, WorkloadKind,
    },
};

/// A page of one collection of the core API group.
async fn list<T: Summary>(
    context: &Context<'_>,
    cluster: &str,
    plural: &str,
    namespace: Option<String>,
    first: usize,
    after: Option<String>,
) -> Result<Page<T>> {
    let collections = [Collection::new("v1", plural)];
    let page = context.relay(cluster)?.list(&collections, namespace.as_deref(), first, after.as_deref()).await?;
    Page::read(page)
}

#[derive(Default)]
pub struct KubernetesQuery;

#[Object]
impl KubernetesQuery {
    /// Those in which the caller has any right.
    #[graphql(complexity = "COSTLY + child_complexity")]
    async fn namespaces(
        &self,
        context: &Context<'_>,
        cluster: String,
        #[graphql(default = 100)] first: usize,
        after: Option<String>,
    ) -> Result<Page<Namespace>> {
        list(context, &cluster, "namespaces", None, first, after).await
    }

    #[graphql(complexity = "COSTLY + child_complexity")]
    async fn nodes(
        &self,
        context: &Context<'_>,
        cluster: String,
        #[graphql(default = 100)] first: usize,
        after: Option<String>,
    ) -> Result<Page<Node>> {
        list(context, &cluster, "nodes", None, first, after).await
    }

    /// Deployments, StatefulSets and DaemonSets.
    #[graphql(complexity = "COSTLY + child_complexity")]
    async fn workloads(
        &self,
        context: &Context<'_>,
        cluster: String,
        namespace: Option<String>,
        #[graphql(default = 100)] first: usize,
        after: Option<String>,
    ) -> Result<Page<Workload>> {
        let collections = WorkloadKind::ALL.map(WorkloadKind::collection);
        let page = context.relay(&cluster)?.list(&collections, namespace.as_deref(), first, after.as_deref()).await?;
        Page::read(page)
    }

    /// These stand between a Deployment and its pods.
    #[graphql(complexity = "COSTLY + child_complexity")]
    async fn replica_sets(
        &self,
        context: &Context<'_>,
        cluster: String,
        namespace: Option<String>,
        #[graphql(default = 100)] first: usize,
        after: Option<String>,
    ) -> Result<Page<ReplicaSet>> {
        let collections = [Collection::new("apps/v1", "replicasets")];
        let page = context.relay(&cluster)?.list(&collections, namespace.as_deref(), first, after.as_deref()).await?;
        Page::read(page)
    }

    #[graphql(complexity = "COSTLY + child_complexity")]
    async fn pods(
        &self,
        context: &Context<'_>,
        cluster: String,
        namespace: Option<String>,
        #[graphql(default = 100)] first: usize,
        after: Option<String>,
    ) -> Result<Page<Pod>> {
        list(context, &cluster, "pods", namespace, first, after).await
    }

    #[graphql(complexity = "COSTLY + child_complexity")]
    async fn events(
        &self,
        context: &Context<'_>,
        cluster: String,
        namespace: Option<String>,
        #[graphql(default = 100)] first: usize,
        after: Option<String>,
    ) -> Result<Page<Event>> {
        list(context, &cluster, "events", namespace, first, after).await
    }

    #[graphql(complexity = "COSTLY + child_complexity")]
    async fn services(
        &self,
        context: &Context<'_>,
        cluster: String,
        namespace: Option<String>,
        #[graphql(default = 100)] first: usize,
        after: Option<String>,
    ) -> Result<Page<Service>> {
        list(context, &cluster, "services", namespace, first, after).await
    }

    #[graphql(complexity = "COSTLY + child_complexity")]
    async fn config_maps(
        &self,
        context: &Context<'_>,
        cluster: String,
        namespace: Option<String>,
        #[graphql(default = 100)] first: usize,
        after: Option<String>,
    ) -> Result<Page<ConfigMap>> {
        list(context, &cluster, "configmaps", namespace, first, after).await
    }

    /// Always masked.
    #[graphql(complexity = "COSTLY + child_complexity")]
    async fn secrets(
        &self,
        context: &Context<'_>,
        cluster: String,
        namespace: Option<String>,
        #[graphql(default = 100)] first: usize,
        after: Option<String>,
    ) -> Result<Page<Secret>> {
        list(context, &cluster, "secrets", namespace, first, after).await
    }

    /// Masked unless `reveal` is set, which takes `k8s/secrets/reveal` and is audited before it is served.
    #[graphql(complexity = "COSTLY + child_complexity")]
    async fn secret(
        &self,
        context: &Context<'_>,
        cluster: String,
        namespace: String,
        name: String,
        #[graphql(default)] reveal: bool,
    ) -> Result<Secret> {
        let secrets = Collection::new("v1", "secrets");
        let secret = context.relay(&cluster)?.get(&secrets, Some(&namespace), &name, reveal).await?;
        Secret::read(&secrets.plural, &secret)
    }

    /// Any object, as YAML. A Secret is masked.
    #[graphql(complexity = "COSTLY")]
    async fn resource_yaml(
        &self,
        context: &Context<'_>,
        cluster: String,
        api_version: String,
        kind: String,
        namespace: Option<String>,
        name: String,
    ) -> Result<String> {
        let relay = context.relay(&cluster)?;
        let collection = relay.discover(&api_version, &kind).await?;
        let mut object = relay.get(&collection, namespace.as_deref(), &name, false).await?;
        // kubectl leaves these out too.
        if let Some(metadata) = object.get_mut("metadata").and_then(|metadata| metadata.as_object_mut()) {
            metadata.shift_remove("managedFields");
        }
        Ok(to_yaml(&object))
    }
}

#[derive(Default)]
pub struct KubernetesMutation;

#[Object]
impl KubernetesMutation {
    /// A one-minute token with which a browser opens a shell through the gateway, where that is decided again.
    async fn terminal_token(
        &self,
        context: &Context<'_>,
        cluster: String,
        namespace: String,
        pod: String,
    ) -> Result<String> {
        context.relay(&cluster)?.terminal_token(&namespace, &pod).await
    }

    #[graphql(complexity = "COSTLY")]
    async fn scale_workload(
        &self,
        context: &Context<'_>,
        cluster: String,
        kind: WorkloadKind,
        namespace: String,
        name: String,
        replicas: u32,
    ) -> Result<bool> {
        context.relay(&cluster)?.scale(&kind.collection(), Some(&namespace), &name, replicas).await?;
        Ok(true)
    }

    #[graphql(complexity = "COSTLY")]
    async fn restart_workload(
        &self,
        context: &Context<'_>,
        cluster: String,
        kind: WorkloadKind,
        namespace: String,
        name: String,
    ) -> Result<bool> {
        context.relay(&cluster)?.restart(&kind.collection(), Some(&namespace), &name).await?;
        Ok(true)
    }

    /// With `uid`, it fails rather than delete another object that has taken the name.
    #[graphql(complexity = "COSTLY")]
    #[expect(clippy::too_many_arguments, reason = "each is an argument of the GraphQL field")]
    async fn delete_resource(
        &self,
        context: &Context<'_>,
        cluster: String,
        api_version: String,
        kind: String,
        namespace: Option<String>,
        name: String,
        uid: Option<String>,
    ) -> Result<bool> {
        let relay = context.relay(&cluster)?;
        let collection = relay.discover(&api_version, &kind).await?;
        relay.delete(&collection, namespace.as_deref(), &name, uid).await?;
        Ok(true)
    }

    #[graphql(complexity = "COSTLY + child_complexity")]
    async fn create_namespace(
        &self,
        context: &Context<'_>,
        cluster: String,
        name: String,
        labels: Option<Json<Labels>>,
    ) -> Result<Namespace> {
        let labels = labels.map(|labels| labels.0).unwrap_or_default();
        let created = context.relay(&cluster)?.create_namespace(&name, labels).await?;
        Namespace::read("namespaces", &created)
    }

    /// Applies every object on the server side, once all are permitted. `namespace` is for those that name none.
    #[graphql(complexity = "COSTLY")]
    async fn apply_manifest(
        &self,
        context: &Context<'_>,
        cluster: String,
        #[graphql(secret)] manifest: String,
        namespace: Option<String>,
        #[graphql(default)] dry_run: bool,
    ) -> Result<Vec<String>> {
        context.relay(&cluster)?.apply(manifest, namespace.as_deref(), dry_run).await
    }
}
