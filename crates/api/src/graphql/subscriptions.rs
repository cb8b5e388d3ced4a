//! Live data. Each subscription is decided when it begins and on every upstream request, and ends with its right.

use std::{sync::Arc, time::Duration};

use async_graphql::Context;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use keelward_authority::{Operation, Result};
use keelward_automation::{
    Automation,
    runs::{self, Run},
};
use keelward_control::{kubernetes::Logs, revisions};
use keelward_helm::releases;
use keelward_kubernetes::collection::Collection;
use serde_json::Value;

use super::{
    automation::{PlaybookRun, shown},
    context::Begin,
    helm::{HelmJob, HelmRelease},
    objects::{Event, Pod, Summary, Update, Workload, WorkloadKind},
};

/// Makes an error a subscription's last item. The source is dropped with it, which closes whatever it had open.
fn until_error<T: Send>(source: impl Stream<Item = Result<T>> + Send) -> impl Stream<Item = async_graphql::Result<T>> {
    stream::unfold(Some(Box::pin(source)), |source| async move {
        let mut source = source?;
        match source.next().await? {
            Ok(item) => Some((Ok(item), Some(source))),
            Err(error) => Some((Err(async_graphql::Error::from(error)), None)),
        }
    })
}

/// The events of a watch on the collection `plural`, as updates.
fn updates<T: Summary>(
    plural: &'static str,
    events: impl Stream<Item = Result<Value>> + Send,
) -> impl Stream<Item = async_graphql::Result<Update<T>>> {
    until_error(events.map(move |event| Update::<T>::read(plural, &event?)))
}

/// Someone who follows a playbook run, and what they saw last.
struct RunWatch {
    automation: Arc<Automation>,
    operation: Operation,
    last: Run,
}

impl RunWatch {
    async fn next_change(mut self) -> Result<Option<(PlaybookRun, Self)>> {
        if self.last.is_over() {
            return Ok(None);
        }
        self.last = runs::changed(&self.automation, &self.operation, &self.last, Duration::MAX).await?;
        Ok(Some((shown(&self.operation, self.last.clone()), self)))
    }
}

pub struct Subscription;

#[async_graphql::Subscription]
impl Subscription {
    /// A pod's log, line by line. With `previous`, it is that of the container's last run, and then ends.
    #[expect(clippy::too_many_arguments, reason = "each is an argument of the GraphQL field")]
    async fn pod_logs(
        &self,
        context: &Context<'_>,
        cluster: String,
        namespace: String,
        pod: String,
        container: Option<String>,
        #[graphql(default = 200)] tail_lines: u32,
        #[graphql(default)] previous: bool,
    ) -> Result<impl Stream<Item = async_graphql::Result<String>>> {
        let logs = Logs { namespace, pod, container, tail_lines, follow: !previous, previous };
        let lines = context.relay(&cluster)?.logs(logs).await?;
        Ok(until_error(lines))
    }

    /// The events that exist, and then each new one.
    async fn events(
        &self,
        context: &Context<'_>,
        cluster: String,
        namespace: Option<String>,
    ) -> Result<impl Stream<Item = async_graphql::Result<Update<Event>>>> {
        let events = context.relay(&cluster)?.watch(Collection::new("v1", "events"), namespace, None).await?;
        Ok(updates::<Event>("events", events))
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
        Ok(updates::<Workload>(kind.plural(), events))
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
        Ok(updates::<Pod>("pods", events))
    }

    /// The number of the current revision, and then of each new one: a sign that answers may have changed.
    async fn revision(&self, context: &Context<'_>) -> Result<impl Stream<Item = i64>> {
        revisions::watch(context.control()?, &context.operation()?)
    }

    /// A run at each change, until it is over.
    async fn playbook_run(
        &self,
        context: &Context<'_>,
        id: String,
    ) -> Result<impl Stream<Item = async_graphql::Result<PlaybookRun>>> {
        let automation = context.services()?.automation.clone();
        let operation = context.operation()?;
        let run = runs::read(&automation, &operation, &id).await?;
        let first = shown(&operation, run.clone());
        let later = stream::try_unfold(RunWatch { automation, operation, last: run }, RunWatch::next_change);
        Ok(until_error(stream::iter([Ok(first)]).chain(later)))
    }

    /// A release's latest revision, now and at each change. Null while it does not exist.
    async fn helm_release_status(
        &self,
        context: &Context<'_>,
        cluster: String,
        namespace: String,
        name: String,
    ) -> Result<impl Stream<Item = async_graphql::Result<Option<HelmRelease>>>> {
        let latest = releases::watch_latest(context.relay(&cluster)?, namespace, name).await?;
        Ok(until_error(latest.map_ok(|release| release.map(HelmRelease::from))))
    }

    /// A job at each step, until it is over.
    async fn helm_job(
        &self,
        context: &Context<'_>,
        id: String,
    ) -> Result<impl Stream<Item = async_graphql::Result<HelmJob>>> {
        let operation = context.operation()?;
        let steps = context.services()?.helm.watch_job(&operation, &id).await?;
        Ok(until_error(steps.map_ok(HelmJob::from)))
    }
}

#[cfg(test)]
mod tests {
    use futures::{StreamExt, stream};
    use keelward_authority::Error;

    use super::until_error;

    #[tokio::test]
    async fn nothing_is_delivered_after_an_error() {
        let source = stream::iter([Ok(1), Ok(2), Err(Error::Refused("the right has ended".into())), Ok(3)]);
        let delivered: Vec<_> = until_error(source).map(|item| item.map_err(|error| error.message)).collect().await;
        assert_eq!(delivered, [Ok(1), Ok(2), Err("the right has ended".to_owned())]);
    }
}
