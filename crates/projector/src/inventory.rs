//! What a cluster's admission policies are made from, and those policies themselves, from watches. The watches run only
//! while a deny closes routes in the cluster.

use std::{collections::HashMap, time::Duration};

use futures::{
    StreamExt, TryStreamExt,
    stream::{BoxStream, SelectAll},
};
use keelward_fleet::{Failure, Reader};
use keelward_kubernetes::{
    admission::{
        ADMISSION_PREFIX, AdmissionKind, AnyObject, Installed, Sighting,
        fields::{REVISIONS, WORKLOAD_KINDS, WorkloadKind},
    },
    rbac::Kind,
};
use keelward_policy::rbac::{Id, MANAGED_BY};
use kube::{
    api::{ApiResource, GroupVersionKind},
    runtime::watcher::Event,
};
use parking_lot::{Mutex, MutexGuard};
use tokio::{
    sync::{Notify, watch},
    time::sleep,
};

const RETRY_DELAY: Duration = Duration::from_secs(2);
/// Pods come and go all the time, so changes are gathered for this long.
const GATHERING_TIME: Duration = Duration::from_millis(100);

/// One watch.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Source {
    Rbac(Kind),
    Workload(&'static WorkloadKind),
    Admission(AdmissionKind),
}

#[derive(PartialEq)]
enum Item {
    Sighting(Sighting),
    Installed(Installed),
}

/// An object's ID, and what is kept of it if anything is.
type Seen = (Id, Option<Item>);

/// A cluster's workloads, admission policies and foreign RBAC.
#[derive(Default)]
pub(crate) struct Inventory {
    contents: Mutex<Contents>,
    changed: Notify,
    is_needed: watch::Sender<bool>,
}

/// An inventory at one moment.
#[derive(Default)]
pub(crate) struct Contents {
    /// It grows with each change.
    pub version: u64,
    /// Why the watches last failed, until they have all been through their lists again.
    pub failure: Option<Failure>,
    /// A source is here once it has been listed.
    items: HashMap<Source, HashMap<Id, Item>>,
    /// The lists that are under way.
    listings: HashMap<Source, HashMap<Id, Item>>,
}

impl Inventory {
    /// Keeps it current whenever it is needed, for ever. Its failures stop nothing else.
    pub async fn follow(&self, reader: &Reader) {
        let mut is_needed = self.is_needed.subscribe();
        loop {
            self.clear();
            let _ = is_needed.wait_for(|is_needed| *is_needed).await;
            let failure = tokio::select! {
                failure = self.watch(reader) => failure,
                _ = is_needed.wait_for(|is_needed| !is_needed) => continue,
            };
            self.clear();
            self.contents.lock().failure = Some(failure);
            self.changed.notify_one();
            sleep(RETRY_DELAY).await;
        }
    }

    /// Starts or stops the watches.
    pub fn set_needed(&self, is_needed: bool) {
        self.is_needed.send_if_modified(|current| std::mem::replace(current, is_needed) != is_needed);
    }

    /// Returns soon after a change.
    pub async fn changed(&self) {
        self.changed.notified().await;
        sleep(GATHERING_TIME).await;
    }

    pub fn contents(&self) -> MutexGuard<'_, Contents> {
        self.contents.lock()
    }

    /// Forgets what was seen, because it is not being kept current.
    pub fn clear(&self) {
        let mut contents = self.contents.lock();
        contents.items.clear();
        contents.listings.clear();
        contents.version += 1;
    }

    async fn watch(&self, reader: &Reader) -> Failure {
        let mut events = SelectAll::new();
        for source in sources() {
            events.push(events_of(source, reader).map_ok(move |event| (source, event)).boxed());
        }
        while let Some(event) = events.next().await {
            match event {
                Ok((source, event)) => {
                    if self.contents.lock().apply(source, event) {
                        self.changed.notify_one();
                    }
                }
                Err(failure) => return failure,
            }
        }
        Failure::Unreachable("the watches ended".into())
    }
}

impl Contents {
    /// Whether every source has been listed.
    pub fn is_whole(&self) -> bool {
        self.items.len() == sources().count()
    }

    pub fn sightings(&self) -> Vec<(&Id, &Sighting)> {
        let items = self.items.values().flatten();
        items
            .filter_map(|(id, item)| if let Item::Sighting(sighting) = item { Some((id, sighting)) } else { None })
            .collect()
    }

    /// One of our admission objects, if the cluster has it.
    pub fn installed(&self, kind: AdmissionKind, name: &str) -> Option<&Installed> {
        match self.items.get(&Source::Admission(kind))?.get(&Id { namespace: None, name: name.into() })? {
            Item::Installed(installed) => Some(installed),
            Item::Sighting(_) => None,
        }
    }

    /// Returns whether the event was news.
    fn apply(&mut self, source: Source, event: Event<Seen>) -> bool {
        let is_news = match event {
            Event::Init => {
                self.listings.insert(source, HashMap::new());
                false
            }
            Event::InitApply((id, item)) => {
                self.listings.entry(source).or_default().extend(item.map(|item| (id, item)));
                false
            }
            Event::InitDone => {
                self.items.insert(source, self.listings.remove(&source).unwrap_or_default());
                if self.is_whole() {
                    self.failure = None;
                }
                true
            }
            Event::Apply((id, Some(item))) => {
                let items = self.items.entry(source).or_default();
                let is_news = items.get(&id) != Some(&item);
                items.insert(id, item);
                is_news
            }
            Event::Apply((id, None)) | Event::Delete((id, _)) => {
                self.items.entry(source).or_default().remove(&id).is_some()
            }
        };
        self.version += u64::from(is_news);
        is_news
    }
}

fn sources() -> impl Iterator<Item = Source> {
    let workloads = WORKLOAD_KINDS.iter().chain([&REVISIONS]).map(Source::Workload);
    Kind::ALL.map(Source::Rbac).into_iter().chain(workloads).chain(AdmissionKind::ALL.map(Source::Admission))
}

fn events_of(source: Source, reader: &Reader) -> BoxStream<'static, Result<Event<Seen>, Failure>> {
    match source {
        Source::Rbac(kind) => {
            let events = reader.watch_rbac(kind, &format!("{}!={}", MANAGED_BY.0, MANAGED_BY.1));
            read_each(events, move |object| (object.id(), Sighting::of_rbac(kind, &object).map(Item::Sighting)))
        }
        Source::Workload(kind) => {
            let names = GroupVersionKind::gvk(kind.group, "v1", kind.kind);
            let events =
                reader.watch_everywhere::<AnyObject>(&ApiResource::from_gvk_with_plural(&names, kind.resource));
            read_each(events, move |object| (object.id(), Sighting::of_workload(kind, &object).map(Item::Sighting)))
        }
        Source::Admission(kind) => read_each(reader.watch_everywhere::<AnyObject>(&kind.resource()), move |object| {
            let id = object.id();
            let is_ours = id.name.starts_with(ADMISSION_PREFIX);
            (id, is_ours.then(|| Item::Installed(Installed::read(kind, &object))))
        }),
    }
}

fn read_each<K: 'static>(
    events: BoxStream<'static, Result<Event<K>, Failure>>,
    read: impl Fn(K) -> Seen + Send + 'static,
) -> BoxStream<'static, Result<Event<Seen>, Failure>> {
    let read_event = move |event| match event {
        Event::Init => Event::Init,
        Event::InitApply(object) => Event::InitApply(read(object)),
        Event::InitDone => Event::InitDone,
        Event::Apply(object) => Event::Apply(read(object)),
        Event::Delete(object) => Event::Delete(read(object)),
    };
    events.map_ok(read_event).boxed()
}
