//! Keeping a connected agent's key current, and finding out when it has ended.

use std::time::Duration;

use http::{Method, Request};
use http_body_util::{BodyExt, Limited};
use jiff::Timestamp;
use keelward_authority::{AgentKey, Authority, Cluster, Permit, Topic, actions::ConnectAgent, time_until};
use keelward_tunnel::protocol::{KEYS_PATH, KeyRequest, Keys};
use tokio::time::timeout;

use super::{registry::AgentRegistry, route::Route};
use crate::{
    body::{Body, BoxError, full_body},
    connection::AGENT_URL,
    failure::causes,
};

const ANSWER_TIMEOUT: Duration = Duration::from_secs(5);
const LARGEST_ANSWER: usize = 16 << 10;
/// After `cluster rotate`, an agent that was connected has this long to give a new key.
const ROTATION_GRACE: Duration = Duration::from_secs(15);
const ROTATION_RETRY_DELAY: Duration = Duration::from_secs(1);
const RENEWAL_RETRY_DELAY: Duration = Duration::from_secs(60);

/// Looks after the key of one agent.
pub(super) struct Keeper<'a> {
    pub authority: &'a Authority,
    pub registry: &'a dyn AgentRegistry,
    pub permit: &'a Permit<ConnectAgent>,
    pub route: &'a Route,
}

impl Keeper<'_> {
    /// Returns, with the reason, when the agent may no longer speak for its cluster.
    pub async fn run(&self) -> &'static str {
        let admitted = &self.permit.cluster;
        let mut changes = self.authority.changes(Topic::Cluster(admitted.name.clone()));
        let mut shown = self.permit.key.clone();
        loop {
            let cluster = self.authority.last_known().records.clusters.get(&admitted.name).cloned();
            let Some(cluster) = cluster.filter(|cluster| cluster.added_at == admitted.added_at) else {
                return "the cluster was removed";
            };
            let Some(key) = cluster.agent_key() else { return "the cluster is now reached directly" };
            if *key != shown {
                let keys = self.ask(KeyRequest::default()).await.unwrap_or_default();
                if !key.is_among(&keys) {
                    return "it does not have the cluster's new key";
                }
                shown = key.clone();
            }

            let now = Timestamp::now();
            if now >= key.expires_at() {
                return "its key has expired";
            }
            let pause = if cluster.has_rotated_key() {
                if now >= cluster.credentials_at + ROTATION_GRACE {
                    return "its key was rotated, and it gave no new one";
                }
                self.renew(&cluster, key).await;
                ROTATION_RETRY_DELAY
            } else if now >= key.renew_at() {
                self.renew(&cluster, key).await;
                RENEWAL_RETRY_DELAY
            } else {
                time_until(key.renew_at())
            };
            let _ = timeout(pause, changes.changed()).await;
        }
    }

    /// A failure is only logged, and the next attempt asks for the same key again.
    async fn renew(&self, cluster: &Cluster, old: &AgentKey) {
        if let Err(error) = self.replace_key(cluster, old).await {
            tracing::warn!(cause = causes(&*error), "cannot renew an agent's key");
        }
    }

    async fn replace_key(&self, cluster: &Cluster, old: &AgentKey) -> Result<(), BoxError> {
        let new_for = Some(format!("{}/{}", old.digest, cluster.credentials_at));
        let keys = self.ask(KeyRequest { new_for }).await?;
        let key = keys.first().ok_or("it gave no key")?;
        Ok(self.registry.replace_key(self.permit, old, key, cluster.credentials_at).await?)
    }

    async fn ask(&self, question: KeyRequest) -> Result<Vec<String>, BoxError> {
        timeout(ANSWER_TIMEOUT, self.ask_without_limit(question)).await?
    }

    async fn ask_without_limit(&self, question: KeyRequest) -> Result<Vec<String>, BoxError> {
        let request = Request::builder().method(Method::POST).uri(format!("{AGENT_URL}{KEYS_PATH}"));
        let response = self.route.send(request.body(full_body(serde_json::to_vec(&question)?))?).await?;
        if !response.status().is_success() {
            return Err(format!("it answered {}; its log has the cause", response.status()).into());
        }
        let body = Body::new(Limited::new(response.into_body(), LARGEST_ANSWER)).collect().await?.to_bytes();
        // Serde's message would quote a key.
        let Keys { keys } = serde_json::from_slice(&body).map_err(|_| "its answer cannot be read")?;
        Ok(keys)
    }
}
