//! What follows from any edit, whoever made it and however.

use std::{collections::BTreeSet, sync::Arc};

use jiff::{SignedDuration, Timestamp};
use keelward_policy::{
    Departure,
    object::{Key, Kind, Spec},
    syntax::{Name, Principal},
};

use super::{commit::Commit, staging::Draft};
use crate::{Records, Result, State, SystemJob, judge::Entry};

/// A direct token lives five minutes. The rest covers the API server's cache, a stale replica and skewed clocks.
const GROUP_CLAIM_LIFE: SignedDuration = SignedDuration::from_secs(6 * 60);
/// How long a finished request stays in `request list`. The audit log keeps it for longer.
const REQUEST_RETENTION: SignedDuration = SignedDuration::from_hours(30 * 24);

impl Draft<'_> {
    /// The state that the edits so far would lead to.
    pub fn preview(&mut self) -> Arc<State> {
        if let Some(next) = &self.next {
            return next.clone();
        }
        self.settle_provisioning();
        self.note_departures();
        let revision = self.base.revision + 1;
        let mut next = self.base.followed_by(self.records.clone(), revision);
        if self.close_orphaned_requests(&next) {
            next = self.base.followed_by(self.records.clone(), revision);
        }
        self.next.insert(Arc::new(next)).clone()
    }

    /// Applies the rules that span the whole ledger, and gives what is to be committed.
    pub fn finish(mut self) -> Result<Commit> {
        if self.has_unchecked_objects {
            self.check_policy()?;
        }
        let next = self.preview();
        Ok(Commit {
            edits: self.base.records.edits_to(&next.records)?,
            next,
            author: self.operation.actor_name().into_owned(),
            summary: self.summary,
            secrets: self.secrets,
            audit: self.audit,
        })
    }

    /// Forgets the revocations, departures and requests that no longer matter. It is for housekeeping.
    pub fn prune_expired(&mut self) -> Result<()> {
        let mut kept = self.records.clone();
        prune(&mut kept, self.now);
        if !self.records.edits_to(&kept)?.is_empty() {
            let allowance = self.judge().for_job(&SystemJob::Housekeeping, Entry::new("ledger/tidy"))?;
            *self.edit(allowance, "") = kept;
        }
        Ok(())
    }

    /// Whoever leaves a team may hold a direct token that still claims it.
    fn note_departures(&mut self) {
        let (before, after) = (&self.base.records, &self.records);
        let mut departed: Vec<(Name, Principal)> = Vec::new();
        for key in before.objects.keys_changed_in(&after.objects) {
            if key.kind == Kind::Team {
                for member in &listed_members(before, key) - &listed_members(after, key) {
                    departed.push((key.name.clone(), member));
                }
            }
        }
        for person in before.people.keys_changed_in(&after.people) {
            for team in &before.mapped_teams(person) - &after.mapped_teams(person) {
                departed.push((team, person.clone()));
            }
        }
        let until = self.now + GROUP_CLAIM_LIFE;
        for (team, member) in departed {
            self.records.departures.insert(format!("{team}/{member}"), Departure { team, member, until });
        }
    }
}

fn prune(records: &mut Records, now: Timestamp) {
    records.revoked.retain(|_, until| *until > now);
    records.departures.retain(|_, departure| departure.until > now);
    records.requests.retain(|_, request| request.is_open(now) || request.created_at + REQUEST_RETENTION > now);
}

fn listed_members(records: &Records, team: &Key) -> BTreeSet<Principal> {
    match records.objects.get(team).map(|object| &object.spec) {
        Some(Spec::Team(team)) => team.members.iter().cloned().collect(),
        _ => BTreeSet::new(),
    }
}
