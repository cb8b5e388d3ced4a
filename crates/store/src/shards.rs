//! How replicas share the clusters between them.
//!
//! Each cluster belongs to one of a fixed number of shards, and each shard has a lease. Every replica works out from
//! the list of live replicas which shards are its own, so a replica that comes or goes moves only its part of them.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use aws_lc_rs::digest::{SHA256, digest};
use keelward_authority::{Error, Result};
use keelward_policy::syntax::Name;
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout},
};

use crate::{leases::Lease, ledger::Ledger, tenure::Tenure};

/// This and the way that names map to shards are a stored format: replicas of two releases must agree on them.
const SHARD_COUNT: usize = 64;
/// It leaves room for a renewal to be late, and still cover the longest write to a cluster.
const LEASE_LIFE: Duration = Duration::from_secs(8);
const RENEWAL_INTERVAL: Duration = Duration::from_secs(1);
const RENEWAL_TIMEOUT: Duration = Duration::from_secs(3);
/// All replicas that share hold [`Lease::projector`] under this one name, which keeps out one that does not share.
const COMMON_HOLDER: &str = "shards";

/// The shards that one replica holds.
#[derive(Debug, Default)]
pub struct Share(BTreeMap<usize, Arc<Tenure>>);

impl Share {
    /// The tenure under which this replica writes to a cluster, if the cluster is its own.
    pub fn tenure_for(&self, cluster: &Name) -> Option<&Arc<Tenure>> {
        self.0.get(&(hash(cluster.as_str()) as usize % SHARD_COUNT))
    }
}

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

    async fn renew(&self) -> Result<()> {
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
        let own: Vec<usize> = (0..SHARD_COUNT).filter(|shard| owner_of(*shard, &members) == Some(replica)).collect();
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
    async fn hand_over_all_but(&self, kept: &[usize]) -> Result<()> {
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

/// Rendezvous hashing: the member whose name scores highest with the shard's number.
fn owner_of(shard: usize, members: &[String]) -> Option<&str> {
    members.iter().max_by_key(|member| hash(&format!("{shard}/{member}"))).map(String::as_str)
}

fn hash(text: &str) -> u32 {
    let sum = digest(&SHA256, text.as_bytes());
    sum.as_ref()[..4].iter().fold(0, |hash, byte| hash << 8 | u32::from(*byte))
}
