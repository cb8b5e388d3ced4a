//! Starting, approving and cancelling playbook runs.

use keelward_policy::{Item, object::Key, syntax::Principal};

use crate::{
    Decision, Operation, Permit, PlaybookVerb, Result, Right, Snapshot, State, Verb,
    judge::{Allowance, Entry, Judge},
    permit::Durability,
};

/// What the rules need to know of a run.
pub struct RunFacts<'a> {
    /// The run's ID.
    pub id: &'a str,
    /// Its playbook.
    pub playbook: &'a Key,
    /// What it is run against.
    pub target: Option<Item>,
    /// Who started it, last, after whoever and whatever led to that.
    pub chain: &'a [Principal],
}

impl RunFacts<'_> {
    /// Whether the caller may approve it. Nobody approves a run that they had a hand in starting.
    pub fn may_approve(&self, operation: &Operation, state: &State) -> bool {
        let Ok(caller) = operation.principal() else { return false };
        !self.chain.contains(caller) && self.allows(state, caller, PlaybookVerb::Approve)
    }

    /// Whether the caller may cancel it. Anyone may cancel their own.
    pub fn may_cancel(&self, operation: &Operation, state: &State) -> bool {
        let Ok(caller) = operation.principal() else { return false };
        self.is_own(caller) || self.allows(state, caller, PlaybookVerb::Cancel)
    }

    /// Whether the caller may act on it, or may read both its playbook and its target.
    pub fn is_visible(&self, operation: &Operation, state: &State) -> bool {
        if self.may_cancel(operation, state) || self.may_approve(operation, state) {
            return true;
        }
        let is_readable = |item: &Item| operation.allows(state, Right::Item(Verb::Read, item));
        is_readable(&state.item(self.playbook)) && self.target.as_ref().is_none_or(is_readable)
    }

    /// A narrowed token has only what its Role gives, even of its owner's runs.
    fn is_own(&self, caller: &Principal) -> bool {
        caller.limit().is_none() && self.chain.contains(caller)
    }

    fn allows(&self, state: &State, who: &Principal, verb: PlaybookVerb) -> bool {
        state.allows(who, Right::Playbook(verb, &state.item(self.playbook), self.target.as_ref()))
    }

    fn judge(&self, judge: &Judge, verb: PlaybookVerb) -> Result<Allowance> {
        judge.by_policy(Right::Playbook(verb, &judge.state.item(self.playbook), self.target.as_ref()))
    }
}

/// To carry out one run, whose steps then act as the playbook.
pub struct RunPlaybook {
    /// The run's ID.
    pub id: String,
    /// The playbook that its steps act as.
    pub playbook: Key,
    /// The first of those who led to the run.
    pub acting_for: Option<Principal>,
}

impl RunPlaybook {
    fn of(run: &RunFacts) -> Self {
        Self { id: run.id.into(), playbook: run.playbook.clone(), acting_for: run.chain.first().cloned() }
    }

    /// Takes `playbook:run` on the playbook and its target.
    pub fn start(operation: &Operation, state: &Snapshot, run: &RunFacts) -> Result<Decision<Self>> {
        let judge = Judge::new(operation, state);
        Ok(judge.decision(run.judge(&judge, PlaybookVerb::Run)?, Self::of(run), Durability::Durable))
    }

    /// Takes `playbook:approve`, someone who had no hand in the run, and a starter who could still start it.
    pub fn approve(operation: &Operation, state: &Snapshot, run: &RunFacts) -> Result<Decision<Self>> {
        let judge = Judge::new(operation, state);
        let allowance = run.judge(&judge, PlaybookVerb::Approve)?;
        let playbook = state.item(run.playbook);
        let right = Right::Playbook(PlaybookVerb::Approve, &playbook, run.target.as_ref());
        if run.chain.contains(judge.principal()?) {
            return Err(judge.refuse_right(right, "nobody approves a run that they started"));
        }
        if !run.chain.last().is_some_and(|starter| run.allows(state, starter, PlaybookVerb::Run)) {
            return Err(judge.refuse_right(right, "its starter may no longer run the playbook"));
        }
        Ok(judge.decision(allowance, Self::of(run), Durability::Durable).because(format!("run {}", run.id)))
    }
}

/// To end one run before its time.
pub struct CancelRun {
    /// The run's ID.
    pub id: String,
}

impl CancelRun {
    /// Takes `playbook:approve`. Whoever could let a run go ahead can also turn it down.
    pub fn reject(operation: &Operation, state: &Snapshot, run: &RunFacts) -> Result<Decision<Self>> {
        let judge = Judge::new(operation, state);
        let decision =
            judge.decision(run.judge(&judge, PlaybookVerb::Approve)?, Self { id: run.id.into() }, Durability::Durable);
        Ok(decision.because(format!("rejected run {}", run.id)))
    }

    /// Anyone may cancel their own, and someone else's takes `playbook:cancel`.
    pub async fn permit(operation: &Operation, state: &Snapshot, run: &RunFacts<'_>) -> Result<Permit<Self>> {
        let judge = Judge::new(operation, state);
        let mut allowance = if run.is_own(judge.principal()?) {
            judge.by_rule(Entry::new("run/cancel").named(run.id))?
        } else {
            run.judge(&judge, PlaybookVerb::Cancel)?
        };
        allowance.record.reason = format!("run {}", run.id);
        judge.permit_after_durable_record(allowance, Self { id: run.id.into() }).await
    }
}
