//! The live state of a server, and permission as a value.
//!
//! [`State`] is one revision of the ledger, compiled. Requests read it without a lock, streams wait on its
//! changes, and [`Operation::change`] is the only way to the next one. Whatever acts (a write to the ledger, a
//! request to a cluster, a new token) demands a [`Permit`]. Only this crate can make one, and making one leaves
//! an audit record, so a forgotten check does not compile and an unrecorded one does not happen.

mod caller;
mod change;
mod error;
mod operation;
mod records;
mod state;
mod upkeep;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
    time::{Duration, Instant},
};

use arc_swap::ArcSwap;
pub use caller::{Caller, Credential};
pub use change::Draft;
pub use error::{Error, Result};
use keelward_store::{Store, audit::Writer};
pub use operation::{Ask, Judged, Operation, Permit};
pub use records::*;
pub use state::State;
use tokio::sync::{Mutex, Notify, watch};

/// A replica that has not seen the database for this long may have missed a revocation, and stops allowing.
pub const MAX_STALENESS: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(250);

pub struct Authority {
    store: Arc<Store>,
    audit: Writer,
    state: ArcSwap<State>,
    changed: watch::Sender<()>,
    /// Held while the next state is made, by a change or by a refresh.
    advancing: Mutex<()>,
    started: Instant,
    /// Milliseconds after `started` at which the state was last known to be the newest.
    confirmed: AtomicU64,
    /// The database was out of reach. What answers next may be a standby or a restored copy, with another history.
    lost_touch: AtomicBool,
    settings: Settings,
}

/// What the operator has said about this server.
#[derive(Debug, Clone, Default)]
pub struct Settings {
    /// Tells this process from the other replicas.
    pub replica: String,
    /// Where clients and clusters reach Keelward, with no trailing slash. It is also the OIDC issuer.
    pub public_url: String,
    /// What they must trust there, unless their system does.
    pub public_ca: Option<String>,
    /// Stands before a principal's ID in its Kubernetes user name.
    pub user_prefix: String,
    /// The cluster whose policy objects are followed, and so are read-only elsewhere.
    pub policy_cluster: Option<String>,
}

impl Authority {
    /// Loads the state and keeps it current.
    pub async fn start(store: Store, settings: Settings) -> Result<Arc<Self>> {
        let store = Arc::new(store);
        let authority = Arc::new(Self {
            audit: Writer::new(store.clone()),
            store,
            state: ArcSwap::from_pointee(State::empty()),
            changed: watch::Sender::new(()),
            advancing: Mutex::new(()),
            started: Instant::now(),
            confirmed: AtomicU64::new(0),
            lost_touch: AtomicBool::new(false),
            settings,
        });
        authority.refresh().await?;
        let (writing, following) = (authority.clone(), authority.clone());
        tokio::spawn(async move { writing.audit.run().await });
        tokio::spawn(async move { following.follow().await });
        Ok(authority)
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    pub fn audit(&self) -> &Writer {
        &self.audit
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The state to decide by.
    pub fn state(&self) -> Result<Arc<State>> {
        if self.is_current() {
            return Ok(self.last_known());
        }
        Err(Error::Unavailable("Keelward cannot confirm that its policy is current, so it allows nothing".into()))
    }

    /// The state, even if it may be stale. Never allow anything by it.
    pub fn last_known(&self) -> Arc<State> {
        self.state.load_full()
    }

    fn is_current(&self) -> bool {
        self.started.elapsed() <= Duration::from_millis(self.confirmed.load(Ordering::Acquire)) + MAX_STALENESS
    }

    /// Wakes on each new state, and when the state turns stale or current.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }

    /// Catches up with what other processes have committed.
    pub async fn refresh(&self) -> Result<Arc<State>> {
        let asked = self.started.elapsed();
        if self.newest_revision().await? != self.last_known().revision || self.lost_touch.load(Ordering::Acquire) {
            let _advancing = self.advancing.lock().await;
            self.catch_up().await?;
        }
        self.confirmed.fetch_max(asked.as_millis() as u64, Ordering::Release);
        Ok(self.last_known())
    }

    async fn newest_revision(&self) -> Result<i64> {
        let answer = tokio::time::timeout(MAX_STALENESS, self.store.revision()).await;
        self.lost_touch.fetch_or(!matches!(answer, Ok(Ok(_))), Ordering::AcqRel);
        Ok(answer.map_err(|_| Error::Unavailable("the database does not answer".into()))??)
    }

    /// The caller holds `advancing`.
    async fn catch_up(&self) -> Result<Arc<State>> {
        let (state, revision) = (self.last_known(), self.newest_revision().await?);
        if revision < state.revision || self.lost_touch.load(Ordering::Acquire) {
            let state = self.publish(self.read_forward(Arc::new(State::empty()), revision).await?.into());
            self.lost_touch.store(false, Ordering::Release);
            return Ok(state);
        }
        if revision == state.revision {
            return Ok(state);
        }
        Ok(self.publish(self.read_forward(state, revision).await?.into()))
    }

    async fn read_forward(&self, from: Arc<State>, revision: i64) -> Result<State> {
        let edits = self.store.edits(from.revision, revision).await?;
        let compile = move || Ok(from.followed_by(from.records.clone().edited(edits)?, revision));
        tokio::task::spawn_blocking(compile).await.map_err(Error::internal)?
    }

    fn publish(&self, state: Arc<State>) -> Arc<State> {
        self.state.store(state.clone());
        self.changed.send_replace(());
        state
    }

    /// The state as it was at an earlier revision.
    pub async fn state_at(&self, revision: i64, _: &Permit) -> Result<State> {
        self.read_forward(Arc::new(State::empty()), revision).await
    }

    async fn follow(&self) {
        let wake = Notify::new();
        let poll = async {
            loop {
                let _ = tokio::time::timeout(POLL, wake.notified()).await;
                // Several polls fit into the staleness limit, so one slow answer changes nothing.
                if let Err(error) = self.refresh().await {
                    tracing::debug!(%error, "cannot refresh the state");
                }
            }
        };
        let announce = async {
            let mut was_current = true;
            loop {
                tokio::time::sleep(POLL).await;
                if self.is_current() != was_current {
                    was_current = !was_current;
                    tracing::warn!(
                        current = was_current,
                        "the policy's freshness changed; a stale replica allows nothing"
                    );
                    self.changed.send_replace(());
                }
            }
        };
        tokio::join!(poll, announce, self.store.on_commit(|| wake.notify_one()));
    }
}
