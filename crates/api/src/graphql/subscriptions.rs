//! Live data. Each subscription is decided when it begins and on every upstream request, and ends with its right.

use std::time::Duration;

use async_graphql::Context;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use keelward_authority::{Ask, Error, Result};

use super::{
    Begin,
    automation::{PlaybookRun, shown},
    helm::HelmRelease,
    objects::{Event, Pod, Update, Workload, WorkloadKind},
    view,
};
use crate::{
    automation::runs,
    helm::jobs::Job,
    relay::{Collection, Relay},
    service::watch::Logs,
};

const RELEASE_POLL: Duration = Duration::from_secs(2);

/// An error is a subscription's last item.
fn ending<T: Send>(stream: impl Stream<Item = Result<T>> + Send) -> impl Stream<Item = async_graphql::Result<T>> {
    stream::unfold(Some(Box::pin(stream)), async |stream| {
        let mut stream = stream?;
        let item = stream.next().await?;
        let rest = item.is_ok().then_some(stream);
        Some((item.map_err(Into::into), rest))
    })
}

async fn latest_revision(relay: &Relay, namespace: &str, name: &str) -> Result<Option<HelmRelease>> {
    view(relay.renewed()?.read_releases(Some(namespace), Some(name), false).await?.first())
}

pub struct Subscription;

#[async_graphql::Subscription]
impl Subscription {
    /// A pod's log, line by line.
    async fn pod_logs(
        &self,
        context: &Context<'_>,
        cluster: String,
        namespace: String,
        pod: String,
        container: Option<String>,
        #[graphql(default = 200)] tail_lines: u32,
    ) -> Result<impl Stream<Item = async_graphql::Result<String>>> {
        context.relay(&cluster)?.logs(Logs { namespace, pod, container, tail_lines, follow: true }).await.map(ending)
    }

    /// The events that exist, and then each new one.
    async fn events(
        &self,
        context: &Context<'_>,
        cluster: String,
        namespace: Option<String>,
    ) -> Result<impl Stream<Item = async_graphql::Result<Update<Event>>>> {
        let events = context.relay(&cluster)?.watch(Collection::new("v1", "events"), namespace, None).await?;
        Ok(ending(events.map_ok(|event| Update::of("events", &event))))
    }

    /// The workloads of a kind, or just the named one: as they are, and then at each change.
    async fn workload_status(
        &self,
        context: &Context<'_>,
        cluster: String,
        kind: WorkloadKind,
        namespace: Option<String>,
        name: Option<String>,
    ) -> Result<impl Stream<Item = async_graphql::Result<Update<Workload>>>> {
        let events = context.relay(&cluster)?.watch(kind.collection(), namespace, name).await?;
        Ok(ending(events.map_ok(move |event| Update::of(kind.plural(), &event))))
    }

    /// The pods of a namespace, or just the named one: as they are, and then at each change.
    async fn pod_status(
        &self,
        context: &Context<'_>,
        cluster: String,
        namespace: Option<String>,
        name: Option<String>,
    ) -> Result<impl Stream<Item = async_graphql::Result<Update<Pod>>>> {
        let events = context.relay(&cluster)?.watch(Collection::new("v1", "pods"), namespace, name).await?;
        Ok(ending(events.map_ok(|event| Update::of("pods", &event))))
    }

    /// The number of the current revision, and then of each new one: a sign that answers may have changed.
    async fn revision(&self, context: &Context<'_>) -> Result<impl Stream<Item = i64>> {
        let (operation, state) = context.begin()?;
        let (_permit, changes) =
            (operation.read(&state, Ask::own("me/read", "revision"))?, operation.authority().changes());
        let first = operation.authority().last_known().revision;
        Ok(stream::iter([first]).chain(stream::unfold((operation, changes), async |(operation, mut changes)| {
            changes.changed().await.ok()?;
            Some((operation.authority().last_known().revision, (operation, changes)))
        })))
    }

    /// A run at each change, until it is over.
    async fn playbook_run(
        &self,
        context: &Context<'_>,
        id: String,
    ) -> Result<impl Stream<Item = async_graphql::Result<PlaybookRun>>> {
        let (api, operation) = (context.api()?.clone(), context.operation()?);
        let (first, reader) = (runs::read(&api, &operation, &id).await?, operation.clone());
        let later =
            stream::try_unfold((api, operation, first.clone()), async |(api, operation, last)| match last.is_over() {
                true => Ok(None),
                false => runs::changed(&api, &operation, &last, Duration::MAX)
                    .await
                    .map(|run| Some((run.clone(), (api, operation, run)))),
            });
        Ok(ending(stream::iter([Ok(first)]).chain(later).map_ok(move |run| shown(&reader, run))))
    }

    /// A release's latest revision, now and at each change. Null while it does not exist.
    async fn helm_release_status(
        &self,
        context: &Context<'_>,
        cluster: String,
        namespace: String,
        name: String,
    ) -> Result<impl Stream<Item = async_graphql::Result<Option<HelmRelease>>>> {
        let relay = context.relay(&cluster)?;
        let (changes, first) = (relay.api.authority.changes(), latest_revision(&relay, &namespace, &name).await?);
        let later = stream::try_unfold(
            (relay, changes, namespace, name, first.clone()),
            async |(relay, mut changes, namespace, name, last)| {
                loop {
                    let until_expiry = relay
                        .renewed()?
                        .state
                        .policy
                        .next_expiry(jiff::Timestamp::now())
                        .map(|at| at.duration_since(jiff::Timestamp::now()).unsigned_abs());
                    let _ =
                        tokio::time::timeout(until_expiry.unwrap_or(RELEASE_POLL).min(RELEASE_POLL), changes.changed())
                            .await;
                    let now = latest_revision(&relay, &namespace, &name).await?;
                    if now != last {
                        return Ok::<_, Error>(Some((now.clone(), (relay, changes, namespace, name, now))));
                    }
                }
            },
        );
        Ok(ending(stream::iter([Ok(first)]).chain(later)))
    }

    /// A job at each step, until it is over.
    async fn helm_job(
        &self,
        context: &Context<'_>,
        id: String,
    ) -> Result<impl Stream<Item = async_graphql::Result<Job>>> {
        let operation = context.operation()?;
        let first = Job::read(&operation, &id).await?;
        let later = stream::try_unfold((operation, first.clone()), async |(operation, last)| match last.is_over() {
            true => Ok(None),
            false => last.next(&operation).await.map(|job| Some((job.clone(), (operation, job)))),
        });
        Ok(ending(stream::iter([Ok(first)]).chain(later)))
    }
}
