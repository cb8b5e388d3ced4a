//! Two replicas that change one ledger.

use std::sync::Arc;

use jiff::SignedDuration;
use keelward_authority::{Error, Operation, Result, Settings, State, audit::Outcome, testing::caller};
use keelward_policy::load::{Bundle, Source};
use tokio::runtime::Handle;

use super::fixtures::{ADMIN, POLICY, TestDatabase, at_second, audit_permit, on_both_databases};
use crate::{
    audit::Filter,
    ledger::{Ledger, least_skew},
};

const FIRST_ADMIN: &str = "keelward:admin";
const BEN: &str = "ben@acme.example";
const CY: &str = "cy@acme.example";

on_both_databases!(
    a_change_that_loses_a_race_runs_again_on_what_the_winner_wrote,
    a_change_is_judged_by_what_another_replica_has_just_committed,
    an_urgent_change_passes_every_change_that_waits,
    a_lock_needs_nothing_that_searches_or_audit_writers_hold,
);

/// Starts two replicas on one database, whose revision 1 is [`POLICY`].
pub async fn two_replicas(db: &TestDatabase) -> (Arc<Ledger>, Arc<Ledger>) {
    let settings = |replica: &str| Settings { replica: replica.into(), ..Settings::default() };
    let (first, actors) = Ledger::start(db.open().await, settings("first")).await.unwrap();
    let (second, _) = Ledger::start(db.open().await, settings("second")).await.unwrap();

    let bundle = Bundle::load(vec![Source::new("policy", POLICY)]);
    let admins = bundle.objects.values().next().unwrap();
    let operation = actors.policy_follower.operation("test");
    first.change(&operation, |draft| draft.put_object(admins.clone(), Vec::new(), None)).await.unwrap();
    (first, second)
}

fn operation(ledger: &Ledger, principal: &str) -> Operation {
    Operation::new(ledger.authority(), caller(principal), "test", None)
}

async fn lock(ledger: &Ledger, by: &str, who: &str) -> Result<()> {
    ledger.change(&operation(ledger, by), |draft| draft.lock(&who.parse().unwrap(), "test")).await?;
    Ok(())
}

fn locked(state: &State) -> Vec<String> {
    state.records.locks.keys().map(ToString::to_string).collect()
}

async fn a_change_that_loses_a_race_runs_again_on_what_the_winner_wrote(db: TestDatabase) {
    let (first, second) = two_replicas(&db).await;
    let operation = operation(&first, ADMIN);
    let mut bases = Vec::new();
    let change = first.change(&operation, |draft| {
        if bases.is_empty() {
            // The other replica commits after this one has read the state, and before it writes.
            Handle::current().block_on(lock(&second, ADMIN, BEN))?;
        }
        bases.push(draft.base().revision);
        draft.lock(&CY.parse().unwrap(), "test")
    });
    let (state, ()) = change.await.unwrap();
    assert_eq!(bases, [1, 2]);
    assert_eq!(state.revision, 3);
    assert_eq!(locked(&state), [BEN, CY]);

    second.refresh().await.unwrap();
    assert_eq!(locked(&second.authority().last_known()), [BEN, CY]);

    // The attempt that lost has left no record, and both replicas have added to one chain.
    first.flush_audit().await.unwrap();
    let permit = audit_permit();
    let locks = Filter { action: Some("platform/lock/write".into()), ..Filter::default() };
    let entries = first.store().audit(&permit, &locks, 10).await.unwrap().entries;
    let reasons: Vec<&str> = entries.iter().map(|entry| entry.record.reason.as_str()).collect();
    assert_eq!(reasons, ["locked ben@acme.example: test", "locked cy@acme.example: test"]);
    assert_eq!(first.store().verify_audit(&permit, None).await.unwrap().faults, [""; 0]);
}

async fn a_change_is_judged_by_what_another_replica_has_just_committed(db: TestDatabase) {
    let (first, second) = two_replicas(&db).await;
    lock(&second, ADMIN, BEN).await.unwrap();

    lock(&first, FIRST_ADMIN, ADMIN).await.unwrap();
    let refusal = lock(&second, ADMIN, CY).await.unwrap_err();
    assert!(matches!(&refusal, Error::Refused(why) if why == "ana@acme.example is locked"), "{refusal}");
    assert_eq!(locked(&second.authority().last_known()), [ADMIN, BEN]);
    assert_eq!(second.store().revision_and_time().await.unwrap().0, 3);

    second.flush_audit().await.unwrap();
    let refusals = Filter { outcome: Some(Outcome::Refused), ..Filter::default() };
    let entries = first.store().audit(&audit_permit(), &refusals, 10).await.unwrap().entries;
    let principals: Vec<&str> = entries.iter().map(|entry| entry.record.principal.as_str()).collect();
    assert_eq!(principals, [ADMIN]);
}

async fn lock_urgently(ledger: &Ledger, who: &str) -> Arc<State> {
    let operation = operation(ledger, ADMIN);
    ledger.change_urgently(&operation, |draft| draft.lock(&who.parse().unwrap(), "test")).await.unwrap().0
}

async fn an_urgent_change_passes_every_change_that_waits(db: TestDatabase) {
    let (ledger, _) = two_replicas(&db).await;
    let operation = operation(&ledger, ADMIN);
    let mut urgent_revision = None;
    // One routine change is being drafted, and another waits behind it.
    let drafting = ledger.change(&operation, |draft| {
        if urgent_revision.is_none() {
            urgent_revision = Some(Handle::current().block_on(lock_urgently(&ledger, BEN)).revision);
        }
        draft.lock(&CY.parse().unwrap(), "test")
    });
    let (drafted, waited) = tokio::join!(drafting, lock(&ledger, ADMIN, "dee@acme.example"));
    waited.unwrap();
    assert_eq!(urgent_revision, Some(2));
    assert_eq!(locked(&drafted.unwrap().0), [BEN, CY]);
}

async fn a_lock_needs_nothing_that_searches_or_audit_writers_hold(db: TestDatabase) {
    let (ledger, other) = two_replicas(&db).await;
    ledger.flush_audit().await.unwrap();
    let pools = &ledger.store().pools;
    let mut held = Vec::new();
    let shared = if db.database.is_postgres() { vec![&pools.reads] } else { vec![&pools.reads, &pools.writes] };
    for pool in shared.into_iter().chain([&pools.searches]) {
        for _ in 0..pool.options().get_max_connections() {
            held.push(pool.acquire().await.unwrap());
        }
    }
    // SQLite has no lock on a row.
    let mut audit_writer = db.connect().await;
    if db.database.is_postgres() {
        sqlx::raw_sql("BEGIN; UPDATE audit_ends SET id = id").execute(&mut audit_writer).await.unwrap();
    }

    assert_eq!(locked(&*lock_urgently(&ledger, BEN).await), [BEN]);
    other.refresh().await.unwrap();
    assert_eq!(locked(&other.authority().last_known()), [BEN]);
    ledger.lead(crate::Lease::automation(), async || ()).await;
}

#[test]
fn a_slow_answer_is_not_taken_for_a_wrong_clock() {
    let skew = |theirs| least_skew(at_second(100), at_second(theirs), at_second(110));
    assert_eq!([skew(100), skew(105), skew(110)], [SignedDuration::ZERO; 3]);
    assert_eq!([skew(90), skew(114)], [SignedDuration::from_secs(10), SignedDuration::from_secs(-4)]);
}
