//! The tokens of the gateway's and the projector's ServiceAccounts. They are short-lived, and only ever in memory.

use std::{sync::Arc, time::Duration};

use http::HeaderValue;
use k8s_openapi::api::authentication::v1::{TokenRequest, TokenRequestSpec};
use keelward_fleet::{Failure, kubeconfig::Operator};
use keelward_kubernetes::installation::{Account, SYSTEM_NAMESPACE};
use keelward_policy::Invalid;
use parking_lot::Mutex;
use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};

const LIFE_SECONDS: i64 = 3600;
/// Kubernetes grants no token for less than ten minutes, so this is within half of any token's life.
const RENEWAL_INTERVAL: Duration = Duration::from_secs(300);
/// A pod can answer 401 too, and must not have the agent ask for tokens all the time.
const SHORTEST_INTERVAL: Duration = Duration::from_secs(2);

/// The current tokens.
pub(crate) struct Tokens {
    own: Arc<Operator>,
    current: Mutex<Pair>,
    refused: Notify,
}

struct Pair {
    gateway: HeaderValue,
    projector: HeaderValue,
    as_projector: Arc<Operator>,
}

impl Tokens {
    /// Gets the first pair, with the agent's own credentials.
    pub async fn request(own: Arc<Operator>) -> Result<Arc<Self>, Failure> {
        let current = Mutex::new(Pair::request(&own).await?);
        Ok(Arc::new(Self { own, current, refused: Notify::new() }))
    }

    /// The `Authorization` header for an account.
    pub fn authorization(&self, account: Account) -> HeaderValue {
        let current = self.current.lock();
        match account {
            Account::Gateway => current.gateway.clone(),
            Account::Projector => current.projector.clone(),
        }
    }

    /// A client for the agent's own work as the projector.
    pub fn as_projector(&self) -> Arc<Operator> {
        self.current.lock().as_projector.clone()
    }

    /// Has them renewed early, as after their ServiceAccounts were deleted and installed again.
    pub fn note_refusal(&self) {
        self.refused.notify_one();
    }

    /// Runs for ever.
    pub async fn keep_renewing(&self) {
        loop {
            let _ = timeout(RENEWAL_INTERVAL, self.refused.notified()).await;
            let mut has_warned = false;
            loop {
                match Pair::request(&self.own).await {
                    Ok(pair) => break *self.current.lock() = pair,
                    Err(failure) if !has_warned => tracing::warn!(%failure, "cannot renew the cluster's tokens"),
                    Err(_) => {}
                }
                has_warned = true;
                sleep(SHORTEST_INTERVAL).await;
            }
            sleep(SHORTEST_INTERVAL).await;
        }
    }
}

impl Pair {
    async fn request(own: &Operator) -> Result<Self, Failure> {
        let gateway = request_token(own, Account::Gateway).await?;
        let projector = request_token(own, Account::Projector).await?;
        Ok(Self {
            gateway: bearer(&gateway)?,
            projector: bearer(&projector)?,
            as_projector: Arc::new(own.with_token(&projector)?),
        })
    }
}

async fn request_token(own: &Operator, account: Account) -> Result<String, Failure> {
    let path = format!("/api/v1/namespaces/{SYSTEM_NAMESPACE}/serviceaccounts/{}/token", account.name());
    let spec = TokenRequestSpec { expiration_seconds: Some(LIFE_SECONDS), ..Default::default() };
    let answer: TokenRequest = own.writer.create(&path, &TokenRequest { spec, ..Default::default() }).await?;
    Ok(answer.status.ok_or_else(unreadable_token)?.token)
}

fn bearer(token: &str) -> Result<HeaderValue, Invalid> {
    let mut value = HeaderValue::try_from(format!("Bearer {token}")).map_err(|_| unreadable_token())?;
    value.set_sensitive(true);
    Ok(value)
}

fn unreadable_token() -> Invalid {
    Invalid::new("the cluster's answer about a token cannot be read")
}
