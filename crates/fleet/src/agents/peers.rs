//! The tunnel to another replica, and the routes to its agents.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use futures::StreamExt;
use keelward_tunnel::{Health, Tunnel};
use tokio::time::sleep;
use tokio_util::codec::{FramedRead, LinesCodec};

use super::{
    local::{NEWS_STREAM, News},
    registry::AgentRegistry,
    roster::{Listing, Roster},
    route::Route,
};
use crate::{body::BoxError, failure::causes, fleet::Fleet};

/// The path that one replica dials on another.
pub(super) const REPLICA_PATH: &str = "/replica/agents";
const REDIAL_DELAY: Duration = Duration::from_millis(300);
/// Another replica refuses a new one until it has next read the list of replicas, so a few failures are usual.
const FAILURES_BEFORE_IT_COUNTS: u32 = 5;

/// Another replica.
pub(super) struct Peer {
    pub address: String,
    is_unreachable: AtomicBool,
}

/// An agent of another replica. It is listed only while that replica answers.
struct RemoteAgent {
    roster: Arc<Roster>,
    route: Arc<Route>,
    listing: Option<Listing>,
}

impl Peer {
    pub fn new(address: String) -> Arc<Self> {
        Arc::new(Self { address, is_unreachable: AtomicBool::new(false) })
    }

    pub fn is_unreachable(&self) -> bool {
        self.is_unreachable.load(Ordering::Relaxed)
    }

    /// Keeps the replica's agents on the fleet's rosters, for ever.
    pub async fn follow(self: Arc<Self>, fleet: Arc<Fleet>, registry: Arc<dyn AgentRegistry>, token: String) {
        let mut failures = 0;
        loop {
            match registry.dial_replica(&self.address, REPLICA_PATH, &token).await {
                Ok(socket) => {
                    failures = 0;
                    if let Err(error) = self.follow_news(&fleet, Arc::new(Tunnel::calling(socket))).await {
                        tracing::debug!(replica = self.address, %error, "lost a replica");
                    }
                }
                Err(error) => {
                    failures += 1;
                    if failures == FAILURES_BEFORE_IT_COUNTS {
                        self.is_unreachable.store(true, Ordering::Relaxed);
                        let cause = causes(&*error);
                        tracing::warn!(replica = self.address, cause, "cannot reach a replica; see --peer-address");
                    }
                }
            }
            sleep(REDIAL_DELAY).await;
        }
    }

    /// Returns when the tunnel has ended.
    async fn follow_news(&self, fleet: &Fleet, tunnel: Arc<Tunnel>) -> Result<(), BoxError> {
        let mut lines = FramedRead::new(tunnel.open(NEWS_STREAM).await?, LinesCodec::new());
        let mut health = tunnel.health();
        self.is_unreachable.store(false, Ordering::Relaxed);
        let mut agents: HashMap<u64, RemoteAgent> = HashMap::new();
        loop {
            tokio::select! {
                line = lines.next() => {
                    let Some(line) = line else { return Ok(()) };
                    match serde_json::from_str(&line?)? {
                        News::Arrived { number, cluster, agent } => {
                            let roster = fleet.rosters.of(cluster);
                            let route = Route::new(agent, false, tunnel.clone(), number);
                            let listing = Some(roster.list(route.clone()));
                            agents.insert(number, RemoteAgent { roster, route, listing });
                        }
                        News::Left { number } => drop(agents.remove(&number)),
                    }
                }
                changed = health.changed() => {
                    changed?;
                    let is_answering = *health.borrow() == Health::Answering;
                    self.is_unreachable.store(!is_answering, Ordering::Relaxed);
                    for remote in agents.values_mut() {
                        remote.listing = is_answering.then(|| remote.roster.list(remote.route.clone()));
                    }
                }
            }
        }
    }
}
