//! Everyone who might be under a deny.
//!
//! The policy's own list is not enough. A team that a provider fills has no members until they sign in, and the
//! provider may put anyone in several teams. So such teams get stand-ins.

use std::borrow::Cow;

use foldhash::{HashMap, HashSet};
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

/// A suspect whom a deny names, and the teams that a provider may yet put them in.
#[derive(Clone)]
struct Candidate<'a, 'teams> {
    suspect: Suspect<'a>,
    possible_teams: &'teams [SubjectId],
}

/// An identity provider, and those of the teams that it fills that the policy names.
struct Provider<'a> {
    name: &'a Name,
    spec: &'a IdentityProviderSpec,
    teams: Vec<SubjectId>,
}

impl<'a> Provider<'a> {
    fn new(policy: &Policy, name: &'a Name, spec: &'a IdentityProviderSpec) -> Self {
        // An admin can remove any deny, so being one is no way around it.
        let teams = policy.teams_filled_by(spec).filter(|team| policy.directory.name(*team) != "team:admins");
        Self { name, spec, teams: teams.collect() }
    }

    /// The wildcard that selects everyone who comes through this provider.
    fn implicit_team(&self) -> String {
        if self.spec.sign_in.is_some() { "*".into() } else { format!("{}:*", self.name) }
    }

    /// Whether `who`, an ID or a wildcard, comes through this provider.
    fn speaks_for(&self, who: &str) -> bool {
        match who.parse::<Principal>() {
            Ok(principal) => self.spec.speaks_for(self.name, &principal),
            Err(_) => who == self.implicit_team(),
        }
    }
}

/// An index from which the suspects of any deny can be listed.
pub(super) struct Suspects<'a> {
    policy: &'a Policy,
    /// The principals and wildcards that the policy knows, under each subject that selects them.
    known: HashMap<SubjectId, Vec<Suspect<'a>>>,
    providers: Vec<Provider<'a>>,
    /// Those who have signed in. Their providers have said which teams they are in, so there is no need to guess.
    signed_in: HashSet<&'a str>,
}

impl<'a> Suspects<'a> {
    pub fn new(policy: &'a Policy) -> Self {
        let mut known: HashMap<SubjectId, Vec<Suspect<'a>>> = HashMap::default();
        for (who, actor) in policy.everyone() {
            for subject in &actor.subjects {
                known.entry(*subject).or_default().push(Suspect { who: who.into(), actor: actor.clone() });
            }
        }

        let mut providers = Vec::new();
        for (key, object) in policy.objects() {
            if let Spec::IdentityProvider(spec) = &object.spec {
                providers.push(Provider::new(policy, &key.name, spec));
            }
        }

        let signed_in = policy.directory.known().filter(|(_, actor)| actor.has_signed_in);
        let signed_in = signed_in.map(|(person, _)| person.as_str()).collect();
        Self { policy, known, providers, signed_in }
    }

    /// Those on whom the deny holds. Real principals come first, by name, and the most doubtful stand-ins last.
    pub fn under(&self, deny: &'a Binding, now: Timestamp) -> impl Iterator<Item = Suspect<'a>> {
        let candidates = self.candidates(deny);

        // There can be many of these, so each is made only if no earlier suspect ended the caller's search.
        let in_one_more_team = candidates.clone().into_iter().flat_map(move |Candidate { suspect, possible_teams }| {
            possible_teams.iter().filter_map(move |team| self.also_in(&suspect, *team))
        });
        let as_they_are = candidates.into_iter().map(|candidate| candidate.suspect);

        as_they_are.chain(in_one_more_team).filter(move |suspect| deny.terms.binds(&suspect.actor, now))
    }

    /// Those whom the deny's subjects select, and then stand-ins for the members that its teams may gain.
    fn candidates(&self, deny: &Binding) -> Vec<Candidate<'a, '_>> {
        let mut candidates = Vec::new();

        let known = deny.subjects.iter().filter_map(|subject| self.known.get(subject)).flatten();
        for suspect in known.sorted_by(|a, b| a.who.cmp(&b.who)) {
            candidates.push(Candidate { suspect: suspect.clone(), possible_teams: self.possible_teams(&suspect.who) });
        }

        for &subject in &deny.subjects {
            let mut is_filled_by_a_provider = false;
            for provider in &self.providers {
                if provider.teams.contains(&subject) {
                    is_filled_by_a_provider = true;
                    let suspect = self.member_of(subject, &provider.implicit_team());
                    candidates.push(Candidate { suspect, possible_teams: provider.teams.as_slice() });
                }
            }

            let is_team = self.policy.directory.name(subject).starts_with("team:");
            let has_members = self.known.contains_key(&subject);
            if is_team && !has_members && !is_filled_by_a_provider {
                candidates.push(Candidate { suspect: self.member_of(subject, "*"), possible_teams: &[] });
            }
        }
        candidates
    }

    /// The teams in which a provider may yet put someone, or everyone of a wildcard.
    fn possible_teams(&self, who: &str) -> &[SubjectId] {
        if self.signed_in.contains(who) {
            return &[];
        }
        match self.providers.iter().find(|provider| provider.speaks_for(who)) {
            Some(provider) => provider.teams.as_slice(),
            None => &[],
        }
    }

    /// A stand-in for someone who is in `team`, and whom the wildcard `implicit_team` selects.
    fn member_of(&self, team: SubjectId, implicit_team: &str) -> Suspect<'a> {
        let mut actor = Actor::only(team);
        if let Some(wildcard) = self.policy.directory.find(implicit_team) {
            actor.subjects.push(wildcard);
        }

        let who = format!("a member of {}", self.policy.directory.name(team));
        Suspect { who: who.into(), actor: Cow::Owned(actor) }
    }

    /// The suspect as they would be in one more team, or `None` if they are in it already.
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
