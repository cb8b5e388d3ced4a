//! The job that watches the policy cluster.

use std::{collections::BTreeSet, convert::Infallible, sync::Arc, time::Duration};

use futures::{
    StreamExt,
    stream::{self, BoxStream, SelectAll},
};
use keelward_authority::{Error, FOLLOWED_SET, Operation, Result, SystemActor, Topic};
use keelward_fleet::{Connection, Failure, Fleet, Reader};
use keelward_kubernetes::installation::Account;
use keelward_policy::{
    object::{API_GROUP, Kind},
    syntax::Name,
};
use keelward_store::Lease;
use kube::{
    core::{ApiResource, DynamicObject, GroupVersionKind},
    runtime::watcher::Event,
};
use tokio::{task::block_in_place, time::sleep};
use tracing::Instrument;

use super::{
    commit::commit_plan,
    listing::{Listing, Watch},
    plan::Plan,
    status,
};
use crate::control::Control;

/// Objects that are applied together arrive within this time of each other, and become one revision.
const SETTLE_TIME: Duration = Duration::from_millis(300);
const RETRY_DELAY: Duration = Duration::from_secs(1);
/// How long a watch that has failed, and is kept, waits before it lists again.
const RELIST_DELAY: Duration = Duration::from_secs(10);

/// The kinds that came after the first release.
const LATER_KINDS: [Kind; 2] = [Kind::RecordingPolicy, Kind::Template];
const HOW_TO_ADD_KINDS: &str = "apply the output of `keelward crds`, and run `keelward cluster apply`";

/// The events of one watch, each with what the watch covers.
type Events = BoxStream<'static, (Watch, Result<Event<DynamicObject>, Failure>)>;

/// Follows the policy objects in some namespaces of a cluster, whenever this replica holds the lease. It never returns.
pub async fn follow_policy(
    control: Arc<Control>,
    actor: SystemActor,
    fleet: Arc<Fleet>,
    cluster: Name,
    namespaces: Vec<Name>,
) {
    let follower = Follower { control, actor, fleet, cluster, namespaces };
    follower.control.ledger().lead(Lease::policy_follower(), || follower.keep_following()).await;
}

struct Follower {
    control: Arc<Control>,
    actor: SystemActor,
    fleet: Arc<Fleet>,
    cluster: Name,
    namespaces: Vec<Name>,
}

impl Follower {
    /// Starts again after each failure. One that repeats is logged once.
    async fn keep_following(&self) {
        let cluster = &self.cluster;
        let mut last_failure = String::new();
        loop {
            let Err(error) = self.follow_until_failure().await;
            let failure = error.to_string();
            if failure != last_failure {
                tracing::warn!(
                    %cluster,
                    %error,
                    "cannot follow the policy cluster; the last good policy stays in force"
                );
                last_failure = failure;
            }
            sleep(RETRY_DELAY).await;
        }
    }

    async fn follow_until_failure(&self) -> Result<Infallible> {
        let Some(link) = self.fleet.link(&self.cluster) else {
            return Err(Error::NotFound("it is not registered".into()));
        };
        let connection = link.connected().await?;
        let reader = connection.reader(&self.actor, Account::Projector);

        let mut listing = Listing::new(&self.namespaces);
        let mut events = SelectAll::new();
        for watch in listing.watches() {
            events.push(start_watch(&reader, watch));
        }
        // Conditions also depend on objects that come from elsewhere, so any change of policy counts.
        let mut policy_changes = self.control.authority().changes(Topic::Policy);

        let mut has_news = false;
        let mut warned_of = BTreeSet::new();
        loop {
            tokio::select! {
                Some((watch, event)) = events.next() => {
                    match event {
                        Err(failure) if self.is_unknown_to_cluster(watch.kind, &failure) => {
                            if warned_of.insert(watch.kind) {
                                let kind = watch.kind;
                                tracing::warn!(cluster = %self.cluster, "no {kind} is followed from the policy cluster; {HOW_TO_ADD_KINDS}");
                            }
                            listing.update(watch, Event::InitDone);
                        }
                        event => listing.update(watch, event.map_err(watch_error)?),
                    }
                    has_news = true;
                }
                _ = policy_changes.changed() => has_news = true,
                () = sleep(SETTLE_TIME), if has_news && listing.is_complete() => {
                    let operation = self.actor.operation("follow");
                    self.reconcile(&operation, &connection, &listing).instrument(operation.span()).await?;
                    has_news = false;
                }
            }
        }
    }

    /// A cluster that was set up before a kind existed has no definition of it, and no right to list it.
    /// That counts as having none, unless it would remove one.
    fn is_unknown_to_cluster(&self, kind: Kind, failure: &Failure) -> bool {
        let state = self.control.authority().last_known();
        let follows_one = state.records.sets.iter().any(|(key, set)| key.kind == kind && set.as_str() == FOLLOWED_SET);
        LATER_KINDS.contains(&kind) && matches!(failure.code(), Some(403 | 404)) && !follows_one
    }

    /// Brings the ledger into line with the cluster, and the cluster's conditions into line with the ledger.
    async fn reconcile(&self, operation: &Operation, connection: &Connection, listing: &Listing) -> Result<()> {
        let found = listing.objects();
        let state = operation.state()?;
        let plan = block_in_place(|| Plan::new(&state, &found));
        let rejections = commit_plan(&self.control, operation, plan).await?;
        status::report(operation, &self.cluster, connection, &found, &rejections).await
    }
}

fn start_watch(reader: &Reader, watch: Watch) -> Events {
    let kind = GroupVersionKind::gvk(API_GROUP, "v1", watch.kind.into());
    let resource = ApiResource::from_gvk_with_plural(&kind, watch.kind.plural());
    let events = reader.watch_in::<DynamicObject>(&watch.namespace, &resource);
    let paced = stream::unfold((events, false), async |(mut events, has_failed)| {
        if has_failed {
            sleep(RELIST_DELAY).await;
        }
        let event = events.next().await?;
        let has_failed = event.is_err();
        Some((event, (events, has_failed)))
    });
    paced.map(move |event| (watch.clone(), event)).boxed()
}

fn watch_error(failure: Failure) -> Error {
    if failure.code() == Some(404) {
        return Error::NotFound("it lacks the CRDs; apply the output of `keelward crds`".into());
    }
    failure.into()
}
