//! What the parts that look after one cluster work with.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, AtomicUsize, Ordering},
    },
    time::Duration,
};

use keelward_authority::{Permit, RbacStamp, Result, SystemActor, Tenure, actions::ProjectorWrite};
use keelward_fleet::{Connection, Link, Writer};
use keelward_kubernetes::installation::Account;
use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore};

use crate::board::StatusBoard;

const CLUSTERS_AT_FULL_PACE: u32 = 50;

/// What all the clusters of one replica have in common.
pub(crate) struct Shared {
    pub actor: SystemActor,
    pub board: Arc<dyn StatusBoard>,
    /// A projection takes a thread, and a change can concern a thousand clusters at once.
    pub processors: Semaphore,
    /// How many clusters there are.
    pub clusters: AtomicUsize,
    /// How many projections have been made.
    pub projections: AtomicU64,
    /// Signals that a cluster has reported on a new stamp.
    pub reported: Notify,
}

/// One cluster, for as long as it is this replica's.
pub(crate) struct Charge {
    pub shared: Arc<Shared>,
    pub link: Arc<Link>,
    pub tenure: Arc<Tenure>,
    /// The stamp of the state that the status on the board speaks of.
    reported_stamp: Mutex<Option<RbacStamp>>,
}

impl Charge {
    pub fn new(shared: Arc<Shared>, link: Arc<Link>, tenure: Arc<Tenure>) -> Self {
        Self { shared, link, tenure, reported_stamp: Mutex::new(None) }
    }

    pub fn is_for(&self, link: &Arc<Link>, tenure: &Arc<Tenure>) -> bool {
        Arc::ptr_eq(&self.link, link) && Arc::ptr_eq(&self.tenure, tenure)
    }

    /// A writer whose writes cannot land once the cluster is another replica's.
    pub fn writer<'a>(
        &'a self,
        connection: &Connection,
        permit: &'a Permit<ProjectorWrite>,
        account: Account,
    ) -> Result<Writer<'a>> {
        Ok(connection.writer(permit, account)?.under(&self.tenure))
    }

    /// How often to do something in each cluster: every `shortest`, and less often in a large share, so that the
    /// replica does it no more than [`CLUSTERS_AT_FULL_PACE`] times in that time.
    pub fn paced(&self, shortest: Duration) -> Duration {
        let clusters = self.shared.clusters.load(Ordering::Relaxed) as u32;
        shortest.max(shortest * clusters / CLUSTERS_AT_FULL_PACE)
    }

    pub fn reported_stamp(&self) -> Option<RbacStamp> {
        *self.reported_stamp.lock()
    }

    /// Notes that the board now has a status for a state with this stamp.
    pub fn note_report(&self, stamp: Option<RbacStamp>) {
        if std::mem::replace(&mut *self.reported_stamp.lock(), stamp) != stamp {
            self.shared.reported.notify_one();
        }
    }
}
