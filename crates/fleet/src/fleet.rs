//! A link to each registered cluster.

use std::{collections::HashMap, sync::Arc, time::Duration};

use arc_swap::ArcSwap;
use keelward_authority::{Authority, Topic};
use keelward_policy::syntax::Name;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use crate::{
    agents::{ClusterId, Rosters},
    credentials::CredentialStore,
    link::Link,
};

/// How soon a replica notices credentials that another has renewed.
const CREDENTIAL_POLL: Duration = Duration::from_secs(2);

/// The links of this process.
pub struct Fleet {
    pub(crate) authority: Arc<Authority>,
    credentials: Arc<dyn CredentialStore>,
    pub(crate) rosters: Rosters,
    links: ArcSwap<HashMap<Name, Arc<Link>>>,
    changed: watch::Sender<()>,
}

/// Each link, with the task that maintains it. Dropping the task stops it.
type Running = HashMap<Name, (Arc<Link>, AbortOnDropHandle<()>)>;

impl Fleet {
    /// Follows the registered clusters for as long as the process runs.
    pub fn start(authority: Arc<Authority>, credentials: Arc<dyn CredentialStore>) -> Arc<Self> {
        let mut changes = authority.changes(Topic::Clusters);
        let fleet = Arc::new(Self {
            authority,
            credentials,
            rosters: Rosters::default(),
            links: ArcSwap::default(),
            changed: watch::Sender::new(()),
        });
        let mut running = Running::new();
        fleet.update_links(&mut running);

        let following = fleet.clone();
        tokio::spawn(async move {
            while changes.changed().await.is_ok() {
                following.update_links(&mut running);
            }
        });
        tokio::spawn(fleet.clone().follow_credentials());
        fleet
    }

    /// The link to a cluster, if it is registered.
    pub fn link(&self, cluster: &str) -> Option<Arc<Link>> {
        self.links.load().get(cluster).cloned()
    }

    /// Every link, by the name of its cluster.
    pub fn links(&self) -> Arc<HashMap<Name, Arc<Link>>> {
        self.links.load_full()
    }

    /// A channel that wakes when links may have come or gone.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }

    /// Tells each link when its stored credentials have changed, for ever.
    async fn follow_credentials(self: Arc<Self>) {
        let mut known = HashMap::new();
        loop {
            match self.credentials.marks().await {
                Ok(marks) => {
                    let changed = marks.iter().filter(|(cluster, mark)| known.get(*cluster) != Some(*mark));
                    for link in changed.filter_map(|(cluster, _)| self.link(cluster)) {
                        link.reload.notify_one();
                    }
                    known = marks;
                }
                Err(error) => tracing::debug!(%error, "cannot tell whether any cluster has new credentials"),
            }
            tokio::time::sleep(CREDENTIAL_POLL).await;
        }
    }

    fn update_links(&self, running: &mut Running) {
        let clusters = &self.authority.last_known().records.clusters;
        running.retain(|name, (link, _)| clusters.get(name).is_some_and(|cluster| link.is_for(cluster)));
        for (name, cluster) in clusters {
            if !running.contains_key(name) {
                let roster = self.rosters.of(ClusterId::of(cluster));
                let link = Arc::new(Link::new(cluster, self.credentials.clone(), roster));
                let span = tracing::info_span!("link", cluster = %name);
                let task = tokio::spawn(link.clone().maintain(self.authority.clone()).instrument(span));
                running.insert(name.clone(), (link, AbortOnDropHandle::new(task)));
            }
        }
        self.links.store(Arc::new(running.iter().map(|(name, (link, _))| (name.clone(), link.clone())).collect()));
        self.changed.send_replace(());
    }
}
