//! Who can make a given request.

use std::borrow::Cow;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    Matched, Policy, Request, Verdict,
    engine::directory::{Actor, SubjectId},
    syntax::Principal,
};

/// Someone for whom an allowing binding matches a request.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Holder {
    /// An ID, or a wildcard such as `*` for those whom the policy does not name.
    pub principal: String,
    /// Whether the request would be allowed. It is false when a deny or a lock overrides their bindings.
    pub allowed: bool,
    /// Why it would be allowed or refused, in words.
    pub reason: String,
    /// The rules that match the request for them, of allows and denies alike.
    pub matched: Vec<Matched>,
}

impl Policy {
    /// Everyone whom the policy knows, and a stand-in for each wildcard, each with their name. They are in no order.
    pub(crate) fn everyone(&self) -> impl Iterator<Item = (&str, Cow<'_, Actor>)> {
        let known = self.directory.known().map(|(principal, actor)| (principal.as_str(), Cow::Borrowed(actor)));

        let subjects = 0..self.directory.len() as SubjectId;
        let wildcards = subjects.filter(|subject| self.directory.name(*subject).contains('*'));
        let stand_ins = wildcards.map(|subject| (self.directory.name(subject), Cow::Owned(Actor::only(subject))));

        known.chain(stand_ins)
    }

    /// Everyone whom the policy or its facts name, in no order.
    pub fn known_principals(&self) -> impl Iterator<Item = &Principal> {
        self.directory.known().map(|(principal, _)| principal)
    }

    /// Asks the request for everyone, and lists those whom an allow matches. The request's own principal is ignored.
    ///
    /// Those who would be allowed come first, and those who would be refused after them, each in order of name.
    pub fn who_can(&self, request: &Request, now: Timestamp) -> Vec<Holder> {
        let mut holders = Vec::new();
        for (who, actor) in self.everyone() {
            // Deciding is cheaper than explaining, and rules most people out. A lock would hide what they hold.
            let unlocked = Actor { locked: false, subjects: actor.subjects.clone(), ..*actor };
            if self.decide_for(&unlocked, request, now) == Verdict::NotGranted {
                continue;
            }

            let holder = self.holder(who, &actor, request, now);
            let an_allow_matches = holder.matched.iter().any(|found| !found.deny);
            if an_allow_matches {
                holders.push(holder);
            }
        }

        holders.sort_by(|a, b| (!a.allowed, &a.principal).cmp(&(!b.allowed, &b.principal)));
        holders
    }

    /// The answer for one of [`Policy::everyone`].
    pub(crate) fn holder(&self, who: &str, actor: &Actor, request: &Request, now: Timestamp) -> Holder {
        let principal = Principal::stand_in(who);
        let decision = self.explain_for(actor, &Request { principal: &principal, ..*request }, now);
        Holder { principal: who.into(), allowed: decision.allowed, reason: decision.reason, matched: decision.matched }
    }
}
