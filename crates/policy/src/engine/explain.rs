//! Decisions in words. This is the slow path: it runs for refusals and for people who ask.

use itertools::Itertools;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Binding, Match, Origin, Policy, Verdict, directory::Actor, site::Cover};
use crate::{
    Request, Resource,
    catalogue::Class,
    object::{Key, Kind, Spec},
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    pub allowed: bool,
    pub reason: String,
    /// Denies first.
    pub matched: Vec<Matched>,
    /// For a refusal with no deny: the bindings that came nearest, and what stops each.
    #[serde(default, skip_serializing_if = "Vec::is_empty", rename = "nearestMisses")]
    pub nearest_misses: Vec<String>,
    /// The AccessPolicies under which the principal could ask for this.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub requestable: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Matched {
    pub binding: String,
    pub rule: String,
    pub deny: bool,
    pub role: String,
    pub scope: String,
    /// The subject that selects the principal: a team, a wildcard, or the ID itself.
    pub through: String,
    /// The just-in-time request, when `binding` is an AccessPolicy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grant: Option<String>,
}

impl Policy {
    pub fn explain(&self, request: &Request, now: Timestamp) -> Decision {
        self.explain_for(&self.directory.actor(request.principal), request, now)
    }

    pub(crate) fn explain_for(&self, actor: &Actor, request: &Request, now: Timestamp) -> Decision {
        let verdict = self.decide_for(actor, request, now);
        let mut found = Vec::new();
        if !self.ignores_denies(actor, request.action, now) {
            self.deny_views(request)
                .for_each(|view| self.each_match(&view, true, actor, request.action, now, |m| found.push(m)));
        }
        found.extend(self.matching_allows_for(actor, request, now));
        found.sort_by_key(|found| (!self.binding(*found).is_deny(), *found));
        found.dedup_by_key(|found| found.binding);
        let missed = verdict == Verdict::NotGranted;
        Decision {
            allowed: verdict.is_allowed(),
            reason: self.reason(request, verdict),
            matched: found.into_iter().map(|found| self.matched(found)).collect(),
            nearest_misses: if missed { self.nearest_misses(actor, request, now) } else { Vec::new() },
            requestable: self.requestable(request, verdict).map(|offer| offer.key().reference().to_string()).collect(),
        }
    }

    fn matched(&self, found: Match) -> Matched {
        let binding = self.binding(found);
        Matched {
            binding: binding.key().reference().to_string(),
            rule: binding.terms.role.rules[found.rule as usize].name.clone(),
            deny: binding.is_deny(),
            role: binding.role().reference().to_string(),
            scope: binding.path().to_string(),
            through: self.directory.name(found.subject).into(),
            grant: match &binding.origin {
                Origin::Grant(grant) => Some(grant.id.clone()),
                _ => None,
            },
        }
    }

    /// One line that names the deciding binding, or the missing action.
    pub fn reason(&self, request: &Request, verdict: Verdict) -> String {
        let (who, what) = (request.principal, self.describe(request));
        let by = |found: Match| {
            let Matched { rule, through, .. } = self.matched(found);
            let through = if through == who.as_str() { String::new() } else { format!(", through {through}") };
            format!("{} (rule {rule}{through})", self.binding(found).key())
        };
        match verdict {
            Verdict::Allowed(found) => format!("{who} is allowed {what} by {}", by(found)),
            Verdict::Denied(found) if self.playbooks_could_read(request) => format!(
                "{who} is denied {what} by {}; a playbook acts as itself, so one that they start may still read it",
                by(found)
            ),
            Verdict::Denied(found) => format!("{who} is denied {what} by {}", by(found)),
            Verdict::NotGranted => format!("no binding gives {who} {what}"),
            Verdict::Locked => format!("{who} is locked"),
            Verdict::TargetUnreadable => format!("{who} needs read on the target for {what}"),
        }
    }

    fn playbooks_could_read(&self, request: &Request) -> bool {
        matches!(self.catalogue[request.action].class, Class::Platform(of) if of.is_catalogue_item())
    }

    fn describe(&self, request: &Request) -> String {
        let action = &self.catalogue[request.action];
        let name = &action.name;
        match (request.resource, request.target) {
            (Resource::None, _) => name.clone(),
            (Resource::Platform(item), None) => format!("{name} on {item}"),
            (Resource::Platform(item), Some(target)) => format!("{name} on {item} against {target}"),
            (Resource::Kubernetes(resource), _) => {
                let object = resource.name.map(|name| format!(" on {name:?}")).unwrap_or_default();
                let within = match resource.namespace {
                    _ if action.class.is_cluster_scoped() => String::new(),
                    Some(namespace) => format!("namespace {namespace} of "),
                    None => "all namespaces of ".into(),
                };
                format!("{name}{object} in {within}cluster {}", resource.cluster.name)
            }
        }
    }

    /// The AccessPolicies whose grant would turn this refusal around. Nothing turns a deny around.
    pub fn requestable(&self, request: &Request, verdict: Verdict) -> impl Iterator<Item = &Binding> {
        let view = self.view(request, Cover::All).filter(|_| verdict == Verdict::NotGranted);
        let would_allow = |offer: &&Binding| {
            view.as_ref().is_some_and(|view| {
                view.places.contains(&offer.place) && view.rule_with(&offer.terms, request.action).is_some()
            })
        };
        self.offers_to(request.principal).into_iter().filter(would_allow).collect_vec().into_iter()
    }

    /// The AccessPolicies for which the principal is eligible.
    pub fn offers_to(&self, principal: &crate::syntax::Principal) -> Vec<&Binding> {
        self.bindings_naming(&self.directory.actor(principal)).filter(|binding| binding.is_offer()).collect()
    }

    fn nearest_misses(&self, actor: &Actor, request: &Request, now: Timestamp) -> Vec<String> {
        const SHOWN: usize = 3;
        let Some(view) = self.view(request, Cover::All) else { return Vec::new() };
        let action = &self.catalogue[request.action].name;
        let allows = self.bindings_naming(actor).filter(|binding| !binding.is_deny() && !binding.is_offer());
        let misses = allows.filter_map(|binding| {
            let (terms, role) = (&binding.terms, binding.role());
            let here = view.places.contains(&binding.place);
            let rule = terms.role.rules.iter().find(|rule| rule.actions(false).contains(request.action));
            let (distance, why) = match (rule, here) {
                (None, false) => return None,
                (None, true) if terms.role.rules.iter().any(|rule| rule.withheld.contains(request.action)) => {
                    (1, format!("{role} has {action} without k8s/secrets/reveal, so it loses it"))
                }
                (None, true) => (2, format!("it holds here, but {role} lacks {action}")),
                (Some(_), false) => (3, format!("it has the action, but only in {}", binding.path())),
                (Some(rule), true) if view.rule_with(terms, request.action).is_none() => {
                    (1, format!("rule {} has the action, but its Scopes or limits leave this resource out", rule.name))
                }
                (Some(_), true) => match terms.expires.filter(|_| !terms.is_live(now)) {
                    Some(end) => (0, format!("it expired at {end}")),
                    None => (0, format!("its `except` passes over {}", request.principal)),
                },
            };
            Some((distance, format!("{}: {why}", binding.key())))
        });
        let not_ready = self.unresolved.iter().filter(|(key, _)| self.would_allow(key, request));
        let not_ready = not_ready.map(|(key, missing)| (2, format!("{key}: it is not Ready, because {missing}")));
        misses.chain(not_ready).k_smallest(SHOWN).map(|(_, text)| text).collect()
    }

    fn would_allow(&self, key: &Key, request: &Request) -> bool {
        let selects = |subjects: &crate::object::Subjects| {
            let teams = self.teams_of(request.principal);
            subjects.ids().any(|id| {
                id == request.principal.as_str() || id.strip_prefix("team:").is_some_and(|t| teams.contains(&t))
            })
        };
        key.kind == Kind::RoleBinding
            && matches!(&self.objects[key].spec, Spec::RoleBinding(spec) if !spec.deny && selects(&spec.subjects))
    }
}

impl std::fmt::Display for super::Unresolved {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Role(key) | Self::Scope(key) => write!(f, "{key} does not exist"),
            Self::Path(path) => write!(f, "the path {path} does not exist"),
        }
    }
}
