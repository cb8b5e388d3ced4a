//! Keeping one tunnel to the server.

use std::{sync::Arc, time::Duration};

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use futures::future::select_all;
use k8s_openapi::api::core::v1::Namespace;
use keelward_fleet::{BoxError, Failure, causes};
use keelward_kubernetes::agent::Enrolment;
use keelward_tunnel::{
    DialError, Health, Socket, Tunnel, client_builder, dial,
    protocol::{AGENT_PREFIX, Hello},
};
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout},
};

use crate::relay::Relay;

/// Jitter adds up to as much again to each of these.
const SHORTEST_DELAY: Duration = Duration::from_millis(100);
const LONGEST_DELAY: Duration = Duration::from_secs(1);
/// An agent whose cluster was removed is refused for as long as it runs, and each refusal is an audit record.
const LONGEST_DELAY_AFTER_REFUSAL: Duration = Duration::from_secs(15);
/// When each call of one attempt begins, if none has been answered by then.
const CALL_DELAYS: [Duration; 3] = [Duration::ZERO, Duration::from_millis(800), Duration::from_millis(1800)];
/// A tunnel that ends sooner than this counts as a failure to dial.
const STABLE_AFTER: Duration = Duration::from_secs(5);
/// After this, the agent dials with what it last read from the cluster.
const CLUSTER_TIMEOUT: Duration = Duration::from_secs(3);
const DRAIN_POLL: Duration = Duration::from_secs(1);

/// Dials whenever there is no tunnel that answers.
pub(crate) struct Dialer {
    relay: Arc<Relay>,
    host: String,
    /// The last tunnel that was opened. It stays here, even when it has ended, until there is another.
    tunnel: watch::Sender<Option<Arc<Tunnel>>>,
}

/// What one enrolment gives, and what was last read for it.
struct Target {
    enrolment: Enrolment,
    client: Option<reqwest::Client>,
    hello: Option<Hello>,
}

impl Dialer {
    pub fn new(relay: Arc<Relay>, host: String) -> Self {
        Self { relay, host, tunnel: watch::Sender::new(None) }
    }

    /// Whether the server has been heard from just now.
    pub fn is_connected(&self) -> bool {
        self.tunnel.borrow().as_ref().is_some_and(|tunnel| *tunnel.health().borrow() == Health::Answering)
    }

    /// Returns when the server is being heard from on a new tunnel, which may be at once.
    pub async fn next_connection(&self) {
        let mut tunnels = self.tunnel.subscribe();
        if !self.is_connected() {
            let _ = tunnels.changed().await;
        }
    }

    /// Returns when the server is not being heard from, which may be at once.
    pub async fn disconnected(&self) {
        let Some(tunnel) = self.tunnel.borrow().clone() else { return };
        let _ = tunnel.health().wait_for(|health| *health != Health::Answering).await;
    }

    /// Tells the server to send no more requests. Returns whether it was there to be told.
    pub fn announce_leaving(&self) -> bool {
        if let Some(tunnel) = &*self.tunnel.borrow() {
            tunnel.announce_leaving();
        }
        self.is_connected()
    }

    /// Runs for ever. A new enrolment is used at once, so that it does not lie in the cluster unspent.
    pub async fn run(&self, mut enrolments: watch::Receiver<Enrolment>) {
        loop {
            let target = Target { enrolment: enrolments.borrow_and_update().clone(), client: None, hello: None };
            tokio::select! {
                () = self.stay_connected(target) => {}
                _ = enrolments.changed() => {}
            }
        }
    }

    async fn stay_connected(&self, mut target: Target) {
        let (mut delays, mut delays_after_refusal) = (backoff(LONGEST_DELAY), backoff(LONGEST_DELAY_AFTER_REFUSAL));
        let mut last_failure = String::new();
        loop {
            let mut is_refused = false;
            match self.connect(&mut target).await {
                Ok(()) => {
                    let Enrolment { server, cluster, .. } = &target.enrolment;
                    tracing::info!(server, cluster, "connected");
                    let began = Instant::now();
                    self.disconnected().await;
                    tracing::warn!("lost the server");
                    last_failure.clear();
                    if began.elapsed() > STABLE_AFTER {
                        (delays, delays_after_refusal) = (backoff(LONGEST_DELAY), backoff(LONGEST_DELAY_AFTER_REFUSAL));
                    }
                }
                Err(error) => {
                    is_refused = matches!(
                        error.downcast_ref(),
                        Some(DialError::Refused { status, .. }) if status.is_client_error()
                    );
                    let cause = causes(&*error);
                    if cause != last_failure {
                        tracing::warn!(cause, "cannot connect");
                        last_failure = cause;
                    }
                }
            }
            let delay = if is_refused { delays_after_refusal.next() } else { delays.next() };
            sleep(delay.unwrap_or(LONGEST_DELAY)).await;
        }
    }

    async fn connect(&self, target: &mut Target) -> Result<(), BoxError> {
        let reading = timeout(CLUSTER_TIMEOUT, self.hello(&target.enrolment)).await;
        // With the cluster down, the server should learn that from the agent, and not take the agent to be gone.
        let hello = match (reading.unwrap_or(Err(Failure::no_answer_in(CLUSTER_TIMEOUT))), &target.hello) {
            (Ok(hello), _) => target.hello.insert(hello).clone(),
            (Err(_), Some(earlier)) => Hello { keys: self.relay.secrets.last_keys(), ..earlier.clone() },
            (Err(failure), None) => return Err(failure.into()),
        };
        let client = match &target.client {
            Some(client) => client,
            None => target.client.insert(client_for(&target.enrolment)?),
        };
        let url = format!("{}{AGENT_PREFIX}{}", target.enrolment.server, target.enrolment.cluster);
        let socket = dial_until_answered(client, &url, &hello.to_token()).await?;

        let relay = self.relay.clone();
        let tunnel = Tunnel::serving(socket, move |stream| relay.clone().serve(stream));
        if let Some(earlier) = self.tunnel.send_replace(Some(Arc::new(tunnel))) {
            tokio::spawn(retire(earlier));
        }
        Ok(())
    }

    async fn hello(&self, enrolment: &Enrolment) -> Result<Hello, Failure> {
        let secrets = &self.relay.secrets;
        secrets.key_for(&enrolment.token).await?;
        let reading = self.relay.tokens.as_projector().writer.get("/api/v1/namespaces/kube-system").await;
        if reading.as_ref().is_err_and(|failure| failure.code() == Some(401)) {
            self.relay.tokens.note_refusal();
        }
        let namespace: Namespace = reading?;
        Ok(Hello {
            version: env!("CARGO_PKG_VERSION").into(),
            host: self.host.clone(),
            cluster_uid: namespace.metadata.uid.unwrap_or_default(),
            enrolment: enrolment.token.clone(),
            keys: secrets.keys().await?,
        })
    }
}

/// A load balancer may not know yet that a replica has stopped, and leave the call unanswered. So others are made beside
/// it, and the first answer counts.
async fn dial_until_answered(client: &reqwest::Client, url: &str, token: &str) -> Result<Socket, DialError> {
    let calls = CALL_DELAYS.map(|delay| {
        Box::pin(async move {
            sleep(delay).await;
            dial(client, url, token).await
        })
    });
    let (first_answer, ..) = select_all(calls).await;
    first_answer
}

fn backoff(longest: Duration) -> ExponentialBackoff {
    let builder = ExponentialBuilder::new().with_min_delay(SHORTEST_DELAY).with_max_delay(longest);
    builder.with_jitter().without_max_times().build()
}

/// The system's authorities are trusted too, so that a server can move to a public certificate and keep its agents.
fn client_for(enrolment: &Enrolment) -> reqwest::Result<reqwest::Client> {
    match &enrolment.ca {
        Some(pem) => client_builder().tls_certs_merge(reqwest::Certificate::from_pem_bundle(pem.as_bytes())?).build(),
        None => client_builder().build(),
    }
}

/// A tunnel that has been replaced may still carry a shell, and is kept until it carries nothing.
async fn retire(tunnel: Arc<Tunnel>) {
    tunnel.announce_leaving();
    while timeout(DRAIN_POLL, tunnel.closed()).await.is_err() && tunnel.open_streams() > 0 {}
}
