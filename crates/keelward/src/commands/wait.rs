//! Waiting for clusters to enforce a change.
//!
//! The gateway enforces a change as soon as it is stored. A cluster's own RBAC, which decides for those who sign in
//! directly, follows when the server has written it.

use std::{collections::BTreeSet, time::Instant};

use anyhow::{Result, bail};
use keelward_policy::syntax::Duration;

use crate::{
    client::{
        ApiError, Client,
        graphql::{clusters::Enforcement, policy::Applied, scalars::Int},
    },
    output::{Cell, progress_bar, say},
};

/// How long to wait for the clusters, unless `--timeout` says otherwise.
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);

const POLL_INTERVAL: std::time::Duration = std::time::Duration::from_millis(50);
/// The limit on requests always has room again after this long.
const PAUSE_PAST_LIMIT: std::time::Duration = std::time::Duration::from_secs(1);

// The `--wait` and `--timeout` flags.
#[derive(clap::Args)]
pub struct Wait {
    /// Return when every reachable cluster enforces the change, and fail if a deny or an Action cannot take effect
    #[arg(long)]
    wait: bool,
    /// How long to wait
    #[arg(long, default_value_t = DEFAULT_TIMEOUT, value_name = "TIME", requires = "wait")]
    timeout: Duration,
}

/// Asks until `is_done` holds of every cluster or time is up, and returns the last answer in either case.
pub async fn poll_enforcement(
    client: &Client,
    revision: Int,
    timeout: Duration,
    is_done: impl Fn(&Enforcement) -> bool,
) -> Result<Vec<Enforcement>> {
    let began = Instant::now();
    let bar = progress_bar("writing RBAC");
    loop {
        let clusters = match client.enforcement(revision).await {
            Err(error) if is_past_limit(&error) && began.elapsed() <= timeout.unsigned() => {
                tokio::time::sleep(PAUSE_PAST_LIMIT).await;
                continue;
            }
            answer => answer?,
        };
        if clusters.iter().all(&is_done) || began.elapsed() > timeout.unsigned() {
            return Ok(clusters);
        }

        // Deletions are writes too, so a cluster can have more writes remaining than it has objects.
        let total: usize = clusters.iter().map(|cluster| cluster.objects.0.max(cluster.remaining.0)).sum();
        let remaining: usize = clusters.iter().map(|cluster| cluster.remaining.0).sum();
        bar.set_length(total as u64);
        bar.set_position((total - remaining) as u64);
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

fn is_past_limit(error: &anyhow::Error) -> bool {
    error.downcast_ref::<ApiError>().is_some_and(|error| error.code == "RATE_LIMITED")
}

impl Wait {
    /// With `--wait`, waits for a change to the policy, and fails if a deny or an Action in it has no effect.
    ///
    /// `objects` names those that the change was about, such as `Action widgets-read`.
    pub async fn for_policy(&self, client: &Client, applied: &Applied, objects: &BTreeSet<String>) -> Result<()> {
        if !self.wait {
            return Ok(());
        }

        let mut faults = Vec::new();
        for inactive in &applied.not_in_force {
            if inactive.deny {
                faults.push(format!("{}: {}", inactive.object.cell(), inactive.reason.cell()));
            }
        }
        for cluster in self.for_revision(client, applied.revision).await? {
            let name = cluster.name();
            for action in cluster.beyond_ceiling.iter().filter(|action| objects.contains(*action)) {
                faults
                    .push(format!("{action}: it is over the ceiling of {name}, which `keelward cluster apply` raises"));
            }
        }

        if !faults.is_empty() {
            bail!("the change is stored, but this is not in force:\n  {}", faults.join("\n  "));
        }
        Ok(())
    }

    /// With `--wait`, waits for a revision and returns where each cluster stands. Without it, returns no clusters.
    ///
    /// A cluster for which waiting will not help gets a warning. One that is too slow is an error.
    pub async fn for_revision(&self, client: &Client, revision: Int) -> Result<Vec<Enforcement>> {
        if !self.wait {
            return Ok(Vec::new());
        }
        let clusters = poll_enforcement(client, revision, self.timeout, Enforcement::is_settled).await?;

        let mut too_slow = Vec::new();
        for cluster in clusters.iter().filter(|cluster| !cluster.enforced) {
            if cluster.reachable {
                too_slow.push(format!("{} {}", cluster.name(), cluster.message));
            } else {
                warn_of_unreachable(cluster);
            }
        }

        if !too_slow.is_empty() {
            let names = too_slow.join("; ");
            bail!(
                "the change is stored, and after {} it is still being written to: {}",
                self.timeout,
                names.trim_end()
            );
        }
        Ok(clusters)
    }
}

fn warn_of_unreachable(cluster: &Enforcement) {
    let name = cluster.name();
    let why = &cluster.message;
    if cluster.beyond_ceiling.is_empty() {
        say(format!("warning: the gateway enforces the change, but the RBAC of {name} does not yet: {why}"));
    } else {
        say(format!("warning: {name} does not enforce {}: {why}", cluster.beyond_ceiling.join(", ")));
    }
}
