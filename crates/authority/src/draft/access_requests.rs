//! Just-in-time access: who may ask, answer and end a request, and when one ends by itself.

use std::sync::Arc;

use itertools::Itertools;
use keelward_policy::{
    Narrowing,
    object::{AccessPolicySpec, Key, Subjects},
    review::Approvers,
    syntax::{Duration, Principal},
};

use super::staging::Draft;
use crate::{
    AccessRequest, Closure, Error, Phase, Result, State,
    audit::{Outcome, Record},
    judge::{Allowance, Entry},
};

const CREATE_ACTION: &str = "request/create";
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
    /// The ID of an active grant of theirs, with the same policy and narrowing, that it is to take over from.
    pub extends: Option<String>,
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

impl Draft<'_> {
    /// Asks for access, which is for whoever the AccessPolicy makes eligible. If it needs no approval, it is active
    /// at once. If the caller has an open request for the same or more, that is returned and nothing changes.
    pub fn request_access(&mut self, new: &NewAccessRequest) -> Result<Arc<AccessRequest>> {
        let judge = self.judge();
        let who = self.operation.principal()?;
        let policy = &new.policy;
        let policy_name = policy.reference().to_string();
        let attempt = Entry::new(CREATE_ACTION).named(&policy_name);
        judge.check_open_to_narrowed(attempt)?;
        let offer = match self.base.access_policy(policy) {
            Some(offer) if self.base.is_eligible(who, policy) => offer,
            _ => {
                let why = format!("{who} is not eligible for {policy}, or it does not exist or is not Ready");
                return Err(judge.refuse(attempt, why));
            }
        };
        let duration = self.check_terms(new, offer)?;
        if let Some(open) = self.open_request_like(new, who) {
            return Ok(open);
        }
        if self.base.open_requests_of(who, self.now).count() >= MOST_OPEN_REQUESTS {
            return Err(Error::bad_input(format!("one principal has at most {MOST_OPEN_REQUESTS} open requests")));
        }
        self.check_can_be_approved(policy, offer, who)?;
        if let Some(needed) = self.base.sign_in_needed(policy, self.operation.caller()?, self.now) {
            return Err(judge.refuse(attempt, needed.with_advice()));
        }

        let allowance = judge.by_rule(Entry::new(CREATE_ACTION).about_request(&new.id))?;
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
            extends: new.extends.clone(),
            extended_by: None,
        };
        Ok(self.put_request(allowance, request))
    }

    /// Refuses a reason or a duration that will not do, and returns the duration.
    fn check_terms(&self, new: &NewAccessRequest, offer: &AccessPolicySpec) -> Result<Duration> {
        check_reason(&new.reason)?;
        if new.reason.trim().is_empty() {
            return Err(Error::bad_input("a request needs a reason"));
        }
        let duration = new.duration.unwrap_or(offer.max_duration);
        if duration > offer.max_duration {
            return Err(Error::bad_input(format!("{} gives at most {}", new.policy, offer.max_duration)));
        }
        let Some(id) = &new.extends else { return Ok(duration) };

        let mut own = self.base.open_requests_of(self.operation.principal()?, self.now);
        let grant = own.find(|it| it.id == *id && it.policy == new.policy && it.narrowing == new.narrowing);
        match grant.and_then(|grant| grant.ends_at) {
            None => Err(Error::bad_input(format!("the request {id} is not active, so it cannot be extended"))),
            Some(end) if self.now + duration.signed() <= end => Err(Error::bad_input(format!(
                "the grant lasts until {end:.0} already, and an extension's {duration} would run from its approval"
            ))),
            Some(_) => Ok(duration),
        }
    }

    /// Two grants of one thing would each have to be revoked. One that is active comes before one that is pending.
    fn open_request_like(&self, new: &NewAccessRequest, who: &Principal) -> Option<Arc<AccessRequest>> {
        let alike = self.base.open_requests_of(who, self.now).filter(|open| match &new.extends {
            Some(_) => open.extends == new.extends,
            None => open.policy == new.policy && open.narrowing.includes(&new.narrowing),
        });
        alike.max_by_key(|open| open.ends_at).cloned()
    }

    fn check_can_be_approved(&self, policy: &Key, offer: &AccessPolicySpec, who: &Principal) -> Result<()> {
        let Approvers { known, open_ended } = self.base.policy.approvers(policy, who);
        let needed = offer.approvals_needed();
        if known.len() >= needed || !open_ended.is_empty() {
            return Ok(());
        }
        let approvers = offer.approvers.iter().flat_map(Subjects::ids).join(", ");
        let shortfall = match known.len() {
            0 => "nobody could approve it".to_owned(),
            count => format!("it takes {needed} approvals, and only {count} could be given"),
        };
        Err(Error::bad_input(format!(
            "{shortfall}: the approvers of {policy} are {approvers}, and nobody approves their own request or while locked"
        )))
    }

    /// Approves, denies or revokes a request. Revoking a grant that was extended ends the extension.
    pub fn answer_request(&mut self, id: &str, answer: &RequestAnswer) -> Result<Arc<AccessRequest>> {
        let who = self.operation.principal()?;
        if let RequestAnswer::Deny(reason) | RequestAnswer::Revoke(reason) = answer {
            check_reason(reason)?;
        }
        let found = match answer {
            RequestAnswer::Revoke(_) => self.base.latest_request(id),
            RequestAnswer::Approve | RequestAnswer::Deny(_) => self.base.records.requests.get(id),
        };
        let Some(request) = found else {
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
                let needed = self.base.sign_in_needed(&request.policy, self.operation.caller()?, self.now);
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
                self.take_over(&request);
            }
        }
        let note = request.describe(self.now);
        let request = Arc::new(request);
        self.edit(allowance, note).requests.insert(request.id.clone(), request.clone());
        request
    }

    /// Closes the grant that a newly active request extends. Both change in one revision, so no shell is cut between.
    fn take_over(&mut self, extension: &AccessRequest) {
        let extended = extension.extends.as_ref().and_then(|id| self.base.records.requests.get(id));
        let Some(grant) = extended.filter(|grant| grant.is_open(self.now)) else { return };
        let reason = format!("it was extended by the request {}", extension.id);
        let closed =
            Some(Closure { by: self.operation.actor_name().into_owned(), at: self.now, reason, denied: false });
        let grant = AccessRequest { closed, extended_by: Some(extension.id.clone()), ..AccessRequest::clone(grant) };
        self.records_mut().requests.insert(grant.id.clone(), Arc::new(grant));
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
