//! The principals whom a change may affect, grouped so that one of each group can answer for the rest.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use jiff::Timestamp;

use crate::{
    Binding, Origin, Policy,
    engine::{
        directory::SubjectId,
        hierarchy::{PlaceId, ROOT},
        site::Scope,
    },
    object::{Key, Kind},
    review::Change,
    syntax::{Principal, ScopePath},
};

/// Principals who have the same bindings as each other, both before the change and after it.
pub(super) struct Cohort<'a> {
    pub before: Side<'a>,
    pub after: Side<'a>,
    /// There is at least one.
    pub members: Vec<Principal>,
}

impl<'a> Cohort<'a> {
    /// The cohort's bindings in the old policy, and then those in the new one.
    pub fn bindings(&self) -> impl Iterator<Item = &'a Binding> {
        self.before.bindings.iter().chain(&self.after.bindings).copied()
    }

    /// Every Scope that one of those bindings uses.
    pub fn scopes(&self) -> Vec<&'a Scope> {
        self.bindings().flat_map(scopes_of).collect()
    }
}

/// One of the two policies, and the allows and denies of it that are in force for a cohort.
pub(super) struct Side<'a> {
    pub policy: &'a Policy,
    pub bindings: Vec<&'a Binding>,
    /// The places of those that the other policy lacks, or in which they may mean something else.
    pub altered_places: BTreeSet<PlaceId>,
}

impl<'a> Side<'a> {
    /// Someone who is locked has no bindings. An AccessPolicy is left out, since by itself it gives nothing.
    fn new(policy: &'a Policy, principal: &Principal, now: Timestamp) -> Self {
        let actor = policy.directory.actor(principal);
        if actor.locked {
            return Self { policy, bindings: Vec::new(), altered_places: BTreeSet::new() };
        }

        let bindings: Vec<&'a Binding> = policy
            .bindings_naming(&actor)
            .filter(|binding| !binding.is_offer() && binding.terms.binds(&actor, now))
            .collect();
        Self { policy, bindings, altered_places: BTreeSet::new() }
    }

    fn find_altered_places(&mut self, others: &[BindingId<'a>], changed: &Changed) {
        let others: BTreeSet<&BindingId> = others.iter().collect();
        let is_altered =
            |binding: &&&'a Binding| !others.contains(&BindingId::of(binding)) || changed.may_alter(binding);
        let reach = |binding: &&Binding| if binding.terms.closes_routes { ROOT } else { binding.place };
        self.altered_places = self.bindings.iter().filter(is_altered).map(reach).collect();
    }

    fn binding_ids(&self) -> Vec<BindingId<'a>> {
        self.bindings.iter().copied().map(BindingId::of).collect()
    }
}

/// What names a binding in either policy. The grants of an AccessPolicy share its key, so each has its own ID too.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct BindingId<'a> {
    key: &'a Key,
    grant: Option<&'a str>,
}

impl<'a> BindingId<'a> {
    fn of(binding: &'a Binding) -> Self {
        let grant = match &binding.origin {
            Origin::Grant(grant) => Some(grant.id.as_str()),
            Origin::Standing | Origin::Offer => None,
        };
        Self { key: binding.key(), grant }
    }
}

/// What the members of a cohort have in common.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct CohortId<'a> {
    before: Vec<BindingId<'a>>,
    after: Vec<BindingId<'a>>,
}

/// The cohorts whose answers may differ: they gain or lose a binding, or one of theirs may mean something else.
pub(super) fn affected_cohorts<'a>(
    old: &'a Policy,
    new: &'a Policy,
    changes: &[Change],
    now: Timestamp,
) -> Vec<Cohort<'a>> {
    let changed = Changed {
        keys: changes.iter().map(|change| &change.key).collect(),
        kinds: changes.iter().map(|change| change.key.kind).collect(),
    };

    let mut cohorts: BTreeMap<CohortId<'a>, Cohort<'a>> = BTreeMap::new();
    for principal in principals_to_ask_about(old, new) {
        let before = Side::new(old, &principal, now);
        let after = Side::new(new, &principal, now);
        let id = CohortId { before: before.binding_ids(), after: after.binding_ids() };

        let mut bindings = before.bindings.iter().chain(&after.bindings);
        let is_affected = id.before != id.after || bindings.any(|binding| changed.may_alter(binding));
        if is_affected {
            let cohort = cohorts.entry(id).or_insert(Cohort { before, after, members: Vec::new() });
            cohort.members.push(principal);
        }
    }
    for (id, cohort) in &mut cohorts {
        cohort.before.find_altered_places(&id.after, &changed);
        cohort.after.find_altered_places(&id.before, &changed);
    }
    cohorts.into_values().collect()
}

/// Everyone whom either policy knows, and a stand-in for each team and wildcard, in order of name.
fn principals_to_ask_about(old: &Policy, new: &Policy) -> Vec<Principal> {
    let mut names: BTreeSet<String> = BTreeSet::new();
    for policy in [old, new] {
        names.extend(policy.everyone().map(|(name, _)| name.to_owned()));

        for subject in 0..policy.directory.len() as SubjectId {
            let name = policy.directory.name(subject);
            if name.starts_with("team:") {
                names.insert(name.to_owned());
            }
        }
    }

    let intersections = wildcard_intersections(&names);
    names.extend(intersections);

    names.iter().map(|name| Principal::stand_in(name)).collect()
}

/// The automation that two wildcards select together.
///
/// `playbook:ops/*` and `playbook:*/fix` meet in `playbook:ops/fix`, whom neither stands for.
fn wildcard_intersections(names: &BTreeSet<String>) -> Vec<String> {
    let in_any_namespace: Vec<(&str, &str)> = names.iter().filter_map(|name| name.split_once(":*/")).collect();

    let mut intersections = Vec::new();
    for kind_and_namespace in names.iter().filter_map(|name| name.strip_suffix("/*")) {
        for &(kind, name) in &in_any_namespace {
            if kind_and_namespace.starts_with(kind) {
                intersections.push(format!("{kind_and_namespace}/{name}"));
            }
        }
    }
    intersections
}

/// The objects that differ between the two policies, and their kinds.
struct Changed<'a> {
    keys: HashSet<&'a Key>,
    kinds: HashSet<Kind>,
}

impl Changed<'_> {
    /// Whether a binding may mean something else after these changes. A wrong yes only costs time.
    fn may_alter(&self, binding: &Binding) -> bool {
        let place_may_differ = match binding.path() {
            ScopePath::Root => false,
            ScopePath::Boundary(_) => self.kinds.contains(&Kind::ResourceGroup),
            ScopePath::Group(_, group) => self.keys.contains(&Key::new(Kind::ResourceGroup, None, group.clone())),
        };
        let scope_may_differ = self.kinds.contains(&Kind::Scope) && !scopes_of(binding).is_empty();

        self.keys.contains(binding.key())
            || self.keys.contains(binding.role())
            || self.kinds.contains(&Kind::Action)
            || place_may_differ
            || scope_may_differ
    }
}

/// The Scopes, for resources and for targets, of a binding's rules and of its constraint.
fn scopes_of(binding: &Binding) -> Vec<&Scope> {
    let terms = &binding.terms;

    let mut scopes = Vec::new();
    for rule in &terms.role.rules {
        scopes.extend(terms.scopes(rule));
        if let Some(target) = rule.target.as_deref() {
            scopes.push(target);
        }
    }
    if let Some(target) = terms.target.as_deref() {
        scopes.push(target);
    }
    scopes
}
