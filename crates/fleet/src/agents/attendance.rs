//! Which agents of a cluster are connected, in the terms of a status or a refusal.

use std::{collections::BTreeSet, fmt, net::IpAddr};

use itertools::Itertools;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// An agent, as a cluster's status shows it. This is a stored format.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ConnectedAgent {
    /// What it calls its pod or its machine.
    pub host: String,
    /// What it says its release is.
    pub version: String,
    /// Where its connection came from, which behind a proxy is the proxy.
    pub address: IpAddr,
    /// When it connected.
    pub connected_at: Timestamp,
}

/// Which agents of a cluster take requests.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Attendance {
    /// Those that do, the longest connected first.
    pub agents: Vec<ConnectedAgent>,
    /// Since when none has, if that is known yet.
    pub none_since: Option<Timestamp>,
    /// The addresses of the replicas that this one cannot reach, and whose agents it therefore cannot see.
    pub unreachable_replicas: BTreeSet<String>,
}

/// Why a request cannot be sent.
#[derive(Debug, thiserror::Error)]
pub(crate) struct NoAgent(pub Attendance);

impl fmt::Display for NoAgent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.explain_absence())
    }
}

impl Attendance {
    /// Whether there is no agent, and this process has not seen the last one go.
    pub fn lacks_history(&self) -> bool {
        self.agents.is_empty() && self.none_since.is_none()
    }

    /// Says that no agent is connected, and since when.
    pub fn explain_absence(&self) -> String {
        let mut text = "no agent is connected".to_owned();
        if let Some(since) = self.none_since {
            text += &format!(", and none has been since {since:.0}");
        }
        if !self.unreachable_replicas.is_empty() {
            let addresses = self.unreachable_replicas.iter().join(" or ");
            text += &format!(", unless to the replica at {addresses}, which this one cannot reach");
        }
        text
    }
}
