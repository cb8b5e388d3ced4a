//! Which agents of a cluster can be reached, and which of them a request goes to.

use std::{
    collections::BTreeSet,
    sync::{Arc, Weak},
    time::Duration,
};

use itertools::Itertools;
use jiff::Timestamp;
use keelward_authority::Cluster;
use keelward_policy::syntax::Name;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::{
    sync::watch,
    time::{Instant, timeout_at},
};
use weak_table::WeakValueHashMap;

use super::{
    attendance::{Attendance, NoAgent},
    route::Route,
};

/// For this long after the last agent has gone, a request waits for one. An agent that has only lost its replica is
/// back well within it.
const RECONNECT_GRACE: Duration = Duration::from_secs(3);

/// Tells a cluster from an earlier or later one of the same name.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ClusterId {
    pub name: Name,
    added_at: Timestamp,
}

impl ClusterId {
    pub fn of(cluster: &Cluster) -> Self {
        Self { name: cluster.name.clone(), added_at: cluster.added_at }
    }
}

/// The roster of each cluster. An agent may be heard of before its cluster is, so either makes one.
#[derive(Default)]
pub(crate) struct Rosters(Mutex<WeakValueHashMap<ClusterId, Weak<Roster>>>);

impl Rosters {
    pub fn of(&self, cluster: ClusterId) -> Arc<Roster> {
        self.0.lock().entry(cluster).or_insert_with(Arc::default)
    }
}

/// The routes to one cluster's agents.
#[derive(Default)]
pub(crate) struct Roster {
    routes: Mutex<Routes>,
    attendance: watch::Sender<Attendance>,
}

#[derive(Default)]
struct Routes {
    all: Vec<Arc<Route>>,
    /// Counts requests, so that agents take them in turn.
    turn: usize,
    emptied_at: Option<Instant>,
}

/// A route's place on a roster. Dropping it takes the route off.
pub(crate) struct Listing {
    roster: Arc<Roster>,
    route: Arc<Route>,
}

impl Drop for Listing {
    fn drop(&mut self) {
        // The same route may have been listed again, and that listing stands.
        self.roster.edit(|routes| {
            if let Some(position) = routes.iter().position(|route| Arc::ptr_eq(route, &self.route)) {
                routes.remove(position);
            }
        });
    }
}

impl Roster {
    pub fn attendance(&self) -> watch::Receiver<Attendance> {
        self.attendance.subscribe()
    }

    pub fn list(self: &Arc<Self>, route: Arc<Route>) -> Listing {
        self.edit(|routes| routes.push(route.clone()));
        Listing { roster: self.clone(), route }
    }

    /// Takes in when the last agent went, as it was stored before this process began.
    pub fn remember(&self, none_since: Timestamp) {
        self.attendance.send_if_modified(|attendance| {
            let is_news = attendance.lacks_history();
            if is_news {
                attendance.none_since = Some(none_since);
            }
            is_news
        });
    }

    /// Takes in which replicas cannot be reached. That is news only while there is no agent.
    pub fn note_unreachable(&self, replicas: &BTreeSet<String>) {
        self.attendance.send_if_modified(|attendance| {
            let is_changed = attendance.unreachable_replicas != *replicas;
            if is_changed {
                attendance.unreachable_replicas.clone_from(replicas);
            }
            is_changed && attendance.agents.is_empty()
        });
    }

    /// The route for a request. If there is none, it waits until a little after the last has gone, or after `began`.
    pub async fn choose(&self, began: Instant) -> Result<Arc<Route>, NoAgent> {
        loop {
            if let Some(route) = self.next_route() {
                return Ok(route);
            }
            let emptied_at = self.routes.lock().emptied_at.unwrap_or(began);
            let mut attendance = self.attendance();
            let arrival = attendance.wait_for(|attendance| !attendance.agents.is_empty());
            if Box::pin(timeout_at(emptied_at.max(began) + RECONNECT_GRACE, arrival)).await.is_err() {
                return Err(NoAgent(self.attendance.borrow().clone()));
            }
        }
    }

    /// An agent of this replica saves a hop, so the others are used only when there is none.
    fn next_route(&self) -> Option<Arc<Route>> {
        let mut routes = self.routes.lock();
        routes.turn = routes.turn.wrapping_add(1);
        let has_local = routes.all.iter().any(|route| route.is_local);
        let mut nearest = routes.all.iter().filter(|route| route.is_local == has_local);
        let position = routes.turn.checked_rem(nearest.clone().count())?;
        nearest.nth(position).cloned()
    }

    fn edit(&self, edit: impl FnOnce(&mut Vec<Arc<Route>>)) {
        let mut routes = self.routes.lock();
        edit(&mut routes.all);
        let is_empty = routes.all.is_empty();
        if is_empty {
            routes.emptied_at = Some(Instant::now());
        }
        let agents = routes.all.iter().map(|route| route.agent.clone()).sorted_by_key(|agent| agent.connected_at);
        self.attendance.send_modify(|attendance| {
            attendance.agents = agents.collect();
            attendance.none_since = is_empty.then(Timestamp::now);
        });
    }
}
