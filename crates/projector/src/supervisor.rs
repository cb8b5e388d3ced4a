//! One task for each registered cluster, so that none delays another.

use std::{collections::HashMap, sync::Arc};

use keelward_authority::SystemActor;
use keelward_fleet::{Fleet, Link};
use keelward_policy::syntax::Name;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use crate::{board::StatusBoard, connectivity::Connectivity, mirror::Mirror, monitor::Monitor, reconcile::Reconciler};

/// The task that projects one cluster. Dropping this stops it.
struct ClusterTask {
    link: Arc<Link>,
    _task: AbortOnDropHandle<()>,
}

/// Projects every cluster until the future is dropped. Two projectors would undo each other's writes, so the caller
/// must run this only while it holds the lease.
pub async fn run(actor: SystemActor, fleet: Arc<Fleet>, board: Arc<dyn StatusBoard>) {
    let mut changes = fleet.changes();
    let mut tasks: HashMap<Name, ClusterTask> = HashMap::new();
    loop {
        let links = fleet.links();
        tasks.retain(|name, task| links.get(name).is_some_and(|link| Arc::ptr_eq(link, &task.link)));
        for (name, link) in links.iter() {
            if !tasks.contains_key(name) {
                let span = tracing::info_span!("projector", cluster = %name);
                let task = tokio::spawn(project(actor.clone(), link.clone(), board.clone()).instrument(span));
                tasks.insert(name.clone(), ClusterTask { link: link.clone(), _task: AbortOnDropHandle::new(task) });
            }
        }
        if changes.changed().await.is_err() {
            return;
        }
    }
}

/// Runs until Keelward has been taken out of the cluster.
async fn project(actor: SystemActor, link: Arc<Link>, board: Arc<dyn StatusBoard>) {
    let mirror = Mirror::default();
    let connectivity = watch::Sender::new(Connectivity::default());
    let monitor = Monitor { actor: &actor, link: &link, mirror: &mirror, connectivity: &connectivity };
    let reconciler = Reconciler::new(&actor, &link, &mirror, connectivity.subscribe(), board);
    tokio::select! {
        () = monitor.run() => {}
        () = reconciler.run() => {}
    }
}
