//! Warnings: what is valid, and probably not what its author meant.

mod overlaps;
mod suspects;
mod ways_around;

use std::{
    cell::{OnceCell, RefCell},
    collections::BTreeSet,
    rc::Rc,
    sync::Arc,
};

use foldhash::HashMap;
use jiff::Timestamp;

use self::{suspects::Suspects, ways_around::ROUTES_TO_SECRETS};
use super::Condition;
use crate::{
    Binding, Invalid, Policy, Problem,
    catalogue::{ActionSet, Class, Permission, ResourceType},
    engine::{Unresolved, terms::Terms},
    object::{API_GROUP, IdentityProviderSpec, Key, Kind, Object, Spec, Subjects},
    syntax::{Name, Pattern},
};

const GITHUB_ACTIONS_ISSUER: &str = "https://token.actions.githubusercontent.com";

impl Policy {
    /// The warnings about the objects that `wanted` picks.
    pub fn warnings(&self, now: Timestamp, wanted: impl Fn(&Key) -> bool) -> Vec<Problem> {
        let lint = Lint::new(self, now);
        let objects = self.objects().values().filter(|object| !object.key.is_builtin() && wanted(&object.key));
        objects
            .flat_map(|object| lint.object(object).into_iter().map(|problem| problem.of(&object.key).warning()))
            .collect()
    }
}

/// What follows from a binding's terms alone.
struct Judgement {
    failing: Vec<Condition>,
    /// The actions that can match something.
    actions: ActionSet,
    /// Those of them whose rule has no Scope.
    unscoped_actions: ActionSet,
}

struct Lint<'a> {
    policy: &'a Policy,
    now: Timestamp,
    teams: BTreeSet<&'a str>,
    as_good_as_admin: ActionSet,
    reveal: ActionSet,
    routes_to_secrets: ActionSet,
    relabel: ActionSet,
    suspects: OnceCell<Suspects<'a>>,
    overlaps: OnceCell<HashMap<&'a Name, Vec<Problem>>>,
    /// Thousands of bindings share a few terms, so each is judged once.
    judged: RefCell<HashMap<*const Terms, Rc<Judgement>>>,
}

impl<'a> Lint<'a> {
    fn new(policy: &'a Policy, now: Timestamp) -> Self {
        let mut teams = BTreeSet::from(["admins"]);
        for object in policy.objects().values() {
            match &object.spec {
                Spec::Team(_) => teams.extend([object.key.name.as_str()]),
                Spec::IdentityProvider(provider) => {
                    teams.extend(provider.teams.iter().map(|mapping| mapping.team.as_str()))
                }
                _ => {}
            }
        }
        let as_good_as_admin = policy.catalogue().select(|action| {
            use ResourceType::*;
            let defines_access = matches!(
                action.class,
                Class::PlatformChange(
                    Scope | Role | Team | ServicePrincipal | Boundary | ResourceGroup | Action | IdentityProvider
                )
            );
            let writes_policy = |permission: &Permission| {
                permission.group == API_GROUP && !["get", "list", "watch"].contains(&&*permission.verb)
            };
            defines_access
                || action.carries.iter().any(writes_policy)
                || matches!(&*action.name, "platform/cluster/update" | "platform/token/issue")
        });
        let named = |names: &[&str]| policy.catalogue().select(|action| names.contains(&&*action.name));
        Self {
            policy,
            now,
            teams,
            as_good_as_admin,
            reveal: named(&["k8s/secrets/reveal"]),
            routes_to_secrets: named(&ROUTES_TO_SECRETS),
            relabel: named(&["k8s/namespaces/write"]),
            suspects: OnceCell::new(),
            overlaps: OnceCell::new(),
            judged: RefCell::default(),
        }
    }

    fn suspects(&self) -> &Suspects<'a> {
        self.suspects.get_or_init(|| Suspects::new(self.policy))
    }

    fn judge(&self, binding: &Binding) -> Rc<Judgement> {
        let (policy, terms) = (self.policy, &binding.terms);
        let judge = || {
            let mut failing = Vec::from(policy.conditions_of(terms));
            failing.retain(|condition| !condition.holds() && !policy.loses_only_by_wildcards(terms));
            let unscoped = terms.role.rules.iter().filter(|rule| rule.resource.is_none());
            let unscoped_actions = unscoped.map(|rule| policy.applicable(terms, rule)).sum();
            Rc::new(Judgement { failing, actions: policy.all_applicable(terms), unscoped_actions })
        };
        self.judged.borrow_mut().entry(Arc::as_ptr(terms)).or_insert_with(judge).clone()
    }

    fn object(&self, object: &Object) -> Vec<Problem> {
        let key = &object.key;
        let mut found = Vec::new();
        match &object.spec {
            Spec::RoleBinding(spec) => {
                found.extend(self.readiness(key, spec.deny));
                found.extend(self.subjects(&spec.subjects, "spec.subjects"));
                found.extend(spec.except.iter().flat_map(|except| self.subjects(except, "spec.except")));
                found.extend(
                    spec.subjects.automations().filter(|(_, selected)| !spec.deny && selected.is_open_ended()).map(
                        |(kind, _)| {
                            let invalid = Invalid::new(format!(
                                "it will also cover any matching {kind} that someone creates later"
                            ));
                            invalid.hint("give both `namespace` and `name` to bind just one").at("spec.subjects")
                        },
                    ),
                );
                if let Some(end) = spec.expires_at.filter(|end| *end <= self.now) {
                    found.push(Invalid::new(format!("it expired at {end}")).at("spec.expiresAt"));
                }
                if let Some(deny) = self.policy.binding_of(key).filter(|binding| binding.is_deny()) {
                    found.extend(self.ways_around(deny));
                }
            }
            Spec::AccessPolicy(spec) => {
                found.extend(self.readiness(key, false));
                found.extend(self.subjects(&spec.eligible, "spec.eligible"));
                found.extend(spec.approvers.iter().flat_map(|approvers| self.subjects(approvers, "spec.approvers")));
            }
            Spec::Role(_) => {
                found.extend(self.readiness(key, false));
                found.extend(self.admin_in_disguise(key));
                found.extend(self.way_around_exception(key));
            }
            Spec::ResourceGroup(_) => {
                found.extend(self.readiness(key, false));
                let overlaps = self.overlaps.get_or_init(|| overlaps::find(self.policy));
                found.extend(overlaps.get(&key.name).into_iter().flatten().cloned());
            }
            Spec::IdentityProvider(provider) => found.extend(any_github_event(provider)),
            _ => {}
        }
        found
    }

    fn readiness(&self, key: &Key, deny: bool) -> Option<Problem> {
        let conditions = match self.policy.binding_of(key) {
            Some(binding) => self.judge(binding).failing.clone(),
            None => self.policy.conditions(key),
        };
        let Condition { name, reason, message, .. } = conditions.into_iter().find(|condition| !condition.holds())?;
        let invalid = Invalid::new(match (&*name, deny) {
            ("Ready", true) => format!("THIS DENY IS NOT IN FORCE: it is not Ready ({reason}): {message}"),
            ("Ready", false) => format!("it is not Ready ({reason}), and has no effect: {message}"),
            _ => format!("not all of its rules apply: {message}"),
        });
        let (field, typed, existing): (_, _, Vec<_>) = match self.policy.unresolved.get(key) {
            None => return Some(invalid.into()),
            Some(Unresolved::Path(path)) => {
                ("spec.scope", path.to_string(), self.policy.hierarchy.paths().map(ToString::to_string).collect())
            }
            Some(Unresolved::Role(missing) | Unresolved::Scope(missing)) => {
                let field = if missing.kind == Kind::Role { "spec.role" } else { "spec.constraint" };
                let alike = self.policy.objects().keys().filter(|key| key.kind == missing.kind);
                // The commonest slip is the right name in another namespace.
                if let Some(meant) = alike.clone().find(|key| key.name == missing.name) {
                    return Some(invalid.hint(format!("did you mean \"{}\"?", meant.reference())).at(field));
                }
                (field, missing.reference().to_string(), alike.map(|key| key.reference().to_string()).collect())
            }
        };
        Some(invalid.suggesting(&typed, existing.iter().map(String::as_str)).at(field))
    }

    fn subjects(&self, subjects: &Subjects, field: &str) -> Vec<Problem> {
        let unknown = subjects.teams.iter().enumerate().filter(|(_, team)| !self.teams.contains(team.as_str()));
        let warn = |(index, team): (usize, &Name)| {
            let invalid = Invalid::new(format!("there is no team {:?}", team.as_str()));
            invalid.suggesting(team, self.teams.iter().copied()).at(format!("{field}.teams[{index}]"))
        };
        unknown.map(warn).collect()
    }

    fn admin_in_disguise(&self, key: &Key) -> Option<Problem> {
        let rules = &self.policy.roles.get(key)?.rules;
        let held = &rules.iter().map(|rule| rule.actions(false)).sum() & &self.as_good_as_admin;
        if held.is_empty() || self.is_bound_only_to_deny(key) {
            return None;
        }
        let message = format!("it is as good as admin: it has {}", self.policy.catalogue().sample(&held));
        Some(Invalid::new(message).hint("its holders can rewrite who has which access").into())
    }
}

/// Some GitHub events run with the default branch's `ref` on behalf of anyone who opens a pull request or comments.
fn any_github_event(provider: &IdentityProviderSpec) -> Option<Problem> {
    let required = &provider.exchange.as_ref()?.require;
    let names_event = required.get("event_name").is_some_and(|event| *event != Pattern::Any);
    if names_event || !provider.issuer.starts_with(GITHUB_ACTIONS_ISSUER) {
        return None;
    }
    let invalid =
        Invalid::new("it admits runs of any event, and a `pull_request_target` run has the default branch's `ref`");
    Some(invalid.hint("also require `event_name: push`").at("spec.exchange.require"))
}
