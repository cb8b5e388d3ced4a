//! The state of the moment, and whether it can be trusted.

use std::{
    ops::Deref,
    sync::{
        Arc,
        atomic::{AtomicI64, AtomicU64, Ordering},
    },
    time::Duration,
};

use arc_swap::ArcSwap;
use jiff::SignedDuration;
use keelward_kubernetes::installation::Issuer;
use keelward_policy::object::Key;
use tokio::{sync::watch, time::Instant};

use crate::{
    Error, Result, State,
    audit::AuditSink,
    changes::{Subscribers, Topic},
    folding::Folds,
    limits::{Limiter, Limits},
};

/// A replica that has not seen the ledger for this long may have missed a revocation, and stops allowing.
pub const MAX_STALENESS: Duration = Duration::from_secs(5);

/// A replica whose clock is further than this from the database's would misjudge what has expired, and stops allowing.
pub const MAX_CLOCK_SKEW: SignedDuration = SignedDuration::from_secs(3);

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
    /// The image that agents are installed with, unless the installer names another.
    pub agent_image: Option<String>,
    /// The Connection that the audit log is sent to.
    pub audit_connection: Option<Key>,
    /// How much one principal may ask for.
    pub limits: Limits,
}

impl Settings {
    /// What a cluster is told about this server.
    pub fn issuer(&self) -> Issuer<'_> {
        Issuer { url: &self.public_url, ca: self.public_ca.as_deref(), user_prefix: &self.user_prefix }
    }
}

/// A state that was current when it was taken. Nothing is allowed by any other.
#[derive(Debug, Clone)]
pub struct Snapshot(pub(crate) Arc<State>);

impl Snapshot {
    /// The same state, for showing and comparing.
    pub fn shared(&self) -> Arc<State> {
        self.0.clone()
    }
}

impl Deref for Snapshot {
    type Target = State;

    fn deref(&self) -> &State {
        &self.0
    }
}

/// Holds the newest state that this process has seen. Requests read it without a lock.
pub struct Authority {
    pub(crate) audit: Arc<dyn AuditSink>,
    pub(crate) subscribers: Subscribers,
    pub(crate) requests: Limiter,
    pub(crate) refusals: Limiter,
    pub(crate) folds: Folds,
    state: ArcSwap<State>,
    started: Instant,
    /// Milliseconds after `started` at which the state was last known to be the newest.
    confirmed: AtomicU64,
    /// Milliseconds by which this machine's clock was last seen to be ahead of the database's.
    clock_skew: AtomicI64,
    settings: Settings,
}

impl Authority {
    pub(crate) fn new(settings: Settings, audit: Arc<dyn AuditSink>) -> Self {
        Self {
            audit,
            subscribers: Subscribers::default(),
            requests: Limiter::of_requests(settings.limits),
            refusals: Limiter::of_refusals(settings.limits),
            folds: Folds::default(),
            state: ArcSwap::from_pointee(State::empty()),
            started: Instant::now(),
            confirmed: AtomicU64::new(0),
            clock_skew: AtomicI64::new(0),
            settings,
        }
    }

    /// What the operator has said about this server.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The state to decide by. It is an error while this replica may have missed a revocation, or its clock is wrong.
    pub fn state(&self) -> Result<Snapshot> {
        if !self.is_current() {
            let why = "Keelward cannot confirm that its policy is current, so it allows nothing";
            return Err(Error::Unavailable(why.into()));
        }
        self.check_clock()?;
        Ok(Snapshot(self.last_known()))
    }

    /// How far this machine's clock is ahead of the database's, at least. It is negative if it is behind.
    pub fn clock_skew(&self) -> SignedDuration {
        SignedDuration::from_millis(self.clock_skew.load(Ordering::Relaxed))
    }

    /// Fails while this machine's clock is more than [`MAX_CLOCK_SKEW`] from the database's.
    pub fn check_clock(&self) -> Result<()> {
        let skew = self.clock_skew();
        if skew.abs() <= MAX_CLOCK_SKEW {
            return Ok(());
        }
        let (seconds, side) = (skew.abs().as_secs_f64(), if skew.is_positive() { "ahead of" } else { "behind" });
        Err(Error::Unavailable(format!(
            "this replica's clock is {seconds:.0} s {side} the database's, so it allows nothing; synchronise them"
        )))
    }

    /// The state, even if it may be stale.
    pub fn last_known(&self) -> Arc<State> {
        self.state.load_full()
    }

    /// Whether the state was confirmed within [`MAX_STALENESS`].
    pub fn is_current(&self) -> bool {
        let confirmed = Duration::from_millis(self.confirmed.load(Ordering::Acquire));
        self.started.elapsed() <= confirmed + MAX_STALENESS
    }

    /// A channel that wakes at each change on the topic. Subscribe before reading the state, or one may be missed.
    pub fn changes(&self, topic: Topic) -> watch::Receiver<()> {
        self.subscribers.subscribe(topic)
    }

    pub(crate) fn replace_state(&self, state: Arc<State>) {
        let before = self.state.swap(state.clone());
        self.subscribers.announce(&before, &state);
    }

    pub(crate) fn note_clock_skew(&self, skew: SignedDuration) {
        self.clock_skew.store(skew.as_millis() as i64, Ordering::Relaxed);
    }

    pub(crate) fn confirm(&self, at: Instant) {
        self.confirmed.fetch_max((at - self.started).as_millis() as u64, Ordering::Release);
    }
}
