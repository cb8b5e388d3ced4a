//! The clusters that Keelward is connected to.
//!
//! A process that runs the gateway keeps a [`Link`] to each: its credentials, opened, and its namespaces, watched.
//! A process that runs only the API has none of that. It reads the [`Status`] and the namespaces that the
//! projector publishes.

mod credentials;
mod failure;
pub mod kubeconfig;
mod link;
mod status;

use std::{collections::HashMap, sync::Arc};

use arc_swap::ArcSwap;
pub use credentials::{Account, Anchor, Credentials, Endpoint, ServiceToken};
pub use failure::{Failure, call, causes};
use keelward_authority::Authority;
use keelward_policy::syntax::Name;
use keelward_store::vault::ClusterKey;
pub use link::{Connection, Link, NamespaceView};
pub use status::{Health, Owed, Published, Status};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

pub const SYSTEM_NAMESPACE: &str = "keelward-system";

pub struct Fleet {
    links: ArcSwap<HashMap<Name, Arc<Link>>>,
    changed: watch::Sender<()>,
}

impl Fleet {
    /// Follows the registered clusters for as long as the process runs.
    pub fn start(authority: Arc<Authority>, key: ClusterKey) -> Arc<Self> {
        let fleet = Arc::new(Self { links: ArcSwap::default(), changed: watch::Sender::new(()) });
        let (following, key) = (fleet.clone(), Arc::new(key));
        let (mut changes, mut running) = (authority.changes(), HashMap::new());
        let mut follow = move || following.follow(&authority, &key, &mut running);
        follow();
        tokio::spawn(async move {
            while changes.changed().await.is_ok() {
                follow();
            }
        });
        fleet
    }

    fn follow(
        &self,
        authority: &Arc<Authority>,
        key: &Arc<ClusterKey>,
        running: &mut HashMap<Name, (Arc<Link>, AbortOnDropHandle<()>)>,
    ) {
        let clusters = &authority.last_known().records.clusters;
        running.retain(|name, (link, _)| clusters.get(name).is_some_and(|cluster| link.is_for(cluster)));
        for (name, cluster) in clusters {
            running.entry(name.clone()).or_insert_with(|| {
                let link = Arc::new(Link::new(cluster));
                let task = tokio::spawn(link.clone().maintain(authority.clone(), key.clone()));
                (link, AbortOnDropHandle::new(task))
            });
        }
        self.links.store(Arc::new(running.iter().map(|(name, (link, _))| (name.clone(), link.clone())).collect()));
        self.changed.send_replace(());
    }

    pub fn link(&self, cluster: &str) -> Option<Arc<Link>> {
        self.links.load().get(cluster).cloned()
    }

    pub fn links(&self) -> Arc<HashMap<Name, Arc<Link>>> {
        self.links.load_full()
    }

    pub fn changes(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }
}
