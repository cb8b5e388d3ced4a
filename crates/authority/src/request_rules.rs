//! Who has a say in a request for just-in-time access, and what it rests on.
use std::sync::Arc;

use jiff::Timestamp;
use keelward_policy::{object::Key, syntax::Principal};

use crate::{AccessRequest, Operation, Phase, Right, State, Verb};

impl State {
    pub(crate) fn is_eligible(&self, who: &Principal, policy: &Key) -> bool {
        self.policy.offers_to(who).iter().any(|offer| offer.key() == policy)
    }

    /// Someone's requests that are pending or active.
    pub fn open_requests_of<'a>(
        &'a self,
        who: &'a Principal,
        now: Timestamp,
    ) -> impl Iterator<Item = &'a Arc<AccessRequest>> {
        self.records.requests.values().filter(move |request| request.requester == *who && request.is_open(now))
    }

    /// The request with this ID or, if that was extended, the one that has taken over from it.
    pub fn latest_request(&self, id: &str) -> Option<&Arc<AccessRequest>> {
        let mut request = self.records.requests.get(id)?;
        while let Some(next) = request.extended_by.as_ref().and_then(|id| self.records.requests.get(id)) {
            request = next;
        }
        Some(request)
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

    pub(crate) fn has_approver(&self, state: &State, who: &Principal) -> bool {
        let approvers = state.access_policy(&self.policy).and_then(|offer| offer.approvers.as_ref());
        approvers.is_some_and(|approvers| state.policy.selects(approvers, who)) && !state.policy.is_locked(who)
    }

    /// What was asked for, and approved, was one AccessPolicy as it stood, for someone who could have it.
    pub(crate) fn why_orphaned(&self, before: &State, after: &State) -> Option<&'static str> {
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
        let extended = self.extends.as_ref().and_then(|id| after.records.requests.get(id));
        if self.ends_at.is_none() && extended.is_some_and(|grant| grant.closed.is_some()) {
            return Some("the grant that it would extend was revoked");
        }
        if !after.is_eligible(&self.requester, &self.policy) {
            return Some("its requester is no longer eligible");
        }
        None
    }

    /// Where it stands, for the audit log.
    pub(crate) fn describe(&self, now: Timestamp) -> String {
        let Self { policy, requester, duration, .. } = self;
        let reason = self.closed.as_ref().map_or(&self.reason, |closure| &closure.reason);
        let extends = self.extends.as_ref().map(|id| format!(", extending {id}")).unwrap_or_default();
        format!("{policy} for {requester} ({duration}{extends}) is {}: {reason}", self.phase(now))
    }
}
