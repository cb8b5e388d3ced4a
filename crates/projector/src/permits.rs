//! Getting permits, and keeping them while work is tried again. One piece of work leaves one audit record, however
//! often the cluster fails it.

use std::{collections::BTreeSet, sync::Arc};

use futures::{
    FutureExt, TryFutureExt,
    future::{BoxFuture, Shared},
};
use keelward_authority::{
    Decision, Permit, Result, Snapshot, SystemActor,
    actions::{ProjectorTask, ProjectorWrite},
};
use keelward_kubernetes::rbac::Kind;
use keelward_policy::{
    rbac::{Id, Plan},
    syntax::Name,
};

/// Decides a task, in an operation of its own.
fn decide(
    actor: &SystemActor,
    state: &Snapshot,
    cluster: &Name,
    task: ProjectorTask,
) -> Result<Decision<ProjectorWrite>> {
    let doing = match task {
        ProjectorTask::SyncRbac | ProjectorTask::RepairRbac(_) | ProjectorTask::SyncAdmission => "sync",
        ProjectorTask::RenewTokens | ProjectorTask::RotateTokens => "renew",
        ProjectorTask::RevokeOldTokens | ProjectorTask::Configure => "tidy",
        ProjectorTask::Uninstall => "uninstall",
        ProjectorTask::ReportPolicyStatus => "report",
    };
    ProjectorWrite::decide(&actor.operation(doing), state, cluster, task)
}

/// The permit for one piece of work, from its first attempt until it is released.
#[derive(Default)]
pub(crate) struct HeldPermit {
    held: Option<Held>,
}

struct Held {
    task: ProjectorTask,
    /// An attempt is dropped when its cluster fails, perhaps while its record is being written. The next attempt must
    /// wait for that record and not write another, so the future is kept and not only its result.
    recording: Shared<BoxFuture<'static, Result<Arc<Permit<ProjectorWrite>>>>>,
}

impl HeldPermit {
    /// The permit of an earlier attempt at the same task, or else a new one.
    pub async fn get_or_record(
        &mut self,
        actor: &SystemActor,
        cluster: &Name,
        task: ProjectorTask,
    ) -> Result<Arc<Permit<ProjectorWrite>>> {
        let recording = match &self.held {
            Some(held) if held.task == task => held.recording.clone(),
            _ => {
                let state = actor.authority().state()?;
                let decision = decide(actor, &state, cluster, task.clone())?;
                let recording = decision.record().map_ok(Arc::new).boxed().shared();
                self.held = Some(Held { task, recording: recording.clone() });
                recording
            }
        };
        let permit = recording.await;
        if permit.is_err() {
            self.release();
        }
        permit
    }

    /// Says that the work is done, or is not needed any more.
    pub fn release(&mut self) {
        self.held = None;
    }
}

/// Records that a plan is about to be carried out. The record of a repair names the first object that is put right.
pub(crate) async fn record_plan(
    actor: &SystemActor,
    state: &Snapshot,
    cluster: &Name,
    plan: &Plan,
    is_repair: bool,
) -> Result<Permit<ProjectorWrite>> {
    let mut task = ProjectorTask::SyncRbac;
    if is_repair && let Some(step) = plan.revocations.first().or(plan.grants.first()) {
        task = ProjectorTask::RepairRbac(format!("{} {}", Kind::of(step).name(), step.id()));
    }
    let reason = format!("{} to revoke, {} to grant", plan.revocations.len(), plan.grants.len());
    let permit = decide(actor, state, cluster, task)?.because(reason).record().await?;
    if let ProjectorTask::RepairRbac(object) = &permit.task {
        let span = permit.operation().span();
        span.in_scope(|| tracing::warn!(%cluster, object = object.as_str(), "repairing RBAC that was changed by hand"));
    }
    Ok(permit)
}

/// The permit of a plan that failed, with the objects that it left unwritten.
pub(crate) struct UnfinishedPlan {
    permit: Permit<ProjectorWrite>,
    objects: BTreeSet<(Kind, Id)>,
}

impl UnfinishedPlan {
    pub fn new(permit: Permit<ProjectorWrite>, remaining: &Plan) -> Self {
        Self { permit, objects: objects_of(remaining) }
    }

    /// The permit, if the plan only tries the same objects again. Any other object is new work, and is recorded.
    pub fn permit_for(self, plan: &Plan) -> Option<Permit<ProjectorWrite>> {
        if objects_of(plan).is_subset(&self.objects) { Some(self.permit) } else { None }
    }
}

fn objects_of(plan: &Plan) -> BTreeSet<(Kind, Id)> {
    plan.revocations.iter().chain(&plan.grants).map(|step| (Kind::of(step), step.id().clone())).collect()
}

#[cfg(test)]
mod tests {
    use std::{
        sync::atomic::{AtomicUsize, Ordering},
        time::Duration,
    };

    use async_trait::async_trait;
    use keelward_authority::{
        Settings,
        audit::{AuditSink, Record},
        testing::TestAuthority,
    };
    use keelward_policy::rbac::Rbac;
    use tokio::time::{sleep, timeout};

    use super::*;
    use crate::fixtures::{POLICY, rbac, role};

    fn prod() -> Name {
        "prod".parse().unwrap()
    }

    fn recorded_actions(test: &TestAuthority) -> Vec<String> {
        test.audit.take().into_iter().map(|record| record.action).collect()
    }

    fn plan_to_write(roles: &[&str]) -> Plan {
        Plan::between(&Rbac::default(), &rbac(roles.iter().map(|name| role(name, &["get"]))))
    }

    #[tokio::test]
    async fn attempts_at_one_piece_of_work_share_one_record() {
        let test = TestAuthority::new(POLICY);
        let actor = &test.actors.projector;
        let mut held = HeldPermit::default();
        for _ in 0..3 {
            assert!(held.get_or_record(actor, &prod(), ProjectorTask::RenewTokens).await.is_ok());
        }
        assert_eq!(recorded_actions(&test), ["cluster/renew"]);

        assert!(held.get_or_record(actor, &prod(), ProjectorTask::RotateTokens).await.is_ok());
        held.release();
        assert!(held.get_or_record(actor, &prod(), ProjectorTask::RotateTokens).await.is_ok());
        assert_eq!(recorded_actions(&test), ["cluster/rotate", "cluster/rotate"]);
    }

    #[tokio::test]
    async fn new_tokens_are_not_permitted_until_their_record_is_durable() {
        let test = TestAuthority::new(POLICY);
        let actor = &test.actors.projector;
        let mut held = HeldPermit::default();
        test.audit.set_down(true);
        assert!(held.get_or_record(actor, &prod(), ProjectorTask::RenewTokens).await.is_err());
        test.audit.set_down(false);
        assert!(held.get_or_record(actor, &prod(), ProjectorTask::RenewTokens).await.is_ok());
    }

    /// Takes a record at once, and says a second later that it is durable.
    #[derive(Default)]
    struct SlowAudit {
        records: AtomicUsize,
    }

    #[async_trait]
    impl AuditSink for SlowAudit {
        fn queue(&self, _: Record) -> Result<()> {
            self.records.fetch_add(1, Ordering::Relaxed);
            Ok(())
        }

        async fn write(&self, record: Record) -> Result<()> {
            self.queue(record)?;
            sleep(Duration::from_secs(1)).await;
            Ok(())
        }
    }

    #[tokio::test(start_paused = true)]
    async fn an_attempt_that_is_dropped_while_it_is_recorded_leaves_its_record_to_the_next() {
        let audit = Arc::new(SlowAudit::default());
        #[expect(clippy::disallowed_methods, reason = "the fixture has another audit log")]
        let (_publisher, actors) = keelward_authority::start(Settings::default(), audit.clone());
        let cluster = prod();
        let mut held = HeldPermit::default();

        let first = held.get_or_record(&actors.projector, &cluster, ProjectorTask::RenewTokens);
        assert!(timeout(Duration::from_millis(10), first).await.is_err());
        assert!(held.get_or_record(&actors.projector, &cluster, ProjectorTask::RenewTokens).await.is_ok());
        assert_eq!(audit.records.load(Ordering::Relaxed), 1);
    }

    #[tokio::test]
    async fn a_repair_is_recorded_with_its_first_object() {
        let test = TestAuthority::new(POLICY);
        let plan = plan_to_write(&["a/one", "a/two"]);
        for is_repair in [false, true] {
            assert!(record_plan(&test.actors.projector, &test.state(), &prod(), &plan, is_repair).await.is_ok());
        }
        let records = test.audit.take();
        assert_eq!(records[0].action, "rbac/sync");
        assert_eq!(records[0].name, "");
        assert_eq!(records[1].action, "rbac/repair");
        assert_eq!(records[1].name, "Role a/one");
        assert_eq!(records[1].reason, "0 to revoke, 2 to grant");
    }

    #[tokio::test]
    async fn a_failed_plans_permit_serves_only_for_what_it_left() {
        let test = TestAuthority::new(POLICY);
        let left = plan_to_write(&["a/one", "a/two"]);
        for (next, is_retry) in [(plan_to_write(&["a/two"]), true), (plan_to_write(&["a/two", "b/new"]), false)] {
            let permit = record_plan(&test.actors.projector, &test.state(), &prod(), &left, false).await.unwrap();
            assert_eq!(UnfinishedPlan::new(permit, &left).permit_for(&next).is_some(), is_retry);
        }
    }
}
