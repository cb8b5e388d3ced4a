//! The leases by which replicas share the clusters between them. [`Share`] says which falls to whom.

use std::{sync::Arc, time::Duration};

use keelward_authority::{Error, Result, Share, Tenure};
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout},
};

use crate::{leases::Lease, ledger::Ledger};

/// It leaves room for a renewal to be late, and still cover the longest write to a cluster.
const LEASE_LIFE: Duration = Duration::from_secs(8);
const RENEWAL_INTERVAL: Duration = Duration::from_secs(1);
const RENEWAL_TIMEOUT: Duration = Duration::from_secs(3);
/// All replicas that share hold [`Lease::projector`] under this one name, which keeps out one that does not share.
const COMMON_HOLDER: &str = "shards";

/// One replica's part in the sharing.
pub struct Sharing {
    ledger: Arc<Ledger>,
    share: watch::Sender<Share>,
}

impl Sharing {
    /// It holds nothing until [`Sharing::run`] is polled.
    pub fn new(ledger: Arc<Ledger>) -> Self {
        Self { ledger, share: watch::Sender::default() }
    }

    /// What this replica holds, now and after each change.
    pub fn share(&self) -> watch::Receiver<Share> {
        self.share.subscribe()
    }

    /// Takes and renews this replica's shards, and hands over those that have become another's, for ever.
    pub async fn run(&self) {
        loop {
            match timeout(RENEWAL_TIMEOUT, self.renew()).await {
                Ok(Ok(())) => {}
                Ok(Err(error)) => tracing::debug!(%error, "cannot renew the leases of the clusters"),
                Err(_) => tracing::debug!("cannot renew the leases of the clusters in time"),
            }
            self.drop_ended_tenures();
            sleep(RENEWAL_INTERVAL).await;
        }
    }

    /// Hands every shard over, as the replica stops.
    pub async fn leave(&self) -> Result<()> {
        self.ledger.store().release(&Lease::projector_member(self.replica()), self.replica()).await?;
        self.hand_over_all_but(&[]).await
    }

    fn replica(&self) -> &str {
        &self.ledger.authority().settings().replica
    }

    pub(crate) async fn renew(&self) -> Result<()> {
        let (store, replica) = (self.ledger.store(), self.replica());
        if let Err(error) = self.ledger.authority().check_clock() {
            self.leave().await?;
            return Err(error);
        }
        if store.hold(&[Lease::projector()], COMMON_HOLDER, LEASE_LIFE).await?.is_empty() {
            return Err(Error::Unavailable("a replica of an earlier release projects every cluster".into()));
        }

        let mut members = store.projector_members().await?;
        members.push(replica.to_owned());
        let own = Share::due_to(replica, &members);
        let mut leases: Vec<Lease> = own.iter().map(|shard| Lease::shard(*shard)).collect();
        leases.push(Lease::projector_member(replica));

        // The database counts the life from a later moment than this, so a tenure ends before its lease does.
        let ends_at = Instant::now() + LEASE_LIFE;
        let held = store.hold(&leases, replica, LEASE_LIFE).await?;
        self.share.send_if_modified(|Share(tenures)| {
            let mut has_new_tenure = false;
            for shard in own.iter().filter(|shard| held.contains(&Lease::shard(**shard))) {
                if !tenures.get(shard).is_some_and(|tenure| tenure.extend(ends_at)) {
                    tenures.insert(*shard, Arc::new(Tenure::until(ends_at)));
                    has_new_tenure = true;
                }
            }
            has_new_tenure
        });
        self.hand_over_all_but(&own).await
    }

    /// A shard with a write that may still land is not released. Its lease runs out, which outlasts the write.
    async fn hand_over_all_but(&self, kept: &[u32]) -> Result<()> {
        let mut free = Vec::new();
        self.share.send_if_modified(|Share(tenures)| {
            let before = tenures.len();
            for (shard, tenure) in tenures.extract_if(.., |shard, _| !kept.contains(shard)) {
                if tenure.end() {
                    free.push(Lease::shard(shard));
                }
            }
            tenures.len() < before
        });
        for lease in free {
            self.ledger.store().release(&lease, self.replica()).await?;
        }
        Ok(())
    }

    fn drop_ended_tenures(&self) {
        self.share.send_if_modified(|Share(tenures)| {
            let lost = tenures.extract_if(.., |_, tenure| !tenure.is_held()).count();
            if lost > 0 {
                tracing::warn!(shards = lost, "lost the lease");
            }
            lost > 0
        });
    }
}
