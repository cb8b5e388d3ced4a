//! Who could get at a Secret that they may not read, and how.

use std::collections::BTreeSet;

use itertools::Itertools;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Barrier, Power, ROUTES, Route};
use crate::{
    Decision, Kubernetes, Match, Policy, Request, Resource, Verdict,
    catalogue::{ActionId, ActionSet},
    engine::{
        directory::Actor,
        site::{Cover, Extent, Naming, Site},
    },
    review::Holder,
    syntax::Pattern,
};

/// A name that no Scope can mention, so that it stands for all those that none does.
const ANY_OTHER_NAME: &str = "?";

/// One way in which someone could come by a Secret's value.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct IndirectRoute {
    /// The actions of theirs that it takes.
    pub actions: Vec<String>,
    /// The RoleBindings and AccessPolicies that give those, as `namespace/name`.
    pub bindings: Vec<String>,
    /// What they can do with them, such as "can change the image of a running pod".
    pub how: String,
}

/// An answer about one principal, with their ways around it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct WithRoutes<T> {
    /// The answer for the request itself.
    #[serde(flatten)]
    pub answer: T,
    /// There are some only if the answer is a refusal of `k8s/secrets/reveal`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub indirect: Vec<IndirectRoute>,
}

impl Policy {
    /// The routes by which the principal could get at the Secrets that this request is refused. They are those that
    /// begin in the request's namespace or are for the whole cluster, and that no deny closes.
    pub fn indirect_routes(&self, request: &Request, now: Timestamp) -> Vec<IndirectRoute> {
        match RouteFinder::new(self, request, now) {
            Some(finder) => finder.routes_of(&self.directory.actor(request.principal)),
            None => Vec::new(),
        }
    }

    /// [`Policy::explain`], with [`Policy::indirect_routes`].
    pub fn explain_with_routes(&self, request: &Request, now: Timestamp) -> WithRoutes<Decision> {
        WithRoutes { answer: self.explain(request, now), indirect: self.indirect_routes(request, now) }
    }

    /// [`Policy::who_can`], and also everyone who has an indirect route. They come after those who are allowed.
    pub fn who_can_with_routes(&self, request: &Request, now: Timestamp) -> Vec<WithRoutes<Holder>> {
        let mut found = Vec::new();
        if let Some(finder) = RouteFinder::new(self, request, now) {
            for (who, actor) in self.everyone() {
                let indirect = finder.routes_of(&actor);
                if !indirect.is_empty() {
                    found.push(WithRoutes { answer: self.holder(who, &actor, request, now), indirect });
                }
            }
        }
        let with_routes: BTreeSet<String> = found.iter().map(|one| one.answer.principal.clone()).collect();
        let others = self.who_can(request, now).into_iter().filter(|holder| !with_routes.contains(&holder.principal));
        found.extend(others.map(|answer| WithRoutes { answer, indirect: Vec::new() }));
        found.sort_by_cached_key(|one| (!one.answer.allowed, one.indirect.is_empty(), one.answer.principal.clone()));
        found
    }
}

/// The search for routes to the Secrets of one request.
struct RouteFinder<'a> {
    policy: &'a Policy,
    request: Request<'a>,
    secrets: Kubernetes<'a>,
    now: Timestamp,
    /// Each route that can end at a Secret, with the actions that meet each of its needs.
    routes: Vec<(&'static Route, Vec<ActionSet>)>,
}

impl<'a> RouteFinder<'a> {
    /// There is none unless the request is to reveal Secrets.
    fn new(policy: &'a Policy, request: &Request<'a>, now: Timestamp) -> Option<Self> {
        let Resource::Kubernetes(secrets) = request.resource else { return None };
        if !policy.classes.reveal.contains(request.action) {
            return None;
        }
        let mut routes = Vec::new();
        for route in ROUTES.iter().filter(|route| route.barrier != Barrier::Deny && route.powers != [Power::Shell]) {
            routes.push((route, route.needs.iter().map(|need| need.actions(policy.catalogue())).collect()));
        }
        Some(Self { policy, request: *request, secrets, now, routes })
    }

    fn routes_of(&self, actor: &Actor) -> Vec<IndirectRoute> {
        let verdict = self.policy.decide_for(actor, &self.request, self.now);
        if matches!(verdict, Verdict::Allowed(_) | Verdict::Locked) {
            return Vec::new();
        }
        let names = self.names_worth_trying(actor);
        // A question about every Secret is about those among them that are refused.
        let secrets = self.secrets.name.map_or_else(|| names.iter().flatten().copied().collect(), |name| vec![name]);
        let is_worth_a_route = |name: &str| {
            self.allow_of(actor, self.request.action, &[Some(name)]).is_none() && !self.is_closed_to(actor, name)
        };
        if !secrets.into_iter().any(is_worth_a_route) {
            return Vec::new();
        }
        let open = self.routes.iter().filter_map(|(route, needs)| self.follow(route, needs, actor, &names));
        open.unique_by(|route| route.how.clone()).collect()
    }

    /// Whether a deny closes the routes to the Secret of this name, wherever it is asked about.
    fn is_closed_to(&self, actor: &Actor, name: &str) -> bool {
        let Kubernetes { cluster, namespace, namespace_labels, .. } = self.secrets;
        let extent = namespace.map_or(Extent::AllNamespaces, |name| Extent::Namespace(name, namespace_labels));
        let site = Site { cluster, extent, name: Naming::One(name) };
        let places = self.policy.hierarchy.covering(&site, Cover::All);
        self.policy.closing_denies(actor, cluster, self.now).into_iter().any(|found| {
            let deny = self.policy.binding(found);
            places.contains(&deny.place) && deny.terms.covering_actions(&site, Cover::All).contains(self.request.action)
        })
    }

    /// A right to one Deployment is enough, and a deny of one leaves the others.
    fn names_worth_trying(&self, actor: &Actor) -> Vec<Option<&'a str>> {
        let mut names = vec![None, Some(ANY_OTHER_NAME)];
        for binding in self.policy.bindings_naming(actor) {
            for target in binding.terms.kubernetes_targets() {
                if let Some(Pattern::Exact(name) | Pattern::Prefix(name)) = &target.name {
                    names.push(Some(name));
                }
            }
        }
        names
    }

    fn follow(
        &self,
        route: &Route,
        needs: &[ActionSet],
        actor: &Actor,
        names: &[Option<&str>],
    ) -> Option<IndirectRoute> {
        let mut held = Vec::new();
        for (need, actions) in route.needs.iter().zip(needs) {
            // A request that creates an object has no name.
            let creates = need.verbs == ["create"] && !need.resources[0].contains('/');
            let names = if creates { &[None] } else { names };
            let before = held.len();
            held.extend(actions.iter().filter_map(|action| Some((action, self.allow_of(actor, action, names)?))));
            if held.len() == before {
                return None;
            }
        }
        let actions = held.iter().map(|(action, _)| self.policy.catalogue()[*action].name.clone());
        let bindings = held.iter().map(|(_, allow)| self.policy.binding(*allow).key().reference().to_string());
        let how = route.escalation?.to_owned();
        Some(IndirectRoute { actions: actions.unique().collect(), bindings: bindings.unique().collect(), how })
    }

    /// The allow by which the actor may take an action beside the Secrets, on an object of any of these names.
    fn allow_of(&self, actor: &Actor, action: ActionId, names: &[Option<&str>]) -> Option<Match> {
        names.iter().find_map(|&name| {
            let resource = Resource::Kubernetes(Kubernetes { name, ..self.secrets });
            match self.policy.decide_for(actor, &Request { action, resource, ..self.request }, self.now) {
                Verdict::Allowed(allow) => Some(allow),
                _ => None,
            }
        })
    }
}
