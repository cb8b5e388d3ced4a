//! One revision of the ledger, compiled.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use keelward_policy::{
    Binding, Facts, Grant, Item, Match, Policy, Request, Verdict,
    catalogue::ResourceType,
    object::{AccessPolicySpec, IdentityProviderSpec, Key, Kind, Object, Spec},
    syntax::{Name, Principal, PrincipalKind},
};

use crate::{Account, CallerClaims, Cluster, Edit, Error, Records, Result, records::differences};

/// One revision of the ledger, with the policy that it compiles to.
#[derive(Debug)]
pub struct State {
    /// Each change to the ledger has the next number.
    pub revision: i64,
    /// What the ledger held.
    pub records: Records,
    /// The same `Arc` as the last revision's, when nothing that it depends on has changed.
    pub policy: Arc<Policy>,
    /// When this process saw each object change, for those that clusters may not have caught up with.
    fresh: HashMap<Key, Instant>,
    /// When it last saw a change to a cluster, or to an object that the RBAC of any binding may depend on.
    shared_change: Option<Instant>,
}

/// Longer than the first sync of a large cluster.
const SETTLING: Duration = Duration::from_secs(15 * 60);

impl State {
    /// The state before the first revision.
    pub fn empty() -> Self {
        let records = Records::default();
        Self { revision: 0, policy: Arc::new(records.compile()), records, fresh: HashMap::new(), shared_change: None }
    }

    pub(crate) fn followed_by(&self, records: Records, revision: i64) -> Self {
        let (old, new) = (&self.records, &records);
        let has_same_policy = old.locks == new.locks
            && old.requests == new.requests
            && old.departures == new.departures
            && old.people == new.people
            && old.objects == new.objects;
        let now = Instant::now();
        let mut fresh = self.fresh.clone();
        fresh.retain(|_, changed| now - *changed < SETTLING);
        let mut shared_change = self.shared_change;
        if self.revision > 0 {
            for (key, _) in differences(&old.objects, &new.objects) {
                fresh.insert(key.clone(), now);
                if matches!(key.kind, Kind::Role | Kind::Scope | Kind::ResourceGroup | Kind::Boundary | Kind::Action) {
                    shared_change = Some(now);
                }
            }
            if old.clusters != new.clusters {
                shared_change = Some(now);
            }
        }
        let policy = if has_same_policy { self.policy.clone() } else { Arc::new(records.compile()) };
        Self { revision, policy, records, fresh, shared_change }
    }

    /// The state at a later revision, given the ledger's edits since this one.
    pub fn edited(&self, edits: Vec<Edit>, revision: i64) -> Result<Self> {
        Ok(self.followed_by(self.records.clone().edited(edits)?, revision))
    }

    /// When this process last saw a change that may alter the RBAC which backs a binding at the gateway.
    pub fn rbac_changed_at(&self, binding: Option<&Binding>) -> Option<Instant> {
        let own_change = binding.and_then(|binding| self.fresh.get(binding.key()));
        own_change.copied().max(self.shared_change)
    }

    /// Where several bindings allow a request, the one that has stood longest decides. The gateway names it to the
    /// cluster, which would refuse the request in the name of one that it has not been given yet.
    pub fn decide(&self, request: &Request, now: Timestamp) -> Verdict {
        let changed = |found: &Match| self.fresh.get(self.policy.binding(*found).key());
        match self.policy.decide(request, now) {
            Verdict::Allowed(found) if changed(&found).is_some() => {
                let all = self.policy.matching_allows(request, now).into_iter();
                Verdict::Allowed(all.min_by_key(|other| (changed(other), *other)).unwrap_or(found))
            }
            other => other,
        }
    }

    /// A cluster that requests may go to.
    pub fn cluster(&self, name: &str) -> Option<&Cluster> {
        self.records.clusters.get(name).filter(|cluster| !cluster.removing)
    }

    /// An object as the resource of an action, whether or not it exists.
    pub fn item(&self, key: &Key) -> Item {
        self.policy.objects().get(key).map_or_else(|| key.as_item(), |object| object.as_item())
    }

    /// A registered cluster, even one that is being removed.
    pub fn find_cluster(&self, name: &str) -> Result<&Cluster> {
        self.records.clusters.get(name).ok_or_else(|| Error::NotFound(format!("there is no cluster {name:?}")))
    }

    /// A written object.
    pub fn find_object(&self, key: &Key) -> Result<&Arc<Object>> {
        self.records.objects.get(key).ok_or_else(|| Error::NotFound(format!("{key} does not exist")))
    }

    /// A cluster's record as the resource of an action, whether or not it exists.
    pub fn cluster_item(&self, name: &str) -> Item {
        match self.records.clusters.get(name) {
            Some(cluster) => cluster.as_item(),
            None => Item::named(ResourceType::Cluster, name),
        }
    }

    /// What an AccessPolicy offers.
    pub fn access_policy(&self, key: &Key) -> Option<&AccessPolicySpec> {
        match &self.records.objects.get(key)?.spec {
            Spec::AccessPolicy(offer) => Some(offer),
            _ => None,
        }
    }

    /// Whether a credential that was genuine still counts.
    pub fn admit(&self, caller: &CallerClaims, now: Timestamp) -> Result<()> {
        let CallerClaims { principal, credential, .. } = caller;
        let Records { revoked, cutoffs, locks, .. } = &self.records;
        let unauthenticated = |why: &str| Err(Error::Unauthenticated(why.into()));
        if now >= credential.ends_at {
            return unauthenticated("the token has expired");
        }
        if credential.revocable_ids().any(|id| revoked.contains_key(id)) {
            return unauthenticated("the token was revoked");
        }
        if self.records.is_disowned(principal) {
            return unauthenticated("the identity provider no longer vouches for you");
        }
        if cutoffs.get(principal).is_some_and(|cutoff| credential.issued_at < *cutoff) {
            return unauthenticated("the token was revoked");
        }
        for who in std::iter::once(principal).chain(&caller.acting_for) {
            if locks.contains_key(who) {
                return Err(Error::Refused(format!("{who} is locked")));
            }
        }
        self.records.check_teams_are_known(principal).map_err(Error::Unauthenticated)
    }
}

impl Records {
    /// The settings of an identity provider.
    pub fn provider(&self, name: &Name) -> Option<&IdentityProviderSpec> {
        match &self.objects.get(&Key::new(Kind::IdentityProvider, None, name.clone()))?.spec {
            Spec::IdentityProvider(provider) => Some(provider),
            _ => None,
        }
    }

    /// Every identity provider.
    pub fn providers(&self) -> impl Iterator<Item = (&Name, &IdentityProviderSpec)> {
        self.of_kind(Kind::IdentityProvider)
            .filter_map(|object| Some((&object.key.name, self.provider(&object.key.name)?)))
    }

    /// The written objects of one kind.
    pub fn of_kind(&self, kind: Kind) -> impl Iterator<Item = &Arc<Object>> {
        self.objects
            .range(Key::before_all(kind)..)
            .map(|(_, object)| object)
            .take_while(move |object| object.key.kind == kind)
    }

    /// What someone's identity provider last said about them.
    pub fn account(&self, principal: &Principal) -> Option<&Account> {
        self.people.get(principal)?.account.as_ref()
    }

    /// A provider that maps teams may put someone in a denied one, so until it has spoken they get nothing.
    pub fn check_teams_are_known(&self, who: &Principal) -> Result<(), String> {
        let mut mapping =
            self.providers().filter(|(name, provider)| !provider.teams.is_empty() && provider.speaks_for(name, who));
        match mapping.next() {
            Some((name, _)) if self.account(who).is_none() => Err(format!(
                "{who} must first sign in through {name}: until then their teams, and those teams' denies, are unknown"
            )),
            _ => Ok(()),
        }
    }

    /// Their mapped teams may carry denies, so they do not go on without them: they stop altogether.
    fn is_disowned(&self, principal: &Principal) -> bool {
        self.account(principal).is_some_and(|account| account.disowned || self.provider(&account.provider).is_none())
    }

    /// The policy that these records make, with their teams, locks and grants.
    pub fn compile(&self) -> Policy {
        let disowned = self.people.keys().filter(|person| self.is_disowned(person));
        let people =
            self.people.keys().filter(|id| matches!(id.kind(), PrincipalKind::Person | PrincipalKind::External { .. }));
        let grants = self.requests.values().filter(|request| request.closed.is_none()).filter_map(|request| {
            Some(Grant {
                id: request.id.clone(),
                policy: request.policy.clone(),
                holder: request.requester.clone(),
                narrowing: request.narrowing.clone(),
                until: request.ends_at?,
            })
        });
        let facts = Facts {
            people: people
                .map(|id| (id.clone(), self.account(id).map(|account| account.teams.clone()).unwrap_or_default()))
                .collect(),
            locked: self.locks.keys().chain(disowned).cloned().collect(),
            grants: grants.collect(),
            departures: self.departures.values().cloned().collect(),
        };
        Policy::compile(self.objects.clone(), facts)
    }
}
