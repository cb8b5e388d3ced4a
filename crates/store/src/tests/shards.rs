//! Replicas that share the clusters.

use std::{collections::BTreeSet, time::Duration};

use super::{
    fixtures::{TestDatabase, on_both_databases},
    ledger::two_replicas,
};
use crate::{Lease, Sharing};

on_both_databases!(a_shard_passes_on_only_when_no_write_can_land, an_earlier_release_keeps_all_clusters_until_it_stops);

fn shards(sharing: &Sharing) -> BTreeSet<u32> {
    sharing.share().borrow().0.keys().copied().collect()
}

async fn a_shard_passes_on_only_when_no_write_can_land(db: TestDatabase) {
    let (first, second) = two_replicas(&db).await;
    let (first, second) = (Sharing::new(first), Sharing::new(second));
    first.renew().await.unwrap();
    second.renew().await.unwrap();
    assert_eq!((shards(&first).len(), shards(&second).len()), (64, 0));

    first.renew().await.unwrap();
    second.renew().await.unwrap();
    assert!(shards(&first).is_disjoint(&shards(&second)));
    assert_eq!(shards(&first).len() + shards(&second).len(), 64);
    assert!(shards(&first).len().min(shards(&second).len()) > 16);

    let (busy_shard, tenure) = first.share().borrow().0.first_key_value().map(|(n, held)| (*n, held.clone())).unwrap();
    assert!(tenure.begin_write(Duration::ZERO));
    first.leave().await.unwrap();
    assert!(!tenure.begin_write(Duration::ZERO));
    second.renew().await.unwrap();
    assert_eq!(shards(&second).len(), 63);
    assert!(!shards(&second).contains(&busy_shard));
}

async fn an_earlier_release_keeps_all_clusters_until_it_stops(db: TestDatabase) {
    let (ledger, _) = two_replicas(&db).await;
    let sharing = Sharing::new(ledger.clone());
    let old_leads = async || ledger.store().lease(&Lease::projector(), "old", Duration::from_secs(600)).await.unwrap();
    assert!(old_leads().await);
    assert!(sharing.renew().await.is_err());
    assert!(shards(&sharing).is_empty());

    ledger.store().release_all("old").await.unwrap();
    sharing.renew().await.unwrap();
    assert_eq!(shards(&sharing).len(), 64);
    assert!(!old_leads().await);
}
