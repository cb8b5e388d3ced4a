//! The people whom a binding names, sorted by which denies are on them.
//!
//! A team can be written as one group only if everyone who might present that group gets the same. That includes
//! members who are locked or excepted, and those who have just left but still hold a token.

use std::{cell::OnceCell, collections::BTreeMap, rc::Rc};

use foldhash::HashMap;
use jiff::Timestamp;

use super::{
    buckets::{Part, Presenter, Split},
    names::{LARGE_TEAM, can_sign_in_directly, digits_of, is_implicit_team, team_name},
    share::Share,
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
    /// The name of the team, if the subject is one.
    pub team: Option<&'a str>,
    /// Those who are neither locked nor excepted, by the denies that are on them. For an implicit team, this also has
    /// the denies that are on strangers, perhaps with no members.
    pub members: BTreeMap<DenySetId, Vec<&'a Principal>>,
    /// Those who must get nothing, and could present the team's group.
    left_out: Vec<&'a Principal>,
    /// Only an implicit team has any.
    strangers: Option<Strangers>,
    by_bucket: OnceCell<Vec<BucketMember<'a>>>,
}

/// The members of an implicit team whom Keelward has never heard of.
#[derive(Clone, Copy)]
enum Strangers {
    Under(DenySetId),
    Excepted,
}

/// Someone who could present a large team's groups.
struct BucketMember<'a> {
    digits: String,
    principal: &'a Principal,
    /// The denies on them, or `None` if they must get nothing.
    denies: Option<DenySetId>,
}

impl<'a> Audience<'a> {
    /// Whether nobody who must get nothing could present the team's group.
    pub fn is_whole(&self) -> bool {
        self.left_out.is_empty() && !matches!(self.strangers, Some(Strangers::Excepted))
    }

    /// The team's name, if it is too large to list by member.
    pub fn large_team(&self) -> Option<&'a str> {
        let size = self.left_out.len() + self.members.values().map(Vec::len).sum::<usize>();
        if size > LARGE_TEAM { self.team } else { None }
    }

    /// The bindings for a large team whose members do not all get the same. `shares` are in the order of `members`,
    /// and each part names its share by the first position at which it is there.
    pub fn split(&self, team: &str, user_prefix: &str, shares: &[Share]) -> Vec<Part> {
        let mut first_with: HashMap<&Share, usize> = HashMap::default();
        let mut share_under: HashMap<DenySetId, usize> = HashMap::default();
        for (position, (&denies, share)) in self.members.keys().zip(shares).enumerate() {
            share_under.insert(denies, *first_with.entry(share).or_insert(position));
        }

        let presenters = self.by_bucket().iter().map(|member| Presenter {
            principal: member.principal,
            digits: &member.digits,
            share: member.denies.map(|denies| share_under[&denies]),
        });
        let strangers = self.strangers.map(|strangers| match strangers {
            Strangers::Under(denies) => Some(share_under[&denies]),
            Strangers::Excepted => None,
        });
        Split { team, user_prefix, strangers }.parts(&presenters.collect::<Vec<_>>())
    }

    /// Everyone who could present the team's groups, sorted by bucket.
    fn by_bucket(&self) -> &[BucketMember<'a>] {
        self.by_bucket.get_or_init(|| {
            let member = |principal, denies| BucketMember { digits: digits_of(principal), principal, denies };
            let mut all: Vec<BucketMember> = self.left_out.iter().map(|principal| member(*principal, None)).collect();
            for (&denies, principals) in &self.members {
                all.extend(principals.iter().map(|principal| member(*principal, Some(denies))));
            }
            all.sort_unstable_by(|a, b| a.digits.cmp(&b.digits));
            all
        })
    }
}

/// Who each subject selects and which denies are on them. Each is worked out when a projection first needs it, so a
/// cluster costs nothing for the teams that have no access to it.
pub(super) struct Audiences<'a> {
    policy: &'a Policy,
    now: Timestamp,
    deny_sets: DenySets<'a>,
    /// By subject and by the binding's `except`.
    known: HashMap<(SubjectId, &'a [SubjectId]), Rc<Audience<'a>>>,
}

impl<'a> Audiences<'a> {
    pub fn new(policy: &'a Policy, now: Timestamp) -> Self {
        Self { policy, now, deny_sets: DenySets::new(policy, now), known: HashMap::default() }
    }

    /// The denies in a set.
    pub fn denies(&self, set: DenySetId) -> &[&'a Binding] {
        &self.deny_sets.sets[set]
    }

    /// The audience of one subject of a binding.
    pub fn of(&mut self, binding: &'a Binding, subject: SubjectId) -> Rc<Audience<'a>> {
        let except = binding.terms.except.as_slice();
        if let Some(audience) = self.known.get(&(subject, except)) {
            return audience.clone();
        }
        let audience = Rc::new(self.work_out(subject, except));
        self.known.insert((subject, except), audience.clone());
        audience
    }

    fn work_out(&mut self, subject: SubjectId, except: &[SubjectId]) -> Audience<'a> {
        let directory = &self.policy.directory;
        let roster = self.policy.rosters().of(subject);
        let mut members: BTreeMap<DenySetId, Vec<&'a Principal>> = BTreeMap::new();
        let mut left_out: Vec<&'a Principal> = Vec::new();

        for principal in roster.members.iter().filter(|principal| can_sign_in_directly(principal)) {
            let actor = directory.actor(principal);
            if actor.locked || actor.is_any(except) {
                left_out.push(principal);
            } else {
                members.entry(self.deny_sets.classify(&actor)).or_default().push(principal);
            }
        }
        // Someone who has left the team may still hold a token that says that they are in it.
        let may_hold_a_token = roster.departures.iter().filter(|departure| departure.until > self.now);
        left_out.extend(may_hold_a_token.map(|departure| &departure.member));

        // Strangers cannot be bound by name, but they can present the group, so their denies count too.
        let mut strangers = None;
        if is_implicit_team(directory.name(subject)) {
            let denies = self.deny_sets.classify(&Actor::only(subject));
            members.entry(denies).or_default();
            strangers = Some(if except.contains(&subject) { Strangers::Excepted } else { Strangers::Under(denies) });
        }

        let team = team_name(directory.name(subject));
        Audience { team, members, left_out, strangers, by_bucket: OnceCell::new() }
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
        for (position, binding) in policy.bindings.written().iter().enumerate() {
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
        let bindings: &'a [Binding] = self.policy.bindings.written();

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
