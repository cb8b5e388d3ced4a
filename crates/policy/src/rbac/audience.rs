//! Who a binding names, sorted by which denies are on them.
//!
//! A team can be written as one group only if everyone who might present that group gets the same. That includes
//! members who are locked or excepted, and those who have just left but still hold a token.

use std::collections::BTreeMap;

use foldhash::HashMap;
use jiff::Timestamp;

use super::{Subject, TEAM_PREFIX, team_name};
use crate::{
    Binding, Policy,
    engine::directory::{Actor, SubjectId},
    syntax::{Principal, PrincipalKind},
};

/// Indexes into `Audiences::deny_sets`.
pub(super) type DenySet = usize;

/// One subject of a binding.
pub(super) struct Audience<'a> {
    /// The group, unless someone who must get nothing could present it.
    pub group: Option<Subject>,
    /// For an implicit team, one of these stands for strangers and has no members.
    pub members: BTreeMap<DenySet, Vec<&'a Principal>>,
}

pub(super) struct Audiences<'a> {
    policy: &'a Policy,
    now: Timestamp,
    pub deny_sets: Vec<Vec<&'a Binding>>,
    members: HashMap<SubjectId, Vec<(&'a Principal, &'a Actor, DenySet)>>,
    strangers: HashMap<SubjectId, DenySet>,
}

impl<'a> Audiences<'a> {
    pub fn new(policy: &'a Policy, now: Timestamp) -> Self {
        let mut denies_of: HashMap<SubjectId, Vec<usize>> = HashMap::default();
        for (index, deny) in policy.bindings.iter().enumerate().filter(|(_, binding)| binding.is_deny()) {
            deny.subjects.iter().for_each(|subject| denies_of.entry(*subject).or_default().push(index));
        }
        let mut sets: HashMap<Vec<usize>, DenySet> = HashMap::default();
        let mut deny_sets = Vec::new();
        let mut classify = |actor: &Actor| {
            let naming = actor.subjects.iter().filter_map(|subject| denies_of.get(subject)).flatten().copied();
            let mut denies: Vec<_> = naming.filter(|deny| policy.bindings[*deny].terms.binds(actor, now)).collect();
            denies.sort_unstable();
            denies.dedup();
            *sets.entry(denies).or_insert_with_key(|denies| {
                deny_sets.push(denies.iter().map(|deny| &policy.bindings[*deny]).collect());
                deny_sets.len() - 1
            })
        };

        let mut members: HashMap<_, Vec<_>> = HashMap::default();
        // Automation has no way to sign in to a cluster.
        for (principal, actor) in
            policy.directory.known().filter(|(p, _)| !matches!(p.kind(), PrincipalKind::Automation { .. }))
        {
            let denies = classify(actor);
            actor
                .subjects
                .iter()
                .for_each(|subject| members.entry(*subject).or_default().push((principal, actor, denies)));
        }
        let implicit = (0..policy.directory.len() as SubjectId)
            .filter(|subject| team_name(policy.directory.name(*subject)).is_some_and(|team| team.ends_with('*')));
        let strangers = implicit.map(|subject| (subject, classify(&Actor::only(subject)))).collect();
        Self { policy, now, deny_sets, members, strangers }
    }

    pub fn of(&self, binding: &Binding) -> Vec<Audience<'a>> {
        binding.subjects.iter().map(|subject| self.audience(binding, *subject)).collect()
    }

    fn audience(&self, binding: &Binding, subject: SubjectId) -> Audience<'a> {
        let team = team_name(self.policy.directory.name(subject));
        let mut whole =
            !self.policy.facts.departures.iter().any(|left| left.until > self.now && Some(left.team.as_str()) == team);
        let mut members: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for &(principal, actor, denies) in self.members.get(&subject).into_iter().flatten() {
            if actor.locked || actor.is_any(&binding.terms.except) {
                whole = false;
            } else {
                members.entry(denies).or_default().push(principal);
            }
        }
        if let Some(denies) = self.strangers.get(&subject) {
            whole &= !binding.terms.except.contains(&subject);
            members.entry(*denies).or_default();
        }
        Audience { group: team.filter(|_| whole).map(|team| Subject::Group(format!("{TEAM_PREFIX}{team}"))), members }
    }
}
