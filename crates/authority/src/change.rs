//! The one way to the next revision. Whatever the edit, the rules that span the whole ledger are applied here.

use std::{collections::BTreeSet, sync::Arc};

use jiff::{SignedDuration, Timestamp};
use keelward_policy::{
    Departure,
    object::{Kind, Spec},
    syntax::{Name, Principal},
};
use keelward_store::{ledger::Commit, vault::Sealed};

use crate::{Ask, Closure, Error, Operation, Permit, Records, Result, State, records::differences};

/// A direct token lives five minutes. The rest covers the API server's cache, a stale replica and skewed clocks.
const GROUP_CLAIM_LIFE: SignedDuration = SignedDuration::from_secs(6 * 60);

/// A change being made.
pub struct Draft<'a> {
    pub base: &'a Arc<State>,
    pub now: Timestamp,
    operation: &'a Operation,
    records: Records,
    next: Option<Arc<State>>,
    commit: Commit,
}

impl Draft<'_> {
    /// A permit whose record commits with the change, or not at all.
    pub fn permit(&mut self, ask: Ask) -> Result<Permit> {
        self.commit.audit.push(self.operation.judge(self.base, ask)?.record);
        Ok(Permit(()))
    }

    /// Adds to the record of the last permit.
    pub fn explain(&mut self, reason: impl Into<String>) {
        self.commit
            .audit
            .last_mut()
            .into_iter()
            .zip([reason])
            .for_each(|(record, reason)| record.reason = reason.into());
    }

    /// Describes a change to the written policy, for its history.
    pub fn summarize(&mut self, summary: String) {
        self.commit.summary = summary;
    }

    pub fn records(&mut self, _: &Permit) -> &mut Records {
        self.next = None;
        &mut self.records
    }

    pub fn set_secret(&mut self, name: String, sealed: Option<Sealed>, _: &Permit) {
        self.commit.secrets.push((name, sealed));
    }

    /// The state that the edits so far would lead to.
    pub fn preview(&mut self) -> Arc<State> {
        if let Some(next) = &self.next {
            return next.clone();
        }
        self.note_departures();
        let mut next = self.base.followed_by(self.records.clone(), self.base.revision + 1);
        if self.close_orphaned_requests(&next) {
            next = self.base.followed_by(self.records.clone(), next.revision);
        }
        self.next.insert(Arc::new(next)).clone()
    }

    /// Whoever leaves a team may hold a direct token that still claims it.
    fn note_departures(&mut self) {
        let (before, after) = (&self.base.records, &self.records);
        let members = |records: &Records, key| match records.objects.get(key).map(|object| &object.spec) {
            Some(Spec::Team(team)) => team.members.iter().cloned().collect(),
            _ => BTreeSet::new(),
        };
        let mapped =
            |records: &Records, id| records.account(id).map(|account| account.teams.clone()).unwrap_or_default();
        let mut left: Vec<(Name, Principal)> = Vec::new();
        for (key, _) in differences(&before.objects, &after.objects).filter(|(key, _)| key.kind == Kind::Team) {
            left.extend(
                (&members(before, key) - &members(after, key)).into_iter().map(|member| (key.name.clone(), member)),
            );
        }
        for (id, _) in differences(&before.people, &after.people) {
            left.extend((&mapped(before, id) - &mapped(after, id)).into_iter().map(|team| (team, id.clone())));
        }
        let until = self.now + GROUP_CLAIM_LIFE;
        self.records.departures.extend(
            left.into_iter().map(|(team, member)| (format!("{team}/{member}"), Departure { team, member, until })),
        );
    }

    /// What was asked for, and approved, was one AccessPolicy as it stood, for someone who could have it.
    fn close_orphaned_requests(&mut self, next: &State) -> bool {
        let mut closed_any = false;
        for request in self.records.requests.values_mut().filter(|request| request.is_open(self.now)) {
            let offer = |state: &State| match state.records.objects.get(&request.policy).map(|object| &object.spec) {
                Some(Spec::AccessPolicy(offer)) => {
                    Some((offer.role.clone(), offer.scope.clone(), offer.constraint.clone()))
                }
                _ => None,
            };
            let reason = if next.policy.is_locked(&request.requester) {
                "its requester was locked"
            } else if offer(next).is_none() {
                "its AccessPolicy was deleted"
            } else if offer(next) != offer(self.base) {
                "its AccessPolicy now gives something else"
            } else if !next.policy.offers_to(&request.requester).iter().any(|offer| *offer.key() == request.policy) {
                "its requester is no longer eligible"
            } else {
                continue;
            };
            let closure =
                Closure { by: self.operation.actor().into(), at: self.now, reason: reason.into(), denied: false };
            Arc::make_mut(request).closed = Some(closure);
            closed_any = true;
        }
        closed_any
    }
}

impl Operation {
    fn draft<'a>(&'a self, base: &'a Arc<State>) -> Draft<'a> {
        let commit = Commit { author: self.actor().into(), ..Commit::default() };
        Draft { base, now: Timestamp::now(), operation: self, records: base.records.clone(), next: None, commit }
    }

    /// Runs `edit` on the newest state and commits the result with its audit records, atomically. If another
    /// replica commits first, `edit` runs again on what that one wrote.
    pub async fn change<T>(&self, mut edit: impl FnMut(&mut Draft) -> Result<T>) -> Result<(Arc<State>, T)> {
        let authority = &self.authority;
        let _advancing = authority.advancing.lock().await;
        loop {
            let base = authority.catch_up().await?;
            let (next, mut commit, value) = tokio::task::block_in_place(|| {
                let mut draft = self.draft(&base);
                let value = edit(&mut draft)?;
                let next = draft.preview();
                let edits = base.records.edits_to(&next.records)?;
                Ok::<_, Error>((next, Commit { edits, ..draft.commit }, value))
            })?;
            if commit.edits.is_empty() && commit.secrets.is_empty() {
                commit.audit.drain(..).try_for_each(|record| authority.audit.queue(record))?;
                return Ok((base, value));
            }
            if authority.store.commit(next.revision, &commit).await? {
                return Ok((authority.publish(next), value));
            }
        }
    }

    /// Runs `edit` as [`Operation::change`] would, and keeps nothing.
    pub fn rehearse<T>(&self, edit: impl FnOnce(&mut Draft) -> Result<T>) -> Result<T> {
        let base = self.authority.state()?;
        tokio::task::block_in_place(|| edit(&mut self.draft(&base)))
    }
}
