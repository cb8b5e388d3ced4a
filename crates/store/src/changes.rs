//! Making the next revision.
//!
//! A change is drafted on the newest state, and committed only if that is still the newest. Routine changes take turns
//! and draft without holding anyone up. An urgent one passes their queue, and reserves the next revision before it
//! drafts, so it is never drafted twice.

use std::{sync::Arc, time::Duration};

use keelward_authority::{Caller, Commit, Draft, Operation, Result, State, audit::AuditSink};
use tokio::{task::block_in_place, time::Instant};

use crate::{database::Reservation, ledger::Ledger, revisions::SealedCommit};

/// A routine change that drafts this quickly may reserve a revision too, once it has lost one to another replica.
const QUICK_DRAFT: Duration = Duration::from_millis(50);

/// The state that a change leads to, and what its edit returned.
type Changed<T> = (Arc<State>, T);

/// A finished draft.
struct Drafted<T> {
    base: Arc<State>,
    value: T,
    commit: Commit,
}

impl Ledger {
    /// Runs `edit` on the newest state, and commits the result with its audit records, atomically. If someone else
    /// commits first, `edit` runs again on what they wrote. It returns the state that results.
    pub async fn change<T>(
        &self,
        operation: &Operation,
        mut edit: impl FnMut(&mut Draft) -> Result<T>,
    ) -> Result<Changed<T>> {
        self.refuse_if_rejected(operation, &mut edit)?;
        let _turn = self.routine_turn.lock().await;
        loop {
            self.refresh().await?;
            let started = Instant::now();
            let Drafted { base, value, commit } = self.draft(operation, &mut edit)?;
            let may_reserve = started.elapsed() < QUICK_DRAFT;
            let Some((next, commit)) = self.seal(commit).await? else {
                return Ok((base, value));
            };

            let advancing = self.advancing.lock().await;
            let is_still_newest = Arc::ptr_eq(&base, &self.authority().last_known());
            if is_still_newest && self.commit(self.store().reserve().await?, &next, &commit).await? {
                return Ok((next, value));
            }
            drop(advancing);
            if may_reserve {
                return self.change_urgently(operation, edit).await;
            }
        }
    }

    /// As [`Ledger::change`], ahead of every change that is waiting. It is for taking access away. Every replica waits
    /// while `edit` runs, so it must be quick.
    pub async fn change_urgently<T>(
        &self,
        operation: &Operation,
        mut edit: impl FnMut(&mut Draft) -> Result<T>,
    ) -> Result<Changed<T>> {
        self.refuse_if_rejected(operation, &mut edit)?;
        let _advancing = self.advancing.lock().await;
        // A replica of an earlier release knows nothing of reservations, so one can still be lost.
        loop {
            // What is slow to compile is compiled before anyone has to wait for it.
            self.catch_up().await?;
            let reservation = self.store().reserve().await?;
            self.catch_up().await?;
            let Drafted { base, value, commit } = self.draft(operation, &mut edit)?;
            let Some((next, commit)) = self.seal(commit).await? else {
                return Ok((base, value));
            };
            if self.commit(reservation, &next, &commit).await? {
                return Ok((next, value));
            }
        }
    }

    /// Someone whose token does not count has their refusal recorded without taking anyone's turn.
    fn refuse_if_rejected<T>(&self, operation: &Operation, edit: impl FnOnce(&mut Draft) -> Result<T>) -> Result<()> {
        if operation.caller().is_ok_and(Caller::is_rejected) {
            self.draft(operation, edit)?;
        }
        operation.rejection("").map_or(Ok(()), Err)
    }

    fn draft<T>(&self, operation: &Operation, edit: impl FnOnce(&mut Draft) -> Result<T>) -> Result<Drafted<T>> {
        self.authority().check_clock()?;
        block_in_place(|| {
            let mut draft = self.publisher.draft(operation);
            let base = draft.base().shared();
            let value = edit(&mut draft)?;
            Ok(Drafted { base, value, commit: draft.finish()? })
        })
    }

    /// Makes a commit ready for the database. If it changes nothing, its records are queued and there is none.
    async fn seal(&self, commit: Commit) -> Result<Option<(Arc<State>, SealedCommit)>> {
        let Commit { next, author, summary, edits, secrets, audit } = commit;
        if edits.is_empty() && secrets.is_empty() {
            for record in audit {
                self.audit.queue(record)?;
            }
            return Ok(None);
        }
        let secrets = self.store().seal_all(secrets).await?;
        Ok(Some((next, SealedCommit { author, summary, edits, secrets, audit })))
    }

    /// Commits and publishes, unless the revision's number is taken. The caller holds `advancing`.
    async fn commit(&self, reservation: Reservation, next: &Arc<State>, commit: &SealedCommit) -> Result<bool> {
        let is_committed = self.store().commit(reservation, next.revision, commit).await?;
        if is_committed {
            self.publisher.publish(next.clone());
            self.audit.note_commit();
        }
        Ok(is_committed)
    }
}
