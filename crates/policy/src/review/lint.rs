//! Warnings: what is valid, and probably not what its author meant.

use std::{borrow::Cow, cell::OnceCell, collections::BTreeSet, sync::Arc};

use foldhash::HashMap;
use itertools::Itertools;
use jiff::Timestamp;

use super::Condition;
use crate::{
    Binding, Invalid, Policy, Problem,
    catalogue::{ActionSet, Class, Permission, ResourceType},
    engine::{
        Unresolved,
        directory::{Actor, SubjectId},
        hierarchy::ROOT,
        terms::Terms,
    },
    object::{API_GROUP, Key, Kind, Object, Spec, Subjects},
    syntax::Selector,
};

/// Whoever holds one of these can have the cluster read a Secret for them.
const ROUTES_TO_SECRETS: [&str; 11] = [
    "k8s/pods/write",
    "k8s/deployments/write",
    "k8s/statefulsets/write",
    "k8s/daemonsets/write",
    "k8s/replicasets/write",
    "k8s/replicationcontrollers/write",
    "k8s/jobs/write",
    "k8s/cronjobs/write",
    "k8s/pods/exec",
    "k8s/serviceaccounts/token",
    "k8s/nodes/proxy",
];

impl Policy {
    /// The warnings about the objects that `wanted` picks.
    pub fn warnings(&self, now: Timestamp, wanted: impl Fn(&Key) -> bool) -> Vec<Problem> {
        let mut lint = Lint::new(self, now);
        let objects = self.objects().values().filter(|object| !object.key.is_builtin() && wanted(&object.key));
        objects
            .flat_map(|object| lint.object(object).into_iter().map(|problem| problem.of(&object.key).warning()))
            .collect()
    }
}

type Someone<'a> = (&'a str, Cow<'a, Actor>);

struct Lint<'a> {
    policy: &'a Policy,
    now: Timestamp,
    teams: BTreeSet<&'a str>,
    as_good_as_admin: ActionSet,
    reveal: ActionSet,
    routes_to_secrets: ActionSet,
    relabel: ActionSet,
    selected: OnceCell<HashMap<SubjectId, Vec<Someone<'a>>>>,
    /// Thousands of bindings share a few terms, so what follows from terms alone is worked out once.
    judged: HashMap<*const Terms, Arc<(Vec<Condition>, ActionSet)>>,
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
            selected: OnceCell::new(),
            judged: HashMap::default(),
        }
    }

    /// Everyone whom a binding's subjects select, in order of name.
    fn selected_by(&self, binding: &Binding) -> Vec<Someone<'a>> {
        let selected = self.selected.get_or_init(|| {
            let mut selected = HashMap::<_, Vec<_>>::default();
            for (who, actor) in self.policy.everyone() {
                actor
                    .subjects
                    .iter()
                    .for_each(|subject| selected.entry(*subject).or_default().push((who, actor.clone())));
            }
            selected
        });
        let all = binding.subjects.iter().filter_map(|subject| selected.get(subject)).flatten().cloned();
        all.sorted_by_key(|(who, _)| *who).collect()
    }

    fn judge(&mut self, binding: &Binding) -> Arc<(Vec<Condition>, ActionSet)> {
        let (policy, terms) = (self.policy, &binding.terms);
        let judge = || {
            let failing = policy.conditions_of(terms).into_iter().filter(|condition| !condition.holds());
            Arc::new((
                failing.filter(|_| !policy.loses_only_by_wildcards(terms)).collect(),
                policy.all_applicable(terms),
            ))
        };
        self.judged.entry(Arc::as_ptr(terms)).or_insert_with(judge).clone()
    }

    fn object(&mut self, object: &Object) -> Vec<Problem> {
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
                found.extend(
                    self.policy
                        .binding_of(key)
                        .filter(|_| spec.deny)
                        .map(|deny| self.ways_around(deny))
                        .unwrap_or_default(),
                );
            }
            Spec::AccessPolicy(spec) => {
                found.extend(self.readiness(key, false));
                found.extend(self.subjects(&spec.eligible, "spec.eligible"));
                found.extend(spec.approvers.iter().flat_map(|approvers| self.subjects(approvers, "spec.approvers")));
            }
            Spec::Role(_) => {
                found.extend(self.readiness(key, false));
                found.extend(self.admin_in_disguise(key));
            }
            Spec::ResourceGroup(_) => found.extend(self.readiness(key, false)),
            _ => {}
        }
        found
    }

    fn readiness(&mut self, key: &Key, deny: bool) -> Option<Problem> {
        let conditions = match self.policy.binding_of(key) {
            Some(binding) => self.judge(binding).0.to_vec(),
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
        let warn = |(index, team): (usize, &crate::syntax::Name)| {
            let invalid = Invalid::new(format!("there is no team {:?}", team.as_str()));
            invalid.suggesting(team, self.teams.iter().copied()).at(format!("{field}.teams[{index}]"))
        };
        unknown.map(warn).collect()
    }

    fn admin_in_disguise(&self, key: &Key) -> Option<Problem> {
        let rules = &self.policy.roles.get(key)?.rules;
        let held = &rules.iter().map(|rule| rule.actions(false)).sum() & &self.as_good_as_admin;
        if held.is_empty() {
            return None;
        }
        let mut uses = self.policy.bindings.iter().filter(|binding| binding.role() == key).peekable();
        let only_denies = uses.peek().is_some() && uses.all(Binding::is_deny);
        let message = format!("it is as good as admin: it has {}", self.policy.catalogue().sample(&held));
        (!only_denies).then(|| Invalid::new(message).hint("its holders can rewrite who has which access").into())
    }

    fn ways_around(&mut self, deny: &Binding) -> Vec<Problem> {
        let denied = &self.judge(deny).1;
        let mut found = Vec::new();
        if denied.intersects(&self.reveal) {
            found.extend(self.held_despite(deny, &self.routes_to_secrets - denied).map(|how| {
                Invalid::new(format!("this deny can be got around: {how}, and so can have a workload read the Secret"))
                    .hint("deny those actions too, or accept that this deny stops only direct reads")
                    .into()
            }));
        }
        let terms = &deny.terms;
        let of_scopes =
            terms.role.rules.iter().flat_map(|rule| terms.scopes(rule)).flat_map(|scope| scope.kubernetes());
        let of_groups = self.policy.hierarchy.groups_in(deny.place).filter(|_| deny.place != ROOT);
        let mut selectors = of_scopes
            .map(|target| &target.namespace_selector)
            .chain(of_groups.map(|group| &group.spec.namespace_selector));
        if selectors.any(|selector| selector.as_ref().is_some_and(Selector::is_mutable)) {
            let how = self.held_despite(deny, &self.relabel - denied);
            let how =
                how.unwrap_or("it follows namespace labels, which anyone with k8s/namespaces/write can change".into());
            let invalid = Invalid::new(format!("this deny can be got around by relabelling a namespace: {how}"));
            found.extend((!denied.intersects(&self.relabel)).then(|| {
                invalid.hint("select namespaces by name, or add k8s/namespaces/write to the denied Role").into()
            }));
        }
        found
    }

    /// Finds someone under the deny who holds one of `routes` nearby, and says how.
    fn held_despite(&mut self, deny: &Binding, routes: ActionSet) -> Option<String> {
        let (policy, now) = (self.policy, self.now);
        let mut under_deny = self.selected_by(deny).into_iter().filter(|(_, actor)| deny.terms.binds(actor, now));
        let mut overlaps = HashMap::default();
        under_deny.find_map(|(who, actor)| {
            let nearby = policy.bindings_naming(&actor).filter(|other| {
                *overlaps.entry(other.place).or_insert_with(|| policy.hierarchy.may_overlap(other.place, deny.place))
                    && other.terms.binds(&actor, now)
            });
            let (denies, allows): (Vec<_>, Vec<_>) = nearby.partition(|binding| binding.is_deny());
            let as_wide =
                denies.into_iter().filter(|other| other.path().contains(deny.path()) && !other.terms.is_constrained());
            let open = &routes - &as_wide.map(|other| self.judge(other).1.clone()).sum();
            allows.into_iter().sorted_by_key(|allow| allow.is_offer()).find_map(|allow| {
                let held = &self.judge(allow).1 & &open;
                (!held.is_empty())
                    .then(|| format!("{who} has {} through {}", policy.catalogue().sample(&held), allow.key()))
            })
        })
    }
}
