//! Staying in touch with one cluster. While it answers, this runs its watches, its probes and its chores. When it
//! fails, this says why and tries again.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use jiff::Timestamp;
use keelward_fleet::{Attendance, Connection, Failure, Reader};
use keelward_kubernetes::{
    installation::Account,
    rbac::{Found, Kind},
};
use keelward_policy::catalogue::Permission;
use serde::de::IgnoredAny;
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout},
};

use crate::{
    backoff::Backoff,
    charge::Charge,
    chores::{ChorePermits, Chores},
    connectivity::Connectivity,
    interning::CEILINGS,
    inventory::Inventory,
    mirror::Mirror,
    paths,
};

const PROBE_INTERVAL: Duration = Duration::from_secs(3);
const PROBE_TIMEOUT: Duration = Duration::from_secs(8);
const LONGEST_RECONNECT_DELAY: Duration = Duration::from_secs(4);
/// A failure after this long without one begins a new backoff.
const STABLE_AFTER: Duration = Duration::from_secs(60);
/// The authorizer may not have heard of a new installation yet, so a 403 is an outage only after this many failures.
const FAILURES_BEFORE_A_REFUSAL_COUNTS: usize = 2;

/// Feeds one cluster's mirror and inventory, and reports its connectivity.
pub(crate) struct Monitor<'a> {
    pub charge: &'a Charge,
    pub mirror: &'a Mirror,
    pub inventory: &'a Inventory,
    pub connectivity: &'a watch::Sender<Connectivity>,
}

/// Why the work with one connection stopped.
enum Stop {
    /// The link has newer credentials.
    Replaced,
    /// The cluster failed, when it was tried with credentials of this generation.
    Failed { failure: Failure, generation: Option<Timestamp> },
}

impl Monitor<'_> {
    /// Runs for ever.
    pub async fn run(&self) {
        let mut connections = self.charge.link.connection_changes();
        let mut backoff = Backoff::new(LONGEST_RECONNECT_DELAY);
        let mut permits = ChorePermits::default();
        loop {
            let began = Instant::now();
            connections.mark_unchanged();
            let stop = match self.charge.link.connected().await {
                Ok(connection) => self.work_with(&connection, &mut connections, &mut permits).await,
                Err(failure) => Stop::Failed { failure, generation: None },
            };
            self.mirror.watches_stopped();
            self.inventory.clear();

            let Stop::Failed { failure, generation } = stop else {
                backoff.reset();
                self.report(|connectivity| connectivity.outage = None);
                continue;
            };
            if began.elapsed() > STABLE_AFTER {
                backoff.reset();
            }
            let attendance = self.charge.link.attendance();
            let has_agent = !attendance.borrow().agents.is_empty();
            // A watch ends with its agent. With another at hand that is no outage, unless the next attempt fails too.
            let may_be_handover = has_agent && backoff.failures() == 0;
            let may_be_new = failure.code() == Some(403) && backoff.failures() < FAILURES_BEFORE_A_REFUSAL_COUNTS;
            if !may_be_handover && !may_be_new {
                self.report(|connectivity| {
                    connectivity.outage = Some(failure);
                    connectivity.generation = generation;
                });
            }
            let delay = backoff.next_delay();
            let news = async {
                tokio::select! {
                    _ = connections.changed() => {}
                    () = agent_arrival(attendance, has_agent) => backoff.reset(),
                }
            };
            let _ = timeout(delay, news).await;
        }
    }

    async fn work_with(
        &self,
        connection: &Arc<Connection>,
        connections: &mut watch::Receiver<Option<Arc<Connection>>>,
        permits: &mut ChorePermits,
    ) -> Stop {
        let reader = connection.reader(&self.charge.shared.actor, Account::Projector);
        let chores =
            Chores { charge: self.charge, actor: &self.charge.shared.actor, link: &self.charge.link, connection };
        let failure = tokio::select! {
            failure = self.mirror.follow(&reader) => failure,
            failure = self.probe_until_failure(connection) => failure,
            () = self.inventory.follow(&reader) => unreachable!("the inventory is followed for ever"),
            () = chores.run(permits) => unreachable!("the chores run for ever"),
            () = wait_until_replaced(connection, connections) => return Stop::Replaced,
        };
        Stop::Failed { failure, generation: Some(connection.generation()) }
    }

    async fn probe_until_failure(&self, connection: &Connection) -> Failure {
        let mut ceiling = Ceiling::default();
        loop {
            match timeout(PROBE_TIMEOUT, self.probe(connection, &mut ceiling)).await {
                Ok(Ok(probed)) => self.report(|connectivity| *connectivity = probed),
                Ok(Err(failure)) => return failure,
                Err(_) => return Failure::no_answer_in(PROBE_TIMEOUT),
            }
            sleep(self.charge.paced(PROBE_INTERVAL)).await;
        }
    }

    /// Reads the ceiling with the projector's token, and tries the gateway's.
    async fn probe(&self, connection: &Connection, ceiling: &mut Ceiling) -> Result<Connectivity, Failure> {
        let ceiling = ceiling.read(&connection.reader(&self.charge.shared.actor, Account::Projector)).await?;
        // Any request shows whether a token is accepted, and this one needs no right.
        let as_gateway = connection.reader(&self.charge.shared.actor, Account::Gateway);
        let gateway_fault = match as_gateway.get::<IgnoredAny>("/version").await {
            Err(failure) if failure.code() == Some(401) => Some(failure),
            _ => None,
        };
        Ok(Connectivity {
            ceiling: Some(ceiling),
            outage: None,
            gateway_fault,
            generation: Some(connection.generation()),
        })
    }

    /// Edits the connectivity, and wakes the reconciler only if that changed it.
    fn report(&self, edit: impl FnOnce(&mut Connectivity)) {
        self.connectivity.send_if_modified(|connectivity| {
            let before = connectivity.clone();
            edit(connectivity);
            before != *connectivity
        });
    }
}

/// Returns when an agent connects to a cluster that had none.
async fn agent_arrival(mut attendance: watch::Receiver<Attendance>, had_agent: bool) {
    if had_agent || attendance.wait_for(|attendance| !attendance.agents.is_empty()).await.is_err() {
        std::future::pending().await
    }
}

async fn wait_until_replaced(connection: &Arc<Connection>, connections: &mut watch::Receiver<Option<Arc<Connection>>>) {
    let is_another = |newest: &Option<Arc<Connection>>| match newest {
        Some(newest) => !Arc::ptr_eq(newest, connection),
        None => false,
    };
    let _ = connections.wait_for(is_another).await;
}

/// What the projector's ClusterRole held when it was last read.
#[derive(Default)]
struct Ceiling {
    version: Option<String>,
    permissions: Arc<BTreeSet<Permission>>,
}

impl Ceiling {
    /// Reads it again. A rule for certain names does not let the projector grant the permission as a whole.
    async fn read(&mut self, reader: &Reader) -> Result<Arc<BTreeSet<Permission>>, Failure> {
        let role: Option<Found> = reader.find(&paths::rbac_of(Account::Projector, Kind::ClusterRole)).await?;
        let role = role.unwrap_or_default();
        if self.version.is_none() || self.version != role.metadata.resource_version {
            let whole = role.cells().into_iter().filter(|(_, name)| name.is_none()).map(|(permission, _)| permission);
            *self = Self {
                permissions: CEILINGS.share(Arc::new(whole.collect())),
                version: role.metadata.resource_version,
            };
        }
        Ok(self.permissions.clone())
    }
}
