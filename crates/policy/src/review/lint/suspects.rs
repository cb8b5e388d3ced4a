//! Everyone who might be under a deny.
//!
//! The policy's own list is not enough. A team that a provider fills has no members until they sign in, and the
//! provider may put anyone in several teams. So such teams get stand-ins.

use std::borrow::Cow;

use foldhash::HashMap;
use itertools::Itertools;
use jiff::Timestamp;

use crate::{
    Binding, Policy,
    engine::directory::{Actor, SubjectId},
    object::{IdentityProviderSpec, Spec},
    syntax::{Name, Principal},
};

/// A principal, or a stand-in for some.
#[derive(Clone)]
pub(super) struct Suspect<'a> {
    /// An ID, a wildcard, or words such as `a member of team:ops`.
    pub who: Cow<'a, str>,
    pub actor: Cow<'a, Actor>,
}

/// A provider, and those of its teams that the policy names.
struct Mapping<'a> {
    name: &'a Name,
    provider: &'a IdentityProviderSpec,
    teams: Vec<SubjectId>,
}

pub(super) struct Suspects<'a> {
    policy: &'a Policy,
    known: HashMap<SubjectId, Vec<Suspect<'a>>>,
    mappings: Vec<Mapping<'a>>,
    /// Their providers have said which teams they are in.
    signed_in: foldhash::HashSet<&'a str>,
}

impl<'a> Suspects<'a> {
    pub fn new(policy: &'a Policy) -> Self {
        let mut known = HashMap::<_, Vec<_>>::default();
        for (who, actor) in policy.everyone() {
            for subject in &actor.subjects {
                known.entry(*subject).or_default().push(Suspect { who: who.into(), actor: actor.clone() });
            }
        }
        let mut mappings = Vec::new();
        for (key, object) in policy.objects() {
            if let Spec::IdentityProvider(provider) = &object.spec {
                // An admin can remove any deny, so being one is no way around it.
                let teams = provider.teams.iter().filter(|mapping| mapping.team.as_str() != "admins");
                let teams = teams.filter_map(|mapping| policy.directory.find(&format!("team:{}", mapping.team)));
                mappings.push(Mapping { name: &key.name, provider, teams: teams.unique().collect() });
            }
        }
        let signed_in = policy.facts.people.iter().map(|(person, _)| person.as_str()).collect();
        Self { policy, known, mappings, signed_in }
    }

    /// Those on whom the deny holds. Real principals come first, by name, and the most doubtful stand-ins last.
    pub fn under(&self, deny: &'a Binding, now: Timestamp) -> impl Iterator<Item = Suspect<'a>> {
        let known = deny.subjects.iter().filter_map(|subject| self.known.get(subject)).flatten();
        let mut first: Vec<(Suspect, Option<&Mapping>)> = Vec::new();
        for suspect in known.sorted_by_key(|suspect| &suspect.who) {
            first.push((suspect.clone(), self.mapping_yet_to_speak_of(&suspect.who)));
        }
        for &team in &deny.subjects {
            let mappings = self.mappings.iter().filter(|mapping| mapping.teams.contains(&team)).collect_vec();
            let is_empty_team =
                self.policy.directory.name(team).starts_with("team:") && !self.known.contains_key(&team);
            if mappings.is_empty() && is_empty_team {
                first.push((self.member_of(team, "*"), None));
            }
            for mapping in mappings {
                first.push((self.member_of(team, &mapping.implicit_team()), Some(mapping)));
            }
        }
        let in_one_more_team = first.clone().into_iter().flat_map(move |(suspect, mapping)| {
            let teams = mapping.into_iter().flat_map(|mapping| &mapping.teams);
            teams.filter_map(move |team| self.also_in(&suspect, *team))
        });
        let all = first.into_iter().map(|(suspect, _)| suspect).chain(in_one_more_team);
        all.filter(move |suspect| deny.terms.binds(&suspect.actor, now))
    }

    /// The provider that may yet put someone, or everyone of a wildcard, in its teams.
    fn mapping_yet_to_speak_of(&self, who: &str) -> Option<&Mapping<'a>> {
        if self.signed_in.contains(who) {
            return None;
        }
        self.mappings.iter().find(|mapping| match who.parse::<Principal>() {
            Ok(principal) => mapping.provider.speaks_for(mapping.name, &principal),
            Err(_) => who == mapping.implicit_team(),
        })
    }

    fn member_of(&self, team: SubjectId, implicit_team: &str) -> Suspect<'a> {
        let mut actor = Actor::only(team);
        actor.subjects.extend(self.policy.directory.find(implicit_team));
        Suspect { who: format!("a member of {}", self.policy.directory.name(team)).into(), actor: Cow::Owned(actor) }
    }

    fn also_in(&self, suspect: &Suspect, team: SubjectId) -> Option<Suspect<'a>> {
        if suspect.actor.is(team) {
            return None;
        }
        let mut actor = Actor::clone(&suspect.actor);
        actor.subjects.push(team);
        let who = format!("{}, if the provider also puts them in {},", suspect.who, self.policy.directory.name(team));
        Some(Suspect { who: who.into(), actor: Cow::Owned(actor) })
    }
}

impl Mapping<'_> {
    /// The wildcard that selects everyone who comes through this provider.
    fn implicit_team(&self) -> String {
        if self.provider.sign_in.is_some() { "*".into() } else { format!("{}:*", self.name) }
    }
}
