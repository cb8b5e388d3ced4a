//! Decisions in words. This is the slow path: it runs for refusals and for people who ask.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    binding::{Binding, Origin},
    directory::Actor,
    index::Effect,
    policy::Policy,
    verdict::{Match, Verdict},
};
use crate::{Kubernetes, Request, Resource, catalogue::Class};

/// A verdict with its explanation, in a form that can be shown or sent.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    /// Whether the request may go ahead.
    pub allowed: bool,
    /// One line that says why, as [`Policy::reason`] writes it.
    pub reason: String,
    /// Every binding that matches the request, denies first.
    pub matched: Vec<Matched>,
    /// If no binding allows or denies the request: the bindings that came nearest to allowing it, and what stops each.
    #[serde(default, skip_serializing_if = "Vec::is_empty", rename = "nearestMisses")]
    pub nearest_misses: Vec<String>,
    /// The AccessPolicies under which the principal could ask for this.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub requestable: Vec<String>,
}

/// A binding that matches a request, described by names. Unlike a [`Match`], it can be read without the policy.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Matched {
    /// The RoleBinding or AccessPolicy, as `namespace/name`.
    pub binding: String,
    /// The name of the first rule of its Role that matches.
    pub rule: String,
    /// Whether the binding denies.
    pub deny: bool,
    /// The binding's Role, as `namespace/name`.
    pub role: String,
    /// The binding's path: `/`, `/<boundary>` or `/<boundary>/<group>`.
    pub scope: String,
    /// The subject that selects the principal: a team, a wildcard, or the ID itself.
    pub through: String,
    /// The ID of the just-in-time request, when `binding` is an AccessPolicy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grant: Option<String>,
}

impl Policy {
    /// Decides a request as [`Policy::decide`] does, and says why. It is much slower.
    pub fn explain(&self, request: &Request, now: Timestamp) -> Decision {
        self.explain_for(&self.directory.actor(request.principal), request, now)
    }

    pub(crate) fn explain_for(&self, actor: &Actor, request: &Request, now: Timestamp) -> Decision {
        let verdict = self.decide_for(actor, request, now);
        let matches = self.all_matches(actor, request, now);
        let nearest_misses = if verdict == Verdict::NotGranted && self.is_within_limit(request) {
            self.nearest_misses(actor, request, now)
        } else {
            Vec::new()
        };

        Decision {
            allowed: verdict.is_allowed(),
            reason: self.reason(request, verdict),
            matched: matches.into_iter().map(|found| self.describe_match(found)).collect(),
            nearest_misses,
            requestable: self.requestable(request, verdict).map(|offer| offer.key().reference().to_string()).collect(),
        }
    }

    /// One line that names the deciding binding, or the missing action. `verdict` must be this policy's own answer to
    /// `request`.
    ///
    /// ```text
    /// no binding gives ana@acme.example k8s/pods/read in namespace payments of cluster prod
    /// ```
    pub fn reason(&self, request: &Request, verdict: Verdict) -> String {
        let who = request.principal;
        let what = self.describe_request(request);

        match verdict {
            Verdict::Allowed(found) => format!("{who} is allowed {what} by {}", self.cite_match(found, request)),
            Verdict::Denied(found) if self.playbooks_could_read(request) => format!(
                "{who} is denied {what} by {}; a playbook acts as itself, so one that they start may still read it",
                self.cite_match(found, request)
            ),
            Verdict::Denied(found) if request.action == self.catalogue.administer() => format!(
                "{who} is denied {what} by {}; administering would beat that deny, so any deny in a cluster refuses it",
                self.cite_match(found, request)
            ),
            Verdict::Denied(found) if self.is_refused_as_route(found, request) => format!(
                "{who} is denied {what} by {}; it closes the indirect routes to its Secrets, and this is one",
                self.cite_match(found, request)
            ),
            Verdict::Denied(found) => format!("{who} is denied {what} by {}", self.cite_match(found, request)),
            Verdict::NotGranted => match who.limit() {
                Some(limit) if self.terms_of_limit(limit).is_none() => {
                    format!("this token is narrowed to {}, which does not exist or is not Ready", limit.role)
                }
                Some(limit) if !self.is_within_limit(request) => {
                    format!("this token is narrowed to {limit}, which does not give {what}")
                }
                _ => format!("no binding gives {who} {what}"),
            },
            Verdict::Locked => format!("{who} is locked"),
            Verdict::TargetUnreadable => format!("{who} needs read on the target for {what}"),
        }
    }

    /// The AccessPolicies under which the principal could get a grant that would allow this refused request. There are
    /// none unless the verdict is [`Verdict::NotGranted`]: no grant overrides a deny or a lock.
    pub fn requestable(&self, request: &Request, verdict: Verdict) -> impl Iterator<Item = &Binding> {
        let mut offers: Vec<&Binding> = Vec::new();
        if verdict == Verdict::NotGranted
            && self.is_within_limit(request)
            && let Some(view) = self.allow_view(request)
        {
            offers = self.offers_to(request.principal);
            offers.retain(|offer| {
                view.places.contains(&offer.place) && view.first_matching_rule(&offer.terms, request.action).is_some()
            });
        }
        offers.into_iter()
    }

    /// One match for each binding that has a say in the request, denies first.
    fn all_matches(&self, actor: &Actor, request: &Request, now: Timestamp) -> Vec<Match> {
        let mut matches: Vec<Match> = Vec::new();
        if request.action == self.catalogue.administer() {
            matches = self.denies_in_cluster(actor, request, now);
        } else if !self.ignores_denies(actor, request.action, now) {
            for view in self.deny_views(request) {
                self.each_match(&view, Effect::Deny, actor, request.action, now, |found| matches.push(found));
            }
        }
        matches.extend(self.denies_of_route(actor, request, now));
        matches.extend(self.matching_allows_for(actor, request, now));

        matches.sort_by_key(|found| (!self.binding(*found).is_deny(), *found));
        matches.dedup_by_key(|found| found.binding);
        matches
    }

    fn describe_match(&self, found: Match) -> Matched {
        let binding = self.binding(found);
        let grant = match &binding.origin {
            Origin::Grant(grant) => Some(grant.id.clone()),
            Origin::Standing | Origin::Offer => None,
        };

        Matched {
            binding: binding.key().reference().to_string(),
            rule: binding.terms.role.rules[found.rule as usize].name.clone(),
            deny: binding.is_deny(),
            role: binding.role().reference().to_string(),
            scope: binding.path().to_string(),
            through: self.directory.name(found.subject).into(),
            grant,
        }
    }

    /// Names a match's binding and rule. It also names the subject, unless that is just the principal's own ID, and the
    /// Template that made the binding.
    fn cite_match(&self, found: Match, request: &Request) -> String {
        let binding = self.binding(found);
        let Matched { rule, through, .. } = self.describe_match(found);
        let mut details = format!("rule {rule}");
        if through != request.principal.as_str() {
            details += &format!(", through {through}");
        }
        if let Some(stamp) = binding.object.stamp() {
            details += &format!("; from {stamp}");
        }
        format!("{} ({details})", binding.key())
    }

    fn is_refused_as_route(&self, deny: Match, request: &Request) -> bool {
        self.binding(deny).terms.closes_routes && self.classes.closed_outright.contains(request.action)
    }

    /// Whether the request reads a catalogue item. A deny of that does not bind the playbooks that the principal
    /// starts.
    fn playbooks_could_read(&self, request: &Request) -> bool {
        matches!(self.catalogue[request.action].class, Class::Platform(of) if of.is_catalogue_item())
    }

    /// The request's action and what it acts on, in words.
    fn describe_request(&self, request: &Request) -> String {
        let action = &self.catalogue[request.action];
        let name = &action.name;

        match request.resource {
            Resource::None => name.clone(),
            Resource::Platform(item) => match request.target {
                Some(target) => format!("{name} on {item} against {target}"),
                None => format!("{name} on {item}"),
            },
            Resource::Kubernetes(resource) => describe_kubernetes_request(name, action.class, resource),
        }
    }
}

/// For example, `k8s/pods/read on "web" in namespace payments of cluster prod`.
fn describe_kubernetes_request(action: &str, class: Class, resource: Kubernetes) -> String {
    let object = match resource.name {
        Some(name) => format!(" on {name:?}"),
        None => String::new(),
    };
    let cluster = resource.cluster.name;

    if class.is_cluster_scoped() {
        format!("{action}{object} in cluster {cluster}")
    } else if let Some(namespace) = resource.namespace {
        format!("{action}{object} in namespace {namespace} of cluster {cluster}")
    } else {
        format!("{action}{object} in all namespaces of cluster {cluster}")
    }
}
