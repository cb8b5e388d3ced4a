//! How far clusters have come with a revision.

use std::time::Duration;

use keelward_authority::{
    Cluster, Operation, Result, Right, State,
    actions::{Look, Sight},
};
use keelward_projector::{Owed, Status};
use tokio::time::{Instant, sleep};

use crate::control::Control;

const POLL_INTERVAL: Duration = Duration::from_millis(25);
/// Reading the statuses of a large fleet must not take the processor from the projector that is being waited for.
const POLL_INTERVAL_PER_CLUSTER: Duration = Duration::from_micros(100);
/// A client that wants to wait for longer asks again, and can show progress in between.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(1);

/// How far one cluster has come with a revision.
pub struct Enforcement {
    /// Its name, if the caller may see it.
    pub cluster: Option<String>,
    /// It gives nothing that the revision takes away.
    pub is_revoked: bool,
    /// It also gives all that the revision adds.
    pub is_enforced: bool,
    /// False if waiting will not help: the cluster does not answer, or it needs a cluster admin.
    pub is_reachable: bool,
    /// The Actions that it will not enforce until a cluster admin raises its ceiling.
    pub beyond_ceiling: Vec<String>,
    /// How many RBAC objects it should hold.
    pub objects: usize,
    /// How many writes remain.
    pub remaining: usize,
    /// Why it is not in sync, if the caller may know.
    pub message: String,
}

/// Where each cluster stands with a revision. It answers when all that can be reached enforce it, or after a second.
pub async fn enforcement(control: &Control, operation: &Operation, revision: i64) -> Result<Vec<Enforcement>> {
    let state = operation.state()?;
    operation.look(&state, Look::Enforcement)?;
    let clusters: Vec<&Cluster> = state.records.clusters.values().filter(|cluster| !cluster.removing).collect();

    let began = Instant::now();
    let is_settled = |status: &Status| status.synced >= revision || status.is_blocked;
    let mut statuses = control.cluster_statuses(&clusters).await?;
    while !statuses.iter().all(is_settled) && began.elapsed() < ANSWER_TIMEOUT {
        sleep(POLL_INTERVAL + POLL_INTERVAL_PER_CLUSTER * clusters.len() as u32).await;
        statuses = control.cluster_statuses(&clusters).await?;
    }
    let pairs = clusters.into_iter().zip(statuses);
    Ok(pairs.map(|(cluster, status)| enforcement_in(operation, &state, cluster, status, revision)).collect())
}

fn enforcement_in(
    operation: &Operation,
    state: &State,
    cluster: &Cluster,
    status: Status,
    revision: i64,
) -> Enforcement {
    let sight = operation.sight(state, cluster);
    // Whoever locks someone must learn where the lock does not hold yet.
    let may_know_name = sight != Sight::Hidden || operation.allows(state, Right::Lock);
    let beyond_ceiling = state.policy.actions_carrying(&status.missing_rules);
    let is_synced = status.synced >= revision;
    let needs_admin = is_synced && !beyond_ceiling.is_empty();
    Enforcement {
        cluster: if may_know_name { Some(cluster.name.to_string()) } else { None },
        is_revoked: status.planned >= revision && matches!(&status.owed, Owed::To(subjects) if subjects.is_empty()),
        is_enforced: is_synced && !needs_admin,
        is_reachable: !status.is_blocked && !needs_admin,
        beyond_ceiling: beyond_ceiling.iter().map(ToString::to_string).collect(),
        objects: status.objects,
        remaining: status.remaining,
        message: if sight == Sight::Whole { status.message } else { String::new() },
    }
}

/// Polls a cluster's status until `is_done` or the time is up, and returns the last one seen either way.
pub(super) async fn await_status(
    control: &Control,
    cluster: &Cluster,
    limit: Duration,
    is_done: impl Fn(&Status) -> bool,
) -> Result<Status> {
    let began = Instant::now();
    loop {
        let status = control.cluster_status(cluster).await?;
        if is_done(&status) || began.elapsed() >= limit {
            return Ok(status);
        }
        sleep(POLL_INTERVAL).await;
    }
}
