//! Leases and notes.

use std::time::Duration;

use super::fixtures::{TestDatabase, on_both_databases};
use crate::{
    leases::Lease,
    notes::{Folder, Note},
};

const LONG: Duration = Duration::from_secs(600);

on_both_databases!(a_lease_has_one_holder_until_it_ends, a_note_goes_to_one_taker);

async fn a_lease_has_one_holder_until_it_ends(db: TestDatabase) {
    let store = db.open().await;
    let lease = Lease::projector();
    assert!(store.lease(&lease, "a", LONG).await.unwrap());
    assert!(!store.lease(&lease, "b", LONG).await.unwrap());
    assert!(store.lease(&lease, "a", Duration::ZERO).await.unwrap());
    assert!(store.lease(&lease, "b", LONG).await.unwrap());
}

async fn a_note_goes_to_one_taker(db: TestDatabase) {
    let store = db.open().await;
    let live = Note::<i32>::new(Folder::Code, "x");
    let expired = Note::<i32>::new(Folder::Code, "old");
    store.put_note(&live, &1, LONG).await.unwrap();
    store.put_note(&expired, &2, Duration::ZERO).await.unwrap();
    assert_eq!(store.notes_in::<i32>(Folder::Code).await.unwrap(), [("x".into(), 1)].into());
    assert_eq!(store.extend_notes_under(&Note::<i32>::new(Folder::Code, ""), LONG).await.unwrap(), 1);

    let (first, second) = tokio::join!(store.take_note(&live), store.take_note(&live));
    assert_eq!(first.unwrap().xor(second.unwrap()), Some(1));
}
