//! Waiting for clusters to enforce a change.

use std::{collections::BTreeSet, time::Instant};

use anyhow::{Result, bail};
use itertools::Itertools;
use keelward_policy::syntax::Duration;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    client::Client,
    output::{cell, each, progress_bar, say},
};

pub const PATIENCE: Duration = Duration::from_secs(600);

#[derive(clap::Args)]
pub struct Wait {
    /// Return when every reachable cluster enforces the change, and fail if a deny or an Action cannot take effect
    #[arg(long)]
    wait: bool,
    /// How long to wait
    #[arg(long, default_value_t = PATIENCE, value_name = "TIME", requires = "wait")]
    timeout: Duration,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Enforcement {
    pub cluster: Option<String>,
    pub revoked: bool,
    pub enforced: bool,
    pub reachable: bool,
    beyond_ceiling: Vec<String>,
    objects: u64,
    remaining: u64,
    pub message: String,
}

impl Enforcement {
    pub fn name(&self) -> &str {
        self.cluster.as_deref().unwrap_or("a cluster that you may not see")
    }
}

/// Asks until `is_done` holds of every cluster or time is up, and returns the last answer.
pub async fn until(
    client: &Client,
    revision: &Value,
    patience: Duration,
    is_done: impl Fn(&Enforcement) -> bool,
) -> Result<Vec<Enforcement>> {
    let query = "query($revision: Int!) { enforcement(revision: $revision) { cluster revoked enforced reachable beyondCeiling objects remaining message } }";
    let (began, bar) = (Instant::now(), progress_bar("writing RBAC"));
    loop {
        let clusters: Vec<Enforcement> = client.call_as(query, json!({"revision": revision})).await?;
        if clusters.iter().all(&is_done) || began.elapsed() > patience.unsigned() {
            return Ok(clusters);
        }
        let (objects, remaining) = clusters
            .iter()
            .fold((0, 0), |(all, left), one| (all + one.objects.max(one.remaining), left + one.remaining));
        bar.set_length(objects);
        bar.set_position(objects - remaining);
        tokio::time::sleep(std::time::Duration::from_millis(50)).await;
    }
}

impl Wait {
    /// Waits for a change to the policy. `applied` is the server's answer, and `objects` are those that it was about.
    pub async fn for_policy(&self, client: &Client, applied: &Value, objects: &BTreeSet<String>) -> Result<()> {
        if !self.wait {
            return Ok(());
        }
        let denies = each(&applied["notInForce"]).filter(|inert| inert["deny"] == true);
        let mut faults =
            denies.map(|deny| format!("{}: {}", cell(&deny["object"]), cell(&deny["reason"]))).collect_vec();
        for cluster in self.for_revision(client, &applied["revision"]).await? {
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

    /// Returns where each cluster stands, or nothing without `--wait`.
    pub async fn for_revision(&self, client: &Client, revision: &Value) -> Result<Vec<Enforcement>> {
        if !self.wait {
            return Ok(Vec::new());
        }
        let clusters = until(client, revision, self.timeout, |cluster| cluster.enforced || !cluster.reachable).await?;
        let (slow, away): (Vec<_>, Vec<_>) =
            clusters.iter().filter(|cluster| !cluster.enforced).partition(|cluster| cluster.reachable);
        for cluster in away {
            let (name, why) = (cluster.name(), &cluster.message);
            match &cluster.beyond_ceiling[..] {
                [] => {
                    say(format!("warning: the gateway enforces the change, but the RBAC of {name} does not yet: {why}"))
                }
                actions => say(format!("warning: {name} does not enforce {}: {why}", actions.join(", "))),
            }
        }
        if !slow.is_empty() {
            let slow = slow.iter().map(|cluster| format!("{} {}", cluster.name(), cluster.message)).join("; ");
            bail!("the change is stored, and after {} it is still being written to: {}", self.timeout, slow.trim_end());
        }
        Ok(clusters)
    }
}
