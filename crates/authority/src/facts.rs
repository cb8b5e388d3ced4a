//! What the records tell the policy about people, locks and grants.

use std::{collections::BTreeSet, sync::Arc};

use keelward_policy::{
    Amendment, Facts, Grant, Policy, Standing,
    syntax::{Name, Principal, PrincipalKind},
};

use crate::{Account, Person, Provisioning, Records};

impl Records {
    /// The policy that these records make, with their teams, locks and grants.
    pub fn compile(&self) -> Policy {
        let mut facts = Facts {
            grants: self.grants(),
            departures: self.departures.values().cloned().collect(),
            ..Facts::default()
        };
        for principal in self.people.keys().chain(self.locks.keys()).collect::<BTreeSet<_>>() {
            let Standing { teams, is_locked } = self.standing(principal);
            facts.people.extend(teams.map(|teams| (principal.clone(), teams)));
            if is_locked {
                facts.locked.insert(principal.clone());
            }
        }
        Policy::compile((*self.objects).clone(), facts)
    }

    /// The same policy as [`Records::compile`] gives, at the least cost, from the one that `earlier` records made.
    pub(crate) fn policy_after(&self, earlier: &Self, policy: &Arc<Policy>) -> Arc<Policy> {
        if self.objects != earlier.objects {
            return Arc::new(self.compile());
        }

        let mut amendment = Amendment {
            grants: self.grants(),
            departures: self.departures.values().cloned().collect(),
            ..Amendment::default()
        };
        for principal in earlier.people.keys_changed_in(&self.people).chain(earlier.locks.keys_changed_in(&self.locks))
        {
            let standing = self.standing(principal);
            if standing != earlier.standing(principal) {
                amendment.people.insert(principal.clone(), standing);
            }
        }
        if amendment.people.is_empty() && amendment.grants == earlier.grants() && self.departures == earlier.departures
        {
            return policy.clone();
        }
        Arc::new(policy.amended(amendment))
    }

    /// Why someone counts as having left, if they do. Their mapped teams may carry denies, so they do not go on without
    /// them: they stop altogether.
    pub fn why_departed(&self, principal: &Principal) -> Option<String> {
        let Person { account, provisioning } = &**self.people.get(principal)?;
        if let Some(Provisioning { provider, is_active: false, .. }) = provisioning {
            return Some(format!("{provider} has deactivated or deleted them, or changed their address"));
        }
        let Account { provider, disowned, .. } = account.as_ref()?;
        if self.provider(provider).is_none() {
            return Some(format!("their provider, {provider}, was removed"));
        }
        if *disowned {
            Some(format!("{provider} no longer vouches for them, or their sign-in there has expired"))
        } else {
            None
        }
    }

    /// The teams that someone's provider puts them in.
    pub fn mapped_teams(&self, principal: &Principal) -> BTreeSet<Name> {
        self.people.get(principal).map(|person| person.mapped_teams()).unwrap_or_default()
    }

    fn standing(&self, principal: &Principal) -> Standing {
        let is_person = matches!(principal.kind(), PrincipalKind::Person | PrincipalKind::External { .. });

        Standing {
            teams: (is_person && self.people.contains_key(principal)).then(|| self.mapped_teams(principal)),
            is_locked: self.locks.contains_key(principal) || self.why_departed(principal).is_some(),
        }
    }

    fn grants(&self) -> Vec<Grant> {
        let unclosed = self.requests.values().filter(|request| request.closed.is_none());
        let grants = unclosed.filter_map(|request| {
            Some(Grant {
                id: request.id.clone(),
                policy: request.policy.clone(),
                holder: request.requester.clone(),
                narrowing: request.narrowing.clone(),
                until: request.ends_at?,
            })
        });
        grants.collect()
    }
}
