//! Where agents and other replicas dial in.

use std::{
    collections::{BTreeSet, HashMap},
    net::IpAddr,
    sync::Arc,
    time::Duration,
};

use http::{Request, Response};
use jiff::Timestamp;
use keelward_authority::{Cluster, Error, Permit, Result, Topic, actions::ConnectAgent, bearer_token, digest_of};
use keelward_tunnel::{
    Health, Invitation, Tunnel,
    protocol::{AGENT_PREFIX, HTTP_STREAM, Hello},
};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use super::{
    attendance::ConnectedAgent,
    keeper::Keeper,
    local::{LocalAgent, LocalAgents},
    peers::{Peer, REPLICA_PATH},
    registry::{AgentRegistry, Replica},
    roster::ClusterId,
    route::Route,
};
use crate::{body::Body, fleet::Fleet};

/// How soon a replica hears of a new one.
const REPLICA_POLL: Duration = Duration::from_secs(1);
const ANNOUNCEMENT_INTERVAL: Duration = Duration::from_secs(3);
const DATABASE_TIMEOUT: Duration = Duration::from_secs(5);
/// An agent's own words for its host and its version are cut to this many characters.
const LONGEST_LABEL: usize = 100;

/// Admits agents to this replica, and puts those of every replica on the fleet's rosters.
pub struct Switchboard {
    fleet: Arc<Fleet>,
    registry: Arc<dyn AgentRegistry>,
    local: Arc<LocalAgents>,
    /// What the other replicas are told of this one.
    own: Replica,
    /// What it calls them with. It is never stored.
    token: String,
    /// The other replicas, as they were last read.
    others: Mutex<Vec<Replica>>,
}

/// Each other replica by its address, with the task that follows it. Dropping the task stops it.
type Peers = HashMap<String, (Arc<Peer>, AbortOnDropHandle<()>)>;

impl Switchboard {
    /// `address` is where the other replicas reach this one.
    pub fn new(fleet: Arc<Fleet>, registry: Arc<dyn AgentRegistry>, address: String) -> Arc<Self> {
        let token = hex::encode(rand::random::<[u8; 32]>());
        let own = Replica { address, token_digest: digest_of(&token) };
        Arc::new(Self { fleet, registry, local: Arc::default(), own, token, others: Mutex::default() })
    }

    /// Whether a path is the switchboard's to serve.
    pub fn serves(path: &str) -> bool {
        path.starts_with(AGENT_PREFIX) || path == REPLICA_PATH
    }

    /// How many agents take requests from this replica over tunnels of their own.
    pub fn connected_agents(&self) -> usize {
        self.local.count()
    }

    /// Answers a request for a path that it [serves](Self::serves).
    pub async fn answer(self: Arc<Self>, mut request: Request<()>, client: IpAddr) -> Result<Response<Body>> {
        let invitation = Invitation::take(&mut request).map_err(Error::bad_input)?;
        let acceptance = invitation.acceptance();
        let token = bearer_token(request.headers()).unwrap_or_default();
        let Some(cluster) = request.uri().path().strip_prefix(AGENT_PREFIX) else {
            self.check_replica(token)?;
            tokio::spawn(self.serve_replica(invitation));
            return Ok(acceptance);
        };

        let hello = Hello::from_token(token);
        let permit = self.registry.admit(cluster, hello.as_ref(), client).await?;
        let Hello { host, version, .. } = hello.ok_or_else(|| Error::internal("an agent was admitted unheard"))?;
        let agent = ConnectedAgent {
            host: label(&host),
            version: label(&version),
            address: client,
            connected_at: Timestamp::now(),
        };
        let span = tracing::info_span!("agent", cluster, host = agent.host);
        tokio::spawn(self.attend(invitation, permit, agent).instrument(span));
        Ok(acceptance)
    }

    fn check_replica(&self, token: &str) -> Result<()> {
        let digest = digest_of(token);
        if self.others.lock().iter().any(|replica| replica.token_digest == digest) {
            return Ok(());
        }
        Err(Error::Unauthenticated("this is no replica that is known here".into()))
    }

    async fn serve_replica(self: Arc<Self>, invitation: Invitation) {
        let Some(socket) = invitation.socket().await else { return };
        let local = self.local.clone();
        Tunnel::serving(socket, move |stream| local.clone().serve(stream)).closed().await;
    }

    /// The whole life of one agent's tunnel.
    async fn attend(self: Arc<Self>, invitation: Invitation, permit: Permit<ConnectAgent>, agent: ConnectedAgent) {
        let Some(socket) = invitation.socket().await else { return };
        let tunnel = Arc::new(Tunnel::calling(socket));
        // An agent that has dialled twice hangs up on the slower answer, and no request must go there meanwhile.
        if tunnel.open(HTTP_STREAM).await.is_err() {
            return;
        }
        tracing::info!(version = agent.version, "an agent has connected");
        let route = Route::new(agent.clone(), true, tunnel.clone(), HTTP_STREAM);
        let local = Arc::new(LocalAgent { cluster: ClusterId::of(&permit.cluster), agent, tunnel: tunnel.clone() });
        let keeper =
            Keeper { authority: &self.fleet.authority, registry: &*self.registry, permit: &permit, route: &route };
        tokio::select! {
            why = keeper.run() => tracing::info!(why, "closing an agent's connection"),
            () = self.list_while_answering(&local, &route) => tracing::info!("an agent has gone"),
        }
        tunnel.close();
    }

    /// Returns when the tunnel has ended.
    async fn list_while_answering(&self, local: &Arc<LocalAgent>, route: &Arc<Route>) {
        let roster = self.fleet.rosters.of(local.cluster.clone());
        let mut health = local.tunnel.health();
        while health.wait_for(|health| *health == Health::Answering).await.is_ok() {
            let _listing = roster.list(route.clone());
            let _offer = self.local.offer(local.clone());
            let _ = health.wait_for(|health| *health != Health::Answering).await;
        }
    }

    /// Stays in touch with the other replicas, for ever. While no cluster has an agent or expects one, it does nothing.
    pub async fn run(self: Arc<Self>) {
        let mut changes = self.fleet.authority.changes(Topic::Clusters);
        let mut peers = Peers::new();
        let mut next_announcement = Instant::now();
        loop {
            let state = self.fleet.authority.last_known();
            let clusters: Vec<&Cluster> =
                state.records.clusters.values().filter(|cluster| cluster.has_or_expects_agents()).collect();
            if clusters.is_empty() {
                drop(state);
                peers.clear();
                let _ = changes.changed().await;
                continue;
            }
            // Without the database, the replicas that were last read stand.
            let reading = async {
                self.read_replicas(&mut next_announcement).await?;
                self.recall_history(&clusters).await
            };
            if let Ok(Err(error)) = timeout(DATABASE_TIMEOUT, reading).await {
                tracing::debug!(%error, "cannot read which replicas there are");
            }
            self.update_peers(&mut peers, &clusters);
            drop(state);
            sleep(REPLICA_POLL).await;
        }
    }

    /// Tells the other replicas to stop calling. [`Switchboard::run`] must have been dropped.
    pub async fn leave(&self) -> Result<()> {
        self.registry.withdraw().await
    }

    async fn read_replicas(&self, next_announcement: &mut Instant) -> Result<()> {
        if Instant::now() >= *next_announcement {
            self.registry.announce(&self.own).await?;
            *next_announcement = Instant::now() + ANNOUNCEMENT_INTERVAL;
        }
        let mut replicas = self.registry.replicas().await?;
        replicas.retain(|replica| *replica != self.own);
        *self.others.lock() = replicas;
        Ok(())
    }

    /// Finds out since when a cluster has had no agent, if it has had none since this process began.
    async fn recall_history(&self, clusters: &[&Cluster]) -> Result<()> {
        let roster_of = |cluster| self.fleet.rosters.of(ClusterId::of(cluster));
        let unknown: Vec<&Cluster> = clusters
            .iter()
            .copied()
            .filter(|cluster| roster_of(cluster).attendance().borrow().lacks_history())
            .collect();
        if !unknown.is_empty() {
            for (cluster, time) in unknown.iter().zip(self.registry.last_attended(&unknown).await?) {
                roster_of(cluster).remember(time);
            }
        }
        Ok(())
    }

    fn update_peers(&self, peers: &mut Peers, clusters: &[&Cluster]) {
        let addresses: BTreeSet<String> = self.others.lock().iter().map(|replica| replica.address.clone()).collect();
        peers.retain(|address, _| addresses.contains(address));
        for address in addresses {
            peers.entry(address).or_insert_with_key(|address| {
                let peer = Peer::new(address.clone());
                let following = peer.clone().follow(self.fleet.clone(), self.registry.clone(), self.token.clone());
                (peer, AbortOnDropHandle::new(tokio::spawn(following)))
            });
        }

        let unreachable = peers.values().filter(|(peer, _)| peer.is_unreachable());
        let unreachable = unreachable.map(|(peer, _)| peer.address.clone()).collect();
        for cluster in clusters {
            self.fleet.rosters.of(ClusterId::of(cluster)).note_unreachable(&unreachable);
        }
    }
}

fn label(text: &str) -> String {
    text.chars().filter(|character| !character.is_control()).take(LONGEST_LABEL).collect()
}
