//! What a requester and an approver should know of a request for just-in-time access.
use itertools::Itertools;
use jiff::Timestamp;

use crate::{
    ClusterRef, Policy,
    catalogue::ActionSet,
    object::{Key, Spec},
    rbac::is_implicit_team,
    syntax::{Principal, PrincipalKind},
};

/// Who could approve one person's request.
#[derive(Debug, Default)]
pub struct Approvers {
    /// Those who are known and not locked, in order. The requester is never among them.
    pub known: Vec<Principal>,
    /// The teams and wildcards, such as `team:leads`, that may also select someone who has not signed in yet.
    pub open_ended: Vec<String>,
}

impl Policy {
    /// Who could approve what a requester asks for under an AccessPolicy.
    pub fn approvers(&self, offer: &Key, requester: &Principal) -> Approvers {
        let Some(Spec::AccessPolicy(spec)) = self.objects().get(offer).map(|object| &object.spec) else {
            return Approvers::default();
        };
        let ids: Vec<String> = spec.approvers.iter().flat_map(|subjects| subjects.ids()).collect();
        let subjects: Vec<_> = ids.iter().filter_map(|id| self.directory.find(id)).collect();
        let can_sign_in = |who: &Principal| who.kind() == PrincipalKind::Person;

        let mut known = Vec::new();
        for (who, actor) in self.directory.known() {
            if who != requester
                && !actor.locked
                && actor.is_any(&subjects)
                && (spec.sign_in.is_none() || can_sign_in(who))
            {
                known.push(who.clone());
            }
        }
        known.sort_unstable();
        Approvers { known, open_ended: ids.into_iter().filter(|id| self.may_gain_members(id)).collect() }
    }

    fn may_gain_members(&self, subject: &str) -> bool {
        let Some(team) = subject.strip_prefix("team:") else { return is_implicit_team(subject) };
        self.objects().values().any(|object| matches!(&object.spec, Spec::IdentityProvider(it) if it.may_fill(team)))
    }

    /// A sentence for each deny on the requester that could take some of a grant away. `cluster` is the one that the
    /// grant is narrowed to.
    pub fn denies_blunting(
        &self,
        offer: &Key,
        requester: &Principal,
        cluster: Option<ClusterRef>,
        now: Timestamp,
    ) -> Vec<String> {
        let Some(offer) = self.binding_of(offer) else { return Vec::new() };
        let offered = self.all_applicable(&offer.terms);
        let actor = self.directory.actor(requester);
        let denies = self.bindings_naming(&actor).filter(|it| it.is_deny() && it.terms.binds(&actor, now));

        let mut sentences = Vec::new();
        for deny in denies.filter(|deny| cluster.is_none_or(|cluster| self.hierarchy.reaches(deny.place, cluster))) {
            let mut lost = ActionSet::default();
            if self.hierarchy.may_overlap(deny.place, offer.place) {
                lost = &offered & &self.all_applicable(&deny.terms);
            }
            let mut effects = Vec::new();
            if !lost.is_empty() {
                let is_scoped = deny.terms.role.rules.iter().any(|rule| deny.terms.scopes(rule).next().is_some());
                let extent = if is_scoped { "parts of " } else { "" };
                effects.push(format!(
                    "denies {requester} {} in {extent}{}",
                    self.catalogue().sample(&lost),
                    deny.path()
                ));
            }
            if deny.terms.closes_routes && offered.intersects(&self.classes.routes_to_secrets) {
                effects.push(format!("keeps {requester} out of the pods and workloads that could read its Secrets"));
            }
            if !effects.is_empty() {
                sentences.push(format!(
                    "{} {}, and no grant overrides a deny",
                    deny.key(),
                    effects.iter().join(", and ")
                ));
            }
        }
        sentences
    }
}
