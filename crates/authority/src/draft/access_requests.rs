//! Just-in-time access: who may ask, answer and end a request, and when one ends by itself.

use std::sync::Arc;

use jiff::Timestamp;
use keelward_policy::{
    Narrowing,
    object::Key,
    syntax::{Duration, Principal},
};

use super::staging::Draft;
use crate::{
    AccessRequest, Closure, Error, Operation, Phase, Result, Right, State, Verb,
    audit::{Outcome, Record},
    judge::{Allowance, Entry},
};

const MOST_OPEN_REQUESTS: usize = 20;
const LONGEST_REASON: usize = 1000;

/// What someone asks for.
pub struct NewAccessRequest {
    /// The ID that the request is to have.
    pub id: String,
    /// The AccessPolicy that offers it.
    pub policy: Key,
    /// For how long, or with `None` the longest that is offered.
    pub duration: Option<Duration>,
    /// Why they need it.
    pub reason: String,
    /// The part of the offer that is enough.
    pub narrowing: Narrowing,
}

/// What someone does with a request.
pub enum RequestAnswer {
    /// Counts as one approval.
    Approve,
    /// Turns a pending request down, for this reason.
    Deny(String),
    /// Withdraws a pending request or ends a grant, for this reason.
    Revoke(String),
}

/// Refuses a reason that is too long to keep.
pub fn check_reason(reason: &str) -> Result<()> {
    if reason.chars().count() > LONGEST_REASON {
        return Err(Error::bad_input(format!("a reason has at most {LONGEST_REASON} characters")));
    }
    Ok(())
}

impl State {
    fn is_eligible(&self, who: &Principal, policy: &Key) -> bool {
        self.policy.offers_to(who).iter().any(|offer| offer.key() == policy)
    }
}

impl AccessRequest {
    /// Why someone may not approve or deny the request, if they may not.
    pub fn why_not_answerable_by(&self, state: &State, who: &Principal) -> Option<String> {
        if self.requester == *who {
            return Some("nobody answers their own request".into());
        }
        if !self.has_approver(state, who) {
            return Some(format!("{who} is not among the approvers of {}", self.policy));
        }
        match self.phase(Timestamp::now()) {
            Phase::Pending => None,
            phase => Some(format!("the request is {phase}")),
        }
    }

    /// Whether the caller is its requester or one of its approvers, or may edit its AccessPolicy or lock its requester.
    pub fn is_revocable_by(&self, operation: &Operation, state: &State) -> bool {
        let Ok(who) = operation.principal() else { return false };
        if self.requester == *who || self.has_approver(state, who) || state.allows(who, Right::Lock) {
            return true;
        }
        let offer = state.records.objects.get(&self.policy);
        offer.is_some_and(|offer| state.allows(who, Right::Item(Verb::Update, &offer.as_item())))
    }

    fn has_approver(&self, state: &State, who: &Principal) -> bool {
        let approvers = state.access_policy(&self.policy).and_then(|offer| offer.approvers.as_ref());
        approvers.is_some_and(|approvers| state.policy.selects(approvers, who)) && !state.policy.is_locked(who)
    }

    /// What was asked for, and approved, was one AccessPolicy as it stood, for someone who could have it.
    fn why_orphaned(&self, before: &State, after: &State) -> Option<&'static str> {
        if after.records.why_departed(&self.requester).is_some() {
            return Some("its requester has left");
        }
        if after.policy.is_locked(&self.requester) {
            return Some("its requester was locked");
        }
        let Some(offer) = after.access_policy(&self.policy) else { return Some("its AccessPolicy was deleted") };
        let is_same_offer = before.access_policy(&self.policy).is_some_and(|old| {
            old.role == offer.role && old.scope == offer.scope && old.constraint == offer.constraint
        });
        if !is_same_offer {
            return Some("its AccessPolicy now gives something else");
        }
        let has_same_sign_in = before.access_policy(&self.policy).is_some_and(|old| old.sign_in == offer.sign_in);
        if self.ends_at.is_none() && offer.sign_in.is_some() && !has_same_sign_in {
            return Some("its AccessPolicy now takes another sort of sign-in");
        }
        if !after.is_eligible(&self.requester, &self.policy) {
            return Some("its requester is no longer eligible");
        }
        None
    }

    /// Where it stands, for the audit log.
    fn describe(&self, now: Timestamp) -> String {
        let Self { policy, requester, duration, .. } = self;
        let reason = self.closed.as_ref().map_or(&self.reason, |closure| &closure.reason);
        format!("{policy} for {requester} ({duration}) is {}: {reason}", self.phase(now))
    }
}

impl Draft<'_> {
    /// Asks for access, which is for whoever the AccessPolicy makes eligible. If it needs no approval, it is active
    /// at once.
    pub fn request_access(&mut self, new: &NewAccessRequest) -> Result<Arc<AccessRequest>> {
        let judge = self.judge();
        let who = self.operation.principal()?;
        let entry = Entry::new("request/create").about_request(&new.id);
        let policy = &new.policy;
        let offer = match self.base.access_policy(policy) {
            Some(offer) if self.base.is_eligible(who, policy) => offer,
            _ => {
                let why = format!("{who} is not eligible for {policy}, or it does not exist or is not Ready");
                return Err(judge.refuse(entry, why));
            }
        };

        check_reason(&new.reason)?;
        if new.reason.trim().is_empty() {
            return Err(Error::bad_input("a request needs a reason"));
        }
        let duration = new.duration.unwrap_or(offer.max_duration);
        if duration > offer.max_duration {
            return Err(Error::bad_input(format!("{policy} gives at most {}", offer.max_duration)));
        }
        let open = self.base.records.requests.values().filter(|open| open.requester == *who && open.is_open(self.now));
        if open.count() >= MOST_OPEN_REQUESTS {
            return Err(Error::bad_input(format!("one principal has at most {MOST_OPEN_REQUESTS} open requests")));
        }

        if let Some(needed) = self.base.sign_in_needed(policy, &self.operation.caller()?.credential, self.now) {
            return Err(judge.refuse(entry, needed.with_advice()));
        }
        let allowance = judge.by_rule(entry)?;
        let request = AccessRequest {
            id: new.id.clone(),
            policy: policy.clone(),
            requester: who.clone(),
            reason: new.reason.clone(),
            duration,
            narrowing: new.narrowing.clone(),
            created_at: self.now,
            approved_by: Vec::new(),
            ends_at: None,
            closed: None,
        };
        Ok(self.put_request(allowance, request))
    }

    /// Approves, denies or revokes a request.
    pub fn answer_request(&mut self, id: &str, answer: &RequestAnswer) -> Result<Arc<AccessRequest>> {
        let who = self.operation.principal()?;
        if let RequestAnswer::Deny(reason) | RequestAnswer::Revoke(reason) = answer {
            check_reason(reason)?;
        }
        let Some(request) = self.base.records.requests.get(id) else {
            return Err(Error::NotFound(format!("there is no request {id:?}")));
        };
        let allowance = self.judge_answer(request, answer)?;

        let mut request = AccessRequest::clone(request);
        match answer {
            RequestAnswer::Approve => request.approved_by.push(who.clone()),
            RequestAnswer::Deny(reason) | RequestAnswer::Revoke(reason) => {
                let denied = matches!(answer, RequestAnswer::Deny(_));
                request.closed = Some(Closure { by: who.to_string(), at: self.now, reason: reason.clone(), denied });
            }
        }
        Ok(self.put_request(allowance, request))
    }

    fn judge_answer(&self, request: &AccessRequest, answer: &RequestAnswer) -> Result<Allowance> {
        let who = self.operation.principal()?;
        let objection = match answer {
            RequestAnswer::Approve if request.approved_by.contains(who) => {
                Some(format!("{who} has approved it already"))
            }
            RequestAnswer::Approve => {
                let needed = self.base.sign_in_needed(&request.policy, &self.operation.caller()?.credential, self.now);
                request.why_not_answerable_by(&self.base, who).or(needed.map(|needed| needed.with_advice()))
            }
            RequestAnswer::Deny(_) => request.why_not_answerable_by(&self.base, who),
            RequestAnswer::Revoke(_) if !request.is_revocable_by(self.operation, &self.base) => {
                Some(format!("{who} may not revoke that request"))
            }
            RequestAnswer::Revoke(_) if !request.is_open(self.now) => Some("the request has ended already".into()),
            RequestAnswer::Revoke(_) => None,
        };
        let action = match answer {
            RequestAnswer::Approve => "request/approve",
            RequestAnswer::Deny(_) => "request/deny",
            RequestAnswer::Revoke(_) => "request/revoke",
        };
        let entry = Entry::new(action).about_request(&request.id);
        match objection {
            Some(why) => Err(self.judge().refuse(entry, why)),
            None => self.judge().by_rule(entry),
        }
    }

    fn put_request(&mut self, allowance: Allowance, mut request: AccessRequest) -> Arc<AccessRequest> {
        if request.phase(self.now) == Phase::Pending
            && let Some(offer) = self.base.access_policy(&request.policy)
        {
            // An approver who has since lost that standing does not count. The duration runs from the last approval.
            let approvals = request.approved_by.iter().filter(|who| request.has_approver(&self.base, who)).count();
            if approvals >= offer.approvals_needed() {
                request.ends_at = Some(self.now + request.duration.min(offer.max_duration).signed());
            }
        }
        let note = request.describe(self.now);
        let request = Arc::new(request);
        self.edit(allowance, note).requests.insert(request.id.clone(), request.clone());
        request
    }

    /// Closes the open requests that `next` leaves without grounds, each on record under whoever made the change.
    /// Returns whether there were any.
    pub(super) fn close_orphaned_requests(&mut self, next: &State) -> bool {
        let mut closed = Vec::new();
        for request in self.records.requests.values().filter(|request| request.is_open(self.now)) {
            if let Some(reason) = request.why_orphaned(&self.base, next) {
                let by = self.operation.actor_name().into_owned();
                let closure = Closure { by, at: self.now, reason: reason.into(), denied: false };
                closed.push(AccessRequest { closed: Some(closure), ..(**request).clone() });
            }
        }
        let closed_any = !closed.is_empty();
        for request in closed {
            let entry = Entry::new("request/revoke").about_request(&request.id);
            let record = entry.fill(self.operation.blank_record(&self.base, self.now));
            self.audit.push(Record { outcome: Outcome::Allowed, reason: request.describe(self.now), ..record });
            self.records.requests.insert(request.id.clone(), Arc::new(request));
        }
        closed_any
    }
}
