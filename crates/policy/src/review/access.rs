//! Who can do this, and what can they do.

use std::borrow::Cow;

use itertools::Itertools;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    Binding, Matched, Origin, Policy, Request,
    engine::directory::Actor,
    object::Spec,
    syntax::{Principal, Reference},
};

/// Someone whom an allowing binding matches.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Holder {
    /// An ID, or a wildcard such as `*` for those whom the policy does not name.
    pub principal: String,
    /// False when a deny or a lock overrides their bindings.
    pub allowed: bool,
    pub reason: String,
    pub matched: Vec<Matched>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Access {
    pub principal: Principal,
    pub locked: bool,
    pub teams: Vec<String>,
    pub allows: Vec<Holding>,
    pub denies: Vec<Holding>,
    /// What they may ask for, just in time.
    pub requestable: Vec<Holding>,
}

/// What one rule of one binding gives or refuses.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Holding {
    pub binding: String,
    pub role: String,
    pub rule: String,
    pub through: String,
    pub scope: String,
    /// The Scopes, and a grant's own limits, that narrow it further.
    pub within: Vec<String>,
    pub expires_at: Option<Timestamp>,
    pub actions: Vec<String>,
}

impl Policy {
    /// Everyone whom the policy knows, and a stand-in for each wildcard.
    pub(crate) fn everyone(&self) -> impl Iterator<Item = (&str, Cow<'_, Actor>)> {
        let known = self.directory.known().map(|(principal, actor)| (principal.as_str(), Cow::Borrowed(actor)));
        let wildcards = (0..self.directory.len() as u32).filter(|subject| self.directory.name(*subject).contains('*'));
        known.chain(wildcards.map(|subject| (self.directory.name(subject), Cow::Owned(Actor::only(subject)))))
    }

    /// Everyone whom the policy or its facts name.
    pub fn known_principals(&self) -> impl Iterator<Item = &Principal> {
        self.directory.known().map(|(principal, _)| principal)
    }

    /// Asks the request for everyone; its own principal is ignored.
    pub fn who_can(&self, request: &Request, now: Timestamp) -> Vec<Holder> {
        let holders = self.everyone().filter_map(|(who, actor)| {
            let unlocked = Actor { locked: false, subjects: actor.subjects.clone() };
            if self.decide_for(&unlocked, request, now) == crate::Verdict::NotGranted {
                return None;
            }
            let principal = Principal::stand_in(who);
            let decision = self.explain_for(&actor, &Request { principal: &principal, ..*request }, now);
            let (allowed, reason, matched) = (decision.allowed, decision.reason, decision.matched);
            matched.iter().any(|found| !found.deny).then(|| Holder { principal: who.into(), allowed, reason, matched })
        });
        holders.sorted_by(|a, b| (!a.allowed, &a.principal).cmp(&(!b.allowed, &b.principal))).collect()
    }

    pub fn access(&self, principal: &Principal, now: Timestamp) -> Access {
        let actor = self.directory.actor(principal);
        let holdings = |wanted: fn(&Binding) -> bool| {
            let bindings =
                self.bindings_naming(&actor).filter(|binding| wanted(binding) && binding.terms.binds(&actor, now));
            bindings.flat_map(|binding| self.holdings(binding, &actor)).collect()
        };
        Access {
            principal: principal.clone(),
            locked: actor.locked,
            teams: self.teams_of(principal).into_iter().map(Into::into).collect(),
            allows: holdings(|binding| !binding.is_deny() && !binding.is_offer()),
            denies: holdings(Binding::is_deny),
            requestable: holdings(Binding::is_offer),
        }
    }

    fn holdings(&self, binding: &Binding, actor: &Actor) -> Vec<Holding> {
        let Some(Spec::Role(role)) = self.objects().get(binding.role()).map(|role| &role.spec) else {
            return Vec::new();
        };
        let through = binding
            .subjects
            .iter()
            .find(|subject| actor.is(**subject))
            .map_or("", |subject| self.directory.name(*subject));
        let constraint = binding.object.constraint();
        let narrowing = match &binding.origin {
            Origin::Grant(grant) => grant.narrowing.clone(),
            _ => Default::default(),
        };
        let rules = binding.terms.role.rules.iter().zip(&role.rules);
        let holdings = rules.map(|(rule, written)| {
            let limit = |label: &str, from: &crate::object::Key, scope: Option<&Reference>| {
                scope.map(|scope| format!("{label} in {}", from.resolve(crate::object::Kind::Scope, scope)))
            };
            let within = [
                limit("resource", binding.role(), written.resource.as_ref().map(|r| &r.scope_ref)),
                limit("target", binding.role(), written.target.as_ref().map(|r| &r.scope_ref)),
                limit("resource", binding.key(), constraint.and_then(|c| Some(&c.resource.as_ref()?.scope_ref))),
                limit("target", binding.key(), constraint.and_then(|c| Some(&c.target.as_ref()?.scope_ref))),
                narrowing.cluster.as_ref().map(|cluster| format!("cluster {cluster}")),
                narrowing.namespace.as_ref().map(|namespace| format!("namespace {namespace}")),
            ];
            Holding {
                binding: binding.key().reference().to_string(),
                role: binding.role().reference().to_string(),
                rule: rule.name.clone(),
                through: through.into(),
                scope: binding.path().to_string(),
                within: within.into_iter().flatten().collect(),
                expires_at: binding.expires(),
                actions: self.catalogue().names(&self.applicable(&binding.terms, rule)).map(Into::into).collect(),
            }
        });
        holdings.filter(|holding| !holding.actions.is_empty()).collect()
    }

    /// Whether the principal has any allow in force, or may ask for one.
    pub fn holds_anything(&self, principal: &Principal, now: Timestamp) -> bool {
        let actor = self.directory.actor(principal);
        self.bindings_naming(&actor).any(|binding| !binding.is_deny() && binding.terms.binds(&actor, now))
    }

    /// Whether some admin is neither locked nor only an admin for a while.
    pub fn has_lasting_admin(&self, now: Timestamp) -> bool {
        let lasting = self.bindings.iter().filter(|b| b.terms.makes_admin() && !b.is_offer() && b.expires().is_none());
        lasting.into_iter().any(|binding| {
            self.directory
                .known()
                .any(|(_, actor)| !actor.locked && actor.is_any(&binding.subjects) && binding.terms.binds(actor, now))
        })
    }
}
