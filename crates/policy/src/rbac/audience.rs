//! The people whom a binding names, sorted by which denies are on them.
//!
//! A team can be written as one group only if everyone who might present that group gets the same. That includes
//! members who are locked or excepted, and those who have just left but still hold a token.

use std::collections::BTreeMap;

use foldhash::HashMap;
use jiff::Timestamp;

use super::{
    model::Subject,
    names::{can_sign_in_directly, is_implicit_team, team_group, team_name},
};
use crate::{
    Binding, Policy,
    engine::directory::{Actor, SubjectId},
    syntax::Principal,
};

/// The number of a set of denies. People with the same number have just the same denies in force.
pub(super) type DenySetId = usize;

/// Those whom one subject of an allowing binding selects.
pub(super) struct Audience<'a> {
    /// The team's group. It is `None` if the subject is not a team, or if someone who must get nothing could present
    /// it.
    pub group: Option<Subject>,
    /// Those who are neither locked nor excepted, by the denies that are on them. For an implicit team, this also has
    /// the denies that are on strangers, perhaps with no members.
    pub members: BTreeMap<DenySetId, Vec<&'a Principal>>,
}

/// A known principal who could sign in to a cluster.
struct Member<'a> {
    principal: &'a Principal,
    actor: &'a Actor,
    denies: DenySetId,
}

/// Who each subject selects and which denies are on them, worked out once for a whole projection.
pub(super) struct Audiences<'a> {
    policy: &'a Policy,
    now: Timestamp,
    /// The denies of each set, by its number.
    deny_sets: Vec<Vec<&'a Binding>>,
    members: HashMap<SubjectId, Vec<Member<'a>>>,
    /// For each implicit team, the denies on a member of whom nothing else is known.
    denies_on_strangers: HashMap<SubjectId, DenySetId>,
}

impl<'a> Audiences<'a> {
    pub fn new(policy: &'a Policy, now: Timestamp) -> Self {
        let mut deny_sets = DenySets::new(policy, now);

        let mut members: HashMap<SubjectId, Vec<Member<'a>>> = HashMap::default();
        for (principal, actor) in policy.directory.known() {
            if !can_sign_in_directly(principal) {
                continue;
            }
            let denies = deny_sets.classify(actor);
            for &subject in &actor.subjects {
                members.entry(subject).or_default().push(Member { principal, actor, denies });
            }
        }

        let mut denies_on_strangers: HashMap<SubjectId, DenySetId> = HashMap::default();
        for subject in 0..policy.directory.len() as SubjectId {
            if is_implicit_team(policy.directory.name(subject)) {
                denies_on_strangers.insert(subject, deny_sets.classify(&Actor::only(subject)));
            }
        }

        Self { policy, now, deny_sets: deny_sets.sets, members, denies_on_strangers }
    }

    /// The denies in a set.
    pub fn denies(&self, set: DenySetId) -> &[&'a Binding] {
        &self.deny_sets[set]
    }

    /// An audience for each subject of a binding.
    pub fn of(&self, binding: &Binding) -> Vec<Audience<'a>> {
        binding.subjects.iter().map(|subject| self.audience(binding, *subject)).collect()
    }

    fn audience(&self, binding: &Binding, subject: SubjectId) -> Audience<'a> {
        let except = &binding.terms.except;
        let mut is_anyone_left_out = false;
        let mut members: BTreeMap<DenySetId, Vec<&'a Principal>> = BTreeMap::new();

        if let Some(known) = self.members.get(&subject) {
            for member in known {
                if member.actor.locked || member.actor.is_any(except) {
                    is_anyone_left_out = true;
                } else {
                    members.entry(member.denies).or_default().push(member.principal);
                }
            }
        }

        // Strangers cannot be bound by name, but they can present the group, so their denies count too.
        if let Some(&denies) = self.denies_on_strangers.get(&subject) {
            is_anyone_left_out |= except.contains(&subject);
            members.entry(denies).or_default();
        }

        let group = match team_name(self.policy.directory.name(subject)) {
            Some(team) if !is_anyone_left_out && !self.has_recent_departure(team) => Some(team_group(team)),
            _ => None,
        };
        Audience { group, members }
    }

    /// Whether someone who has left the team may still hold a token that says that they are in it.
    fn has_recent_departure(&self, team: &str) -> bool {
        let departures = &self.policy.facts.departures;
        departures.iter().any(|departure| departure.until > self.now && departure.team.as_str() == team)
    }
}

/// Gives a number to each distinct set of denies that is in force for somebody.
struct DenySets<'a> {
    policy: &'a Policy,
    now: Timestamp,
    /// For each subject, the positions in `Policy::bindings` of the denies that name it.
    denies_naming: HashMap<SubjectId, Vec<usize>>,
    /// The number of each set seen so far, by the sorted positions of its denies.
    ids: HashMap<Vec<usize>, DenySetId>,
    sets: Vec<Vec<&'a Binding>>,
}

impl<'a> DenySets<'a> {
    fn new(policy: &'a Policy, now: Timestamp) -> Self {
        let mut denies_naming: HashMap<SubjectId, Vec<usize>> = HashMap::default();
        for (position, binding) in policy.bindings.iter().enumerate() {
            if binding.is_deny() {
                for &subject in &binding.subjects {
                    denies_naming.entry(subject).or_default().push(position);
                }
            }
        }
        Self { policy, now, denies_naming, ids: HashMap::default(), sets: Vec::new() }
    }

    /// The number of the set of denies that are in force for an actor.
    fn classify(&mut self, actor: &Actor) -> DenySetId {
        let bindings: &'a [Binding] = &self.policy.bindings;

        let naming = actor.subjects.iter().filter_map(|subject| self.denies_naming.get(subject)).flatten().copied();
        let mut in_force: Vec<usize> = naming.filter(|deny| bindings[*deny].terms.binds(actor, self.now)).collect();
        in_force.sort_unstable();
        in_force.dedup();

        if let Some(&id) = self.ids.get(&in_force) {
            return id;
        }
        let id = self.sets.len();
        self.sets.push(in_force.iter().map(|deny| &bindings[*deny]).collect());
        self.ids.insert(in_force, id);
        id
    }
}
