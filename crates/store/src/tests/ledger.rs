//! Two replicas that change one ledger.

use std::sync::Arc;

use keelward_authority::{Error, Operation, Result, Settings, State, audit::Outcome, testing::caller};
use keelward_policy::load::{Bundle, Source};
use tokio::runtime::Handle;

use super::fixtures::{ADMIN, POLICY, TestDatabase, audit_permit, on_both_databases};
use crate::{audit::Filter, ledger::Ledger};

const FIRST_ADMIN: &str = "keelward:admin";
const BEN: &str = "ben@acme.example";
const CY: &str = "cy@acme.example";

on_both_databases!(
    a_change_that_loses_a_race_runs_again_on_what_the_winner_wrote,
    a_change_is_judged_by_what_another_replica_has_just_committed,
);

/// Starts two replicas on one database, whose revision 1 is [`POLICY`].
async fn two_replicas(db: &TestDatabase) -> (Arc<Ledger>, Arc<Ledger>) {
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
    let permit = audit_permit();
    let locks = Filter { action: Some("platform/lock/write".into()), ..Filter::default() };
    let entries = first.store().audit(&permit, &locks, 10).await.unwrap();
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
    assert_eq!(second.store().revision().await.unwrap(), 3);

    second.flush_audit().await.unwrap();
    let refusals = Filter { outcome: Some(Outcome::Refused), ..Filter::default() };
    let entries = first.store().audit(&audit_permit(), &refusals, 10).await.unwrap();
    let principals: Vec<&str> = entries.iter().map(|entry| entry.record.principal.as_str()).collect();
    assert_eq!(principals, [ADMIN]);
}
