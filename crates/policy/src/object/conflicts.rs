//! Problems between objects of one kind, each of which is valid alone.

use std::collections::HashSet;

use super::{Key, Kind, Objects, SignIn, Spec};
use crate::{Invalid, Problem};

/// An IdentityProvider that people sign in through.
struct SignInProvider<'a> {
    key: &'a Key,
    sign_in: &'a SignIn,
    maps_teams: bool,
}

/// A problem for each provider that shares an e-mail domain with one that maps teams.
///
/// Otherwise a person could choose to sign in through the provider that puts them in no denied team.
pub(crate) fn rival_providers(objects: &Objects) -> Vec<Problem> {
    let mut providers = Vec::new();
    for (key, object) in objects {
        if let Spec::IdentityProvider(spec) = &object.spec
            && let Some(sign_in) = &spec.sign_in
        {
            providers.push(SignInProvider { key, sign_in, maps_teams: spec.maps_teams() });
        }
    }

    let mut problems = Vec::new();
    for provider in &providers {
        for rival in &providers {
            if rival.key != provider.key
                && rival.maps_teams
                && let Some(domain) = shared_domain(provider.sign_in, rival.sign_in)
            {
                let message =
                    format!("{} maps teams for {domain:?}, and signing in here would skip their denies", rival.key);
                let invalid = Invalid::new(message).hint("give each domain to one provider");
                problems.push(invalid.at("spec.signIn.emailDomains").of(provider.key));
            }
        }
    }
    problems
}

/// The first of our e-mail domains that is also one of theirs.
fn shared_domain<'a>(ours: &'a SignIn, theirs: &SignIn) -> Option<&'a String> {
    ours.email_domains.iter().find(|domain| theirs.email_domains.iter().any(|other| other.eq_ignore_ascii_case(domain)))
}

/// A problem for each playbook that would run itself, directly or through others.
pub(crate) fn playbook_cycles(objects: &Objects) -> impl Iterator<Item = Problem> {
    let playbooks = objects.keys().filter(|key| key.kind == Kind::Playbook);
    playbooks.filter_map(move |playbook| find_cycle(objects, playbook))
}

/// Follows the calls that lead from `start`, and reports the first that leads back to it.
fn find_cycle(objects: &Objects, start: &Key) -> Option<Problem> {
    let mut to_visit = vec![start.clone()];
    let mut seen = HashSet::new();
    while let Some(caller) = to_visit.pop() {
        for callee in playbooks_run_by(objects, &caller) {
            if callee == *start {
                return Some(Invalid::new(format!("it is in a cycle: {caller} runs it")).at("spec.steps").of(start));
            }
            if seen.insert(callee.clone()) {
                to_visit.push(callee);
            }
        }
    }
    None
}

/// The playbooks that the caller's own steps name. They need not exist, and nor need the caller.
fn playbooks_run_by(objects: &Objects, caller: &Key) -> Vec<Key> {
    let Some(Spec::Playbook(playbook)) = objects.get(caller).map(|object| &object.spec) else {
        return Vec::new();
    };
    let calls = playbook.steps.iter().filter_map(|step| step.playbook.as_ref());
    calls.map(|call| caller.resolve(Kind::Playbook, &call.name)).collect()
}
