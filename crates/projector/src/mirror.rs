//! What the cluster holds of ours, from watches and from the answers to our own writes.

use std::{
    collections::{HashMap, HashSet},
    pin::pin,
    sync::Weak,
};

use futures::{StreamExt, stream::select_all};
use keelward_fleet::Failure;
use keelward_policy::rbac::{Cell, Id, MANAGED_BY, Rbac, Step};
use kube::{
    Api, Client,
    runtime::watcher::{self, Event},
};
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::{
    manifest::is_installed,
    objects::{Found, Kind},
};

#[derive(Default)]
pub(crate) struct Mirror {
    pub seen: Mutex<Seen>,
    pub changed: Notify,
}

#[derive(Default)]
pub(crate) struct Seen {
    pub rbac: Rbac,
    /// Whether all four kinds have been listed, now or before the connection was lost.
    pub is_known: bool,
    /// Whether the watches are running.
    pub is_live: bool,
    /// A watch lags our own writes, so each object's version says which word on it is the latest.
    versions: HashMap<(Kind, Id), u64>,
    /// Objects that we have deleted and that the watch has not yet reported gone.
    deleted: HashSet<(Kind, Id)>,
    /// One Role stands in many namespaces, and is kept in memory once.
    distinct_rules: Vec<Weak<std::collections::BTreeSet<Cell>>>,
}

fn removal(kind: Kind, id: Id) -> Step {
    if kind.is_role() { Step::Role(id, None) } else { Step::Binding(id, None) }
}

impl Seen {
    /// Returns whether this was news.
    fn observe(&mut self, kind: Kind, object: &Found, is_gone: bool) -> bool {
        let key = (kind, object.id());
        if is_installed(&key.1) || self.versions.get(&key).is_some_and(|known| *known >= object.version()) {
            return false;
        }
        if is_gone {
            self.versions.remove(&key);
            let was_ours = self.deleted.remove(&key);
            self.rbac.apply(removal(kind, key.1));
            return !was_ours;
        }
        self.deleted.remove(&key);
        self.versions.insert(key, object.version());
        let step = self.shared(object.to_step(kind));
        self.rbac.apply(step);
        true
    }

    fn shared(&mut self, step: Step) -> Step {
        let Step::Role(id, Some(rules)) = step else { return step };
        self.distinct_rules.retain(|rules| rules.strong_count() > 0);
        let rules =
            self.distinct_rules.iter().filter_map(Weak::upgrade).find(|known| *known == rules).unwrap_or_else(|| {
                self.distinct_rules.push(std::sync::Arc::downgrade(&rules));
                rules
            });
        Step::Role(id, Some(rules))
    }

    pub fn wrote(&mut self, kind: Kind, object: &Found) {
        self.observe(kind, object, false);
    }

    pub fn deleted(&mut self, kind: Kind, id: &Id) {
        self.deleted.extend(self.versions.contains_key(&(kind, id.clone())).then(|| (kind, id.clone())));
        self.rbac.apply(removal(kind, id.clone()));
    }

    /// Forgets what a fresh list does not hold, unless we wrote it after the list began.
    fn keep_listed(&mut self, kind: Kind, listed: &HashSet<Id>, before: &HashMap<(Kind, Id), u64>) {
        let gone = before.iter().filter(|(key, version)| {
            key.0 == kind && !listed.contains(&key.1) && self.versions.get(key) == Some(version)
        });
        for key in gone.map(|(key, _)| key).collect::<Vec<_>>() {
            self.versions.remove(key);
            self.deleted.remove(key);
            self.rbac.apply(removal(kind, key.1.clone()));
        }
    }
}

impl Mirror {
    /// Runs until a watch fails.
    pub async fn follow(&self, client: &Client) -> Failure {
        let config = watcher::Config::default().labels(&format!("{}={}", MANAGED_BY.0, MANAGED_BY.1)).timeout(25);
        let watch = |kind| {
            watcher::watcher(Api::<Found>::all_with(client.clone(), &kind), config.clone())
                .map(move |event| (kind, event))
                .boxed()
        };
        let mut events = pin!(select_all(Kind::ALL.map(watch)));
        // A cluster restored from a backup counts its versions anew.
        self.seen.lock().versions.values_mut().for_each(|version| *version = 0);
        let (mut listing, mut listed) = (HashMap::new(), HashSet::new());
        while let Some((kind, event)) = events.next().await {
            let mut seen = self.seen.lock();
            let is_news = match event.map_err(Failure::from) {
                Ok(Event::Init) => listing.insert(kind, (HashSet::new(), seen.versions.clone())).is_some(),
                Ok(Event::InitApply(object)) => {
                    listing.entry(kind).or_default().0.insert(object.id());
                    seen.observe(kind, &object, false)
                }
                Ok(Event::InitDone) => {
                    let (ids, before) = listing.remove(&kind).unwrap_or_default();
                    seen.keep_listed(kind, &ids, &before);
                    listed.insert(kind);
                    seen.is_live = listed.len() == Kind::ALL.len();
                    seen.is_known |= seen.is_live;
                    true
                }
                Ok(Event::Apply(object)) => seen.observe(kind, &object, false),
                Ok(Event::Delete(object)) => seen.observe(kind, &object, true),
                // The watcher lists again by itself.
                Err(failure) if failure.code() == Some(410) => false,
                Err(failure) => return failure,
            };
            if is_news {
                self.changed.notify_one();
            }
        }
        Failure::Unreachable("the watches ended".into())
    }
}
