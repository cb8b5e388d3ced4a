//! Keeps the authority's state the same as the database's, and makes changes to both.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use jiff::Timestamp;
use keelward_authority::{
    Actors, Authority, Commit, Draft, Error, MAX_STALENESS, Operation, Permit, Publisher, Result, Settings, State,
    actions::ReviewAccess, audit::AuditSink,
};
use tokio::{
    sync::{Mutex, Notify},
    task::{block_in_place, spawn_blocking},
    time::{Instant, sleep, timeout},
};

use crate::{audit::writer::Writer, revisions::SealedCommit, store::Store};

/// Several polls fit into [`MAX_STALENESS`], so one slow answer changes nothing.
const POLL_INTERVAL: Duration = Duration::from_millis(250);

/// A store, with the authority that it feeds.
pub struct Ledger {
    store: Arc<Store>,
    audit: Arc<Writer>,
    publisher: Publisher,
    /// Held while the next state is made, by a change or by a refresh.
    advancing: Mutex<()>,
    /// The database was out of reach. What answers next may be a standby or a restored copy, with another history.
    lost_touch: AtomicBool,
}

impl Ledger {
    /// Loads the state, and keeps it current for as long as the process runs.
    pub async fn start(store: Store, settings: Settings) -> Result<(Arc<Self>, Actors)> {
        let store = Arc::new(store);
        let audit = Arc::new(Writer::new(store.clone()));
        #[expect(clippy::disallowed_methods, reason = "this is the process's one authority")]
        let (publisher, actors) = keelward_authority::start(settings, audit.clone());
        let ledger = Arc::new(Self {
            store,
            audit: audit.clone(),
            publisher,
            advancing: Mutex::new(()),
            lost_touch: AtomicBool::new(false),
        });
        ledger.refresh().await?;
        tokio::spawn(async move { audit.run().await });
        tokio::spawn(ledger.clone().follow());
        Ok((ledger, actors))
    }

    /// The authority that holds the newest state.
    pub fn authority(&self) -> &Arc<Authority> {
        self.publisher.authority()
    }

    /// The tables that are outside the ledger.
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Returns once every audit record that has been queued is durable.
    pub async fn flush_audit(&self) -> Result<()> {
        Ok(self.audit.flush().await?)
    }

    /// Catches up with what other processes have committed.
    pub async fn refresh(&self) -> Result<()> {
        let asked_at = Instant::now();
        let is_behind = self.newest_revision().await? != self.authority().last_known().revision;
        if is_behind || self.lost_touch.load(Ordering::Acquire) {
            let _advancing = self.advancing.lock().await;
            self.catch_up().await?;
        }
        self.publisher.confirm(asked_at);
        Ok(())
    }

    /// Runs `edit` on the newest state, and commits the result with its audit records, atomically. If another replica
    /// commits first, `edit` runs again on what that one wrote. It returns the state that results.
    pub async fn change<T>(
        &self,
        operation: &Operation,
        mut edit: impl FnMut(&mut Draft) -> Result<T>,
    ) -> Result<(Arc<State>, T)> {
        let _advancing = self.advancing.lock().await;
        loop {
            let base = self.catch_up().await?;
            let (value, commit) = block_in_place(|| {
                let mut draft = self.publisher.draft(operation);
                let value = edit(&mut draft)?;
                Ok::<_, Error>((value, draft.finish()?))
            })?;
            let Commit { next, author, summary, edits, secrets, audit } = commit;
            if edits.is_empty() && secrets.is_empty() {
                for record in audit {
                    self.audit.queue(record)?;
                }
                return Ok((base, value));
            }
            let secrets = self.store.seal_all(secrets).await?;
            if self.store.commit(next.revision, &SealedCommit { author, summary, edits, secrets, audit }).await? {
                self.publisher.publish(next.clone());
                return Ok((next, value));
            }
        }
    }

    /// The state as it was at an earlier revision.
    pub async fn state_at(&self, _: &Permit<ReviewAccess>, revision: i64) -> Result<State> {
        self.read_forward(Arc::new(State::empty()), revision).await
    }

    /// The state that was in force at an earlier time.
    pub async fn state_at_time(&self, permit: &Permit<ReviewAccess>, time: Timestamp) -> Result<State> {
        self.state_at(permit, self.store.revision_at(time).await?).await
    }

    async fn newest_revision(&self) -> Result<i64> {
        let error = match timeout(MAX_STALENESS, self.store.revision()).await {
            Ok(Ok(revision)) => return Ok(revision),
            Ok(Err(error)) => error.into(),
            Err(_) => Error::Unavailable("the database does not answer".into()),
        };
        self.lost_touch.store(true, Ordering::Release);
        Err(error)
    }

    /// Publishes the newest state, and returns it. The caller holds `advancing`.
    async fn catch_up(&self) -> Result<Arc<State>> {
        let known = self.authority().last_known();
        let revision = self.newest_revision().await?;
        let may_have_diverged = revision < known.revision || self.lost_touch.load(Ordering::Acquire);
        if revision == known.revision && !may_have_diverged {
            return Ok(known);
        }
        let from = if may_have_diverged { Arc::new(State::empty()) } else { known };
        let newest = Arc::new(self.read_forward(from, revision).await?);
        self.publisher.publish(newest.clone());
        if may_have_diverged {
            self.lost_touch.store(false, Ordering::Release);
        }
        Ok(newest)
    }

    async fn read_forward(&self, from: Arc<State>, revision: i64) -> Result<State> {
        let edits = self.store.edits(from.revision, revision).await?;
        spawn_blocking(move || from.edited(edits, revision)).await.map_err(Error::internal)?
    }

    async fn follow(self: Arc<Self>) {
        let committed = Notify::new();
        let poll = async {
            loop {
                let _ = timeout(POLL_INTERVAL, committed.notified()).await;
                if let Err(error) = self.refresh().await {
                    tracing::debug!(%error, "cannot refresh the state");
                }
            }
        };
        tokio::join!(poll, self.announce_freshness(), self.store.database.listen(|| committed.notify_one()));
    }

    /// Wakes every subscriber whenever the state turns stale, or current again.
    async fn announce_freshness(&self) {
        let mut was_current = true;
        loop {
            sleep(POLL_INTERVAL).await;
            let is_current = self.authority().is_current();
            if is_current != was_current {
                tracing::warn!(current = is_current, "the policy's freshness changed; a stale replica allows nothing");
                self.publisher.announce_freshness();
            }
            was_current = is_current;
        }
    }
}
