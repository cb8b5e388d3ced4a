//! Taking expired subjects out of Keelward's bindings, when the server does not.

use std::time::Duration;

use jiff::Timestamp;
use keelward_authority::time_until;
use keelward_fleet::{Failure, Writer};
use keelward_kubernetes::rbac::{
    Kind,
    expiry::{EXPIRES, take_out_expired},
};
use keelward_policy::{
    catalogue::RBAC_GROUP,
    rbac::{Id, MANAGED_BY},
};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::Value;
use tokio::time::timeout;

use crate::{dialing::Dialer, tokens::Tokens};

/// A server that is connected has this long to do it first. So an agent whose clock is a little ahead does not take out
/// what the server then puts back.
const SERVERS_TURN: Duration = Duration::from_secs(30);
/// How often the cluster is looked at without the server, if no deadline is nearer. A write that was under way, or
/// another agent, may have brought a new one.
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
const RETRY_DELAY: Duration = Duration::from_secs(1);

#[derive(Deserialize)]
struct List {
    items: Vec<Value>,
}

/// Watches the clock for one cluster.
pub(crate) struct Sweeper<'a> {
    pub tokens: &'a Tokens,
    pub dialer: &'a Dialer,
}

impl Sweeper<'_> {
    /// Runs for ever.
    pub async fn run(&self) {
        let mut has_warned = false;
        loop {
            let is_connected = self.dialer.is_connected();
            let delay = if is_connected { SERVERS_TURN } else { Duration::ZERO };
            let outcome = self.sweep(Timestamp::now() - delay).await;
            let pause = match &outcome {
                Ok(_) if is_connected => SERVERS_TURN,
                Ok(Some(next)) => time_until(*next).min(LONGEST_PAUSE),
                Ok(None) => LONGEST_PAUSE,
                Err(failure) => {
                    if !has_warned {
                        tracing::warn!(%failure, "cannot take out expired grants");
                    }
                    if failure.code() == Some(401) {
                        self.tokens.note_refusal();
                    }
                    RETRY_DELAY
                }
            };
            has_warned = outcome.is_err();
            let _ = timeout(pause, self.next_loss(is_connected)).await;
        }
    }

    /// Returns when a connection ends, which may have brought new deadlines.
    async fn next_loss(&self, was_connected: bool) {
        if !was_connected {
            self.dialer.next_connection().await;
        }
        self.dialer.disconnected().await;
    }

    /// Takes out whoever had expired by then, and returns the next deadline. One binding that cannot be written does
    /// not spare the others.
    async fn sweep(&self, moment: Timestamp) -> Result<Option<Timestamp>, Failure> {
        let projector = self.tokens.as_projector();
        let selector = format!("{}%3D{},{EXPIRES}", MANAGED_BY.0, MANAGED_BY.1);
        let mut deadlines = Vec::new();
        let mut last_failure = None;
        for kind in [Kind::ClusterRoleBinding, Kind::RoleBinding] {
            let url = format!("/apis/{RBAC_GROUP}/v1/{}?labelSelector={selector}", kind.plural());
            for mut binding in projector.writer.get::<List>(&url).await?.items {
                let id = id_of(&binding);
                let Ok(expiry) = take_out_expired(&mut binding, moment) else {
                    tracing::warn!(binding = %id, "its annotation {EXPIRES} cannot be read");
                    continue;
                };
                deadlines.extend(expiry.next);
                if expiry.removed.is_empty() {
                    continue;
                }
                match shrink(&projector.writer, &kind.path(&id), &binding).await {
                    Ok(()) => tracing::info!(binding = %id, subjects = ?expiry.removed, "took out an expired grant"),
                    Err(failure) => last_failure = Some(failure),
                }
            }
        }
        match last_failure {
            Some(failure) => Err(failure),
            None => Ok(deadlines.into_iter().min()),
        }
    }
}

fn id_of(binding: &Value) -> Id {
    let field = |name: &str| binding["metadata"][name].as_str().map(String::from);
    Id { namespace: field("namespace"), name: field("name").unwrap_or_default() }
}

/// The binding has the version and the UID that it was read with, so this cannot bring back what has gone since.
async fn shrink(writer: &Writer<'_>, path: &str, binding: &Value) -> Result<(), Failure> {
    match writer.replace::<IgnoredAny>(path, binding).await {
        Ok(_) => Ok(()),
        Err(failure) if failure.rules_out_replacing() => writer.delete_at_once(path).await,
        Err(failure) => Err(failure),
    }
}
