//! One task for each cluster that is this replica's, so that none delays another.

use std::{
    collections::HashMap,
    num::NonZero,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use keelward_authority::{Share, State, SystemActor, Tenure, Topic};
use keelward_fleet::{Fleet, Link};
use keelward_policy::syntax::Name;
use tokio::{
    sync::{Semaphore, watch},
    time::{sleep, timeout},
};
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use crate::{
    board::StatusBoard,
    charge::{Charge, Shared},
    connectivity::Connectivity,
    inventory::Inventory,
    mirror::Mirror,
    monitor::Monitor,
    reconcile::Reconciler,
    status::Status,
    watermark::Watermark,
};

/// Changes to the watermark that come closer together than this are written as one.
const SHORTEST_WATERMARK_INTERVAL: Duration = Duration::from_millis(20);

/// Projects the clusters of one replica's share.
pub struct Projector {
    shared: Arc<Shared>,
    fleet: Arc<Fleet>,
}

/// The task that projects one cluster. Dropping this stops it.
struct ClusterTask {
    charge: Arc<Charge>,
    _task: AbortOnDropHandle<()>,
}

impl Projector {
    /// It does nothing until [`Projector::run`] is polled.
    pub fn new(actor: SystemActor, fleet: Arc<Fleet>, board: Arc<dyn StatusBoard>) -> Self {
        let shared = Shared {
            actor,
            board,
            processors: Semaphore::new(std::thread::available_parallelism().map_or(1, NonZero::get)),
            clusters: Default::default(),
            projections: AtomicU64::new(0),
            reported: Default::default(),
        };
        Self { shared: Arc::new(shared), fleet }
    }

    /// How many clusters it looks after.
    pub fn clusters(&self) -> usize {
        self.shared.clusters.load(Ordering::Relaxed)
    }

    /// How often it has worked out what a cluster should hold.
    pub fn projections(&self) -> u64 {
        self.shared.projections.load(Ordering::Relaxed)
    }

    /// Projects every cluster of the share, until the future is dropped.
    pub async fn run(&self, share: watch::Receiver<Share>) {
        let charges = watch::Sender::new(Vec::new());
        tokio::select! {
            () = self.supervise(share, &charges) => {}
            () = self.keep_watermark(charges.subscribe()) => {}
        }
    }

    async fn supervise(&self, mut share: watch::Receiver<Share>, charges: &watch::Sender<Vec<Arc<Charge>>>) {
        let mut links = self.fleet.changes();
        let mut tasks: HashMap<Name, ClusterTask> = HashMap::new();
        loop {
            let mut before = std::mem::take(&mut tasks);
            for (name, link) in self.fleet.links().iter() {
                let Some(tenure) = share.borrow().tenure_for(name).cloned() else { continue };
                let running = before.remove(name).filter(|task| task.charge.is_for(link, &tenure));
                tasks.insert(name.clone(), running.unwrap_or_else(|| self.start(link.clone(), tenure)));
            }
            drop(before);
            self.shared.clusters.store(tasks.len(), Ordering::Relaxed);
            charges.send_replace(tasks.values().map(|task| task.charge.clone()).collect());
            tokio::select! {
                Ok(()) = links.changed() => {}
                Ok(()) = share.changed() => {}
                else => return,
            }
        }
    }

    fn start(&self, link: Arc<Link>, tenure: Arc<Tenure>) -> ClusterTask {
        let span = tracing::info_span!("projector", cluster = %link.name());
        let charge = Arc::new(Charge::new(self.shared.clone(), link, tenure));
        let task = tokio::spawn(project(charge.clone()).instrument(span));
        ClusterTask { charge, _task: AbortOnDropHandle::new(task) }
    }

    /// Says after each revision which clusters it leaves as they were, so that none of those has to be woken.
    async fn keep_watermark(&self, charges: watch::Receiver<Vec<Arc<Charge>>>) {
        let authority = self.shared.actor.authority();
        let mut revisions = authority.changes(Topic::Revisions);
        let mut published = Watermark::default();
        loop {
            let watermark = watermark_of(&charges.borrow(), &authority.last_known());
            if watermark != published && !watermark.terms.is_empty() {
                match self.shared.board.publish_watermark(&watermark).await {
                    Ok(()) => published = watermark,
                    Err(error) => tracing::warn!(%error, "cannot publish the watermark"),
                }
            }
            sleep(SHORTEST_WATERMARK_INTERVAL).await;
            tokio::select! {
                _ = timeout(Status::HEARTBEAT, revisions.changed()) => {}
                () = self.shared.reported.notified() => {}
            }
        }
    }
}

fn watermark_of(charges: &[Arc<Charge>], state: &State) -> Watermark {
    let mut watermark = Watermark { revision: state.revision, ..Watermark::default() };
    for charge in charges {
        let term = charge.tenure.term();
        if charge.tenure.is_held() && !watermark.terms.contains(term) {
            watermark.terms.insert(term.to_owned());
        }
        let name = charge.link.name();
        if charge.reported_stamp().is_none_or(|stamp| Some(stamp) != state.rbac_stamp(name)) {
            watermark.behind.insert(name.clone());
        }
    }
    watermark
}

/// Runs for ever. A cluster that is installed again after a removal is projected afresh.
async fn project(charge: Arc<Charge>) {
    loop {
        let mirror = Mirror::default();
        let inventory = Inventory::default();
        let connectivity = watch::Sender::new(Connectivity::default());
        let monitor = Monitor { charge: &charge, mirror: &mirror, inventory: &inventory, connectivity: &connectivity };
        let mut reconciler = Reconciler::new(&charge, &mirror, &inventory, connectivity.subscribe());
        tokio::select! {
            () = monitor.run() => {}
            () = reconciler.run() => {}
        }
        reconciler.report_uninstalled().await;
    }
}
