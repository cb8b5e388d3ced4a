//! Plans, carried out against a cluster that only takes notes.

use std::time::Duration;

use async_trait::async_trait;
use keelward_fleet::Failure;
use keelward_policy::{
    Invalid,
    rbac::{Plan, Rbac, Step},
};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use super::{AUTHORIZER_LAG, MOST_ROLES_IN_A_ROUND, MOST_WRITES_IN_FLIGHT, Phase, StepWriter, carry_out};
use crate::fixtures::{answered, binding, rbac, role};

const WRITE_TIME: Duration = Duration::from_millis(10);

#[derive(Default)]
struct FakeCluster {
    /// The one write that fails, and how.
    failing: Option<(&'static str, Failure)>,
    /// Each write, such as `revoke a/role`, with when it began.
    begun: Mutex<Vec<(String, Instant)>>,
}

impl FakeCluster {
    fn failing(write: &'static str, failure: Failure) -> Self {
        Self { failing: Some((write, failure)), ..Self::default() }
    }

    fn writes(&self) -> Vec<String> {
        self.begun.lock().iter().map(|(write, _)| write.clone()).collect()
    }

    fn grants(&self) -> Vec<String> {
        self.writes().into_iter().filter(|write| write.starts_with("grant")).collect()
    }

    /// Whether one write was answered before another began.
    fn finished_before(&self, first: &str, second: &str) -> bool {
        let begun = self.begun.lock();
        let began = |wanted: &str| begun.iter().find(|(write, _)| write == wanted).expect(wanted).1;
        began(first) + WRITE_TIME <= began(second)
    }
}

#[async_trait]
impl StepWriter for FakeCluster {
    async fn write(&self, step: &Step, phase: Phase) -> Result<(), Failure> {
        let verb = if phase == Phase::Revoking { "revoke" } else { "grant" };
        let write = format!("{verb} {}", step.id());
        self.begun.lock().push((write.clone(), Instant::now()));
        sleep(WRITE_TIME).await;
        match &self.failing {
            Some((failing, failure)) if *failing == write => Err(failure.clone()),
            _ => Ok(()),
        }
    }
}

/// Ana leaves a binding and Ben joins it, while its Role loses one rule and gains another.
fn handover() -> Plan {
    let has = rbac([role("a/role", &["get"]), binding("a/binding", "role", &["ana"])]);
    let wants = rbac([role("a/role", &["list"]), binding("a/binding", "role", &["ben"])]);
    Plan::between(&has, &wants)
}

/// So many Roles, each with a binding, in namespaces of their own.
fn many(count: usize) -> Rbac {
    rbac((0..count).flat_map(|n| {
        [role(&format!("n{n:04}/role"), &["get"]), binding(&format!("n{n:04}/binding"), "role", &["ana"])]
    }))
}

#[tokio::test(start_paused = true)]
async fn roles_shrink_then_bindings_shrink_then_roles_grow_then_bindings_grow() {
    let cluster = FakeCluster::default();
    let outcome = carry_out(&cluster, handover(), &|| true).await;
    assert_eq!(outcome.done, 4);
    assert!(cluster.finished_before("revoke a/role", "revoke a/binding"));
    assert!(cluster.finished_before("revoke a/binding", "grant a/role"));
    assert!(cluster.finished_before("grant a/role", "grant a/binding"));
}

#[tokio::test(start_paused = true)]
async fn a_plan_that_is_not_wanted_any_more_still_revokes_and_waits_for_the_authorizer() {
    let cluster = FakeCluster::default();
    let began = Instant::now();
    carry_out(&cluster, handover(), &|| false).await;
    assert_eq!(cluster.writes(), ["revoke a/role", "revoke a/binding"]);
    assert!(began.elapsed() >= 2 * WRITE_TIME + AUTHORIZER_LAG);
}

#[tokio::test(start_paused = true)]
async fn nothing_is_granted_that_could_combine_with_a_failed_revocation() {
    let has = rbac([binding("old", "gone", &["ana"]), binding("a/old", "gone", &["ana"])]);
    let wants = rbac(["new", "a/new", "b/new"].map(|name| role(name, &["get"])));
    let cases = [
        ("nothing", answered(500), vec!["grant new", "grant a/new", "grant b/new"]),
        ("revoke a/old", answered(500), vec!["grant b/new"]),
        ("revoke a/old", Invalid::new("it cannot be addressed").into(), vec!["grant b/new"]),
        ("revoke a/old", answered(429), vec![]),
        ("revoke old", answered(500), vec![]),
    ];
    for (failing, failure, expected) in cases {
        let cluster = FakeCluster::failing(failing, failure.clone());
        carry_out(&cluster, Plan::between(&has, &wants), &|| true).await;
        assert_eq!(cluster.grants(), expected, "{failing}: {failure}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_binding_is_not_written_if_its_role_could_not_be() {
    let cluster = FakeCluster::failing("grant n0000/role", answered(403));
    let outcome = carry_out(&cluster, Plan::between(&Rbac::default(), &many(2)), &|| true).await;
    assert_eq!(cluster.writes(), ["grant n0000/role", "grant n0001/role", "grant n0001/binding"]);
    assert_eq!(outcome.failed.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn bindings_that_are_ready_go_before_further_roles() {
    let cluster = FakeCluster::default();
    carry_out(&cluster, Plan::between(&Rbac::default(), &many(MOST_ROLES_IN_A_ROUND + 1)), &|| true).await;
    let last_role = format!("grant n{MOST_ROLES_IN_A_ROUND:04}/role");
    assert!(cluster.finished_before("grant n0000/binding", &last_role));
}

#[tokio::test(start_paused = true)]
async fn writes_in_flight_are_awaited_when_the_plan_stops_being_wanted() {
    let cluster = FakeCluster::default();
    let began = Instant::now();
    let plan = Plan::between(&Rbac::default(), &many(20));
    let outcome = carry_out(&cluster, plan, &|| began.elapsed() < WRITE_TIME).await;
    assert_eq!(cluster.writes().len(), MOST_WRITES_IN_FLIGHT);
    assert_eq!(outcome.done, MOST_WRITES_IN_FLIGHT);
}

#[tokio::test(start_paused = true)]
async fn the_time_limit_stops_grants_and_never_revocations() {
    let large = many(1000);
    let granting = carry_out(&FakeCluster::default(), Plan::between(&Rbac::default(), &large), &|| true).await;
    assert!((1..large.len()).contains(&granting.done));

    let revoking = carry_out(&FakeCluster::default(), Plan::between(&large, &Rbac::default()), &|| true).await;
    assert_eq!(revoking.done, large.len());
}
