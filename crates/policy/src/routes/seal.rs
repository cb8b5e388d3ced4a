//! What a deny with `closeIndirectRoutes` asks of one cluster, in terms that the cluster can test by itself.

use std::collections::BTreeSet;

use itertools::Itertools;
use jiff::Timestamp;

use crate::{
    Binding, ClusterRef, Policy,
    engine::{
        directory::Actor,
        hierarchy::{Group, PROTECTED, ROOT},
    },
    object::{Key, KubernetesTarget},
    rbac::{can_sign_in_directly, is_implicit_team},
    syntax::{Labels, Pattern, Principal, Selector},
};

/// The Secrets of one cluster to which one deny closes every route.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Seal {
    /// The deny.
    pub deny: Key,
    /// A Secret's namespace must pass one of these.
    pub places: Vec<NamespaceTest>,
    /// And the Secret must be one of these.
    pub secrets: Vec<SealedSecrets>,
}

/// The Secrets of some names, in the namespaces that pass all of some tests.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SealedSecrets {
    /// With none, every namespace passes.
    pub namespaces: Vec<NamespaceTest>,
    /// What their names match.
    pub name: Pattern,
}

/// What a resource group or a Scope's target asks of a namespace.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NamespaceTest {
    /// Its name must match one of these.
    pub names: Vec<Pattern>,
    /// And must be none of these, which are protected namespaces that a group does not name in full.
    pub except: Vec<&'static str>,
    /// And its labels must match this.
    pub selector: Option<Selector>,
}

/// Those on whom a deny holds, among all who can sign in to a cluster directly.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct SealedPrincipals {
    /// The implicit teams on whose members it holds: `*`, or such as `github:*`.
    pub implicit_teams: BTreeSet<String>,
    /// Those for whom that gives the wrong answer: it holds on them only if they are in none of those teams.
    pub exceptions: BTreeSet<Principal>,
    /// Everyone known on whom it holds.
    pub known: BTreeSet<Principal>,
}

impl NamespaceTest {
    fn of_group(group: &Group) -> Self {
        let written = &group.spec.namespaces;
        let names = if written.is_empty() { vec![Pattern::Any] } else { written.clone() };
        let is_left_out = |name: &&str| !group.holds_name(name) && names.iter().any(|pattern| pattern.matches(name));
        let except = PROTECTED.into_iter().filter(is_left_out).collect();
        Self { names, except, selector: group.spec.namespace_selector.clone() }
    }

    fn of_target(target: &KubernetesTarget) -> Self {
        let names = vec![target.namespace.clone().unwrap_or(Pattern::Any)];
        Self { names, except: Vec::new(), selector: target.namespace_selector.clone() }
    }

    /// Labels that are not known pass any selector.
    fn is_passed_by(&self, name: &str, labels: Option<&Labels>) -> bool {
        self.names.iter().any(|pattern| pattern.matches(name))
            && !self.except.contains(&name)
            && self.selector.as_ref().zip(labels).is_none_or(|(selector, labels)| selector.matches(labels))
    }
}

impl SealedSecrets {
    /// The Secrets that all of the targets hold, unless their names rule each other out.
    fn in_all(targets: &[&KubernetesTarget]) -> Option<Self> {
        let mut name = &Pattern::Any;
        for other in targets.iter().filter_map(|target| target.name.as_ref()) {
            if name.includes(other) {
                name = other;
            } else if !other.includes(name) {
                return None;
            }
        }
        let limiting = targets.iter().filter(|target| target.is_namespaced());
        Some(Self { namespaces: limiting.map(|target| NamespaceTest::of_target(target)).collect(), name: name.clone() })
    }
}

impl Seal {
    /// The group that the gateway asserts for those on whom the deny holds.
    pub fn group(&self) -> String {
        format!("keelward:sealed:{}", self.deny.reference())
    }

    /// The patterns of the names of the sealed Secrets in a namespace. `labels` is `None` if they are not known.
    pub fn names_in(&self, namespace: &str, labels: Option<&Labels>) -> Vec<&Pattern> {
        let passes = |test: &NamespaceTest| test.is_passed_by(namespace, labels);
        if !self.places.iter().any(passes) {
            return Vec::new();
        }
        let here = self.secrets.iter().filter(|secrets| secrets.namespaces.iter().all(passes));
        here.map(|secrets| &secrets.name).collect()
    }
}

impl Policy {
    /// The seal of each deny that closes routes in a cluster, in the order of their keys.
    pub fn seals(&self, cluster: ClusterRef, now: Timestamp) -> Vec<Seal> {
        let denies = self.bindings.written().iter().filter(|deny| deny.terms.closes_routes && deny.terms.is_live(now));
        let in_cluster = denies.filter(|deny| self.closing_rule(deny, cluster).is_some());
        in_cluster.map(|deny| self.seal_of(deny, cluster)).collect()
    }

    /// Those of [`Policy::seals`] that hold on a principal.
    pub fn seals_on(&self, principal: &Principal, cluster: ClusterRef, now: Timestamp) -> Vec<Seal> {
        let denies = self.closing_denies(&self.directory.actor(principal), cluster, now);
        denies.into_iter().map(|found| self.seal_of(self.binding(found), cluster)).collect()
    }

    /// Those on whom a seal of this policy holds.
    pub fn principals_under(&self, seal: &Seal) -> SealedPrincipals {
        let mut sealed = SealedPrincipals::default();
        let Some(deny) = self.binding_of(&seal.deny) else { return sealed };
        let holds_on = |actor: &Actor| actor.is_any(&deny.subjects) && !actor.is_any(&deny.terms.except);

        for &subject in &deny.subjects {
            let name = self.directory.name(subject);
            if is_implicit_team(name) && holds_on(&Actor::only(subject)) {
                sealed.implicit_teams.insert(name.to_owned());
            }
        }
        let named = deny.subjects.iter().flat_map(|subject| &self.rosters().of(*subject).members);
        for principal in named.filter(|principal| can_sign_in_directly(principal)) {
            let holds = holds_on(&self.directory.actor(principal));
            if holds != principal.implicit_team().is_some_and(|team| sealed.implicit_teams.contains(&team)) {
                sealed.exceptions.insert(principal.clone());
            }
            if holds {
                sealed.known.insert(principal.clone());
            }
        }
        sealed
    }

    fn seal_of(&self, deny: &Binding, cluster: ClusterRef) -> Seal {
        let places = if deny.place == ROOT {
            vec![NamespaceTest::of_target(&KubernetesTarget::default())]
        } else {
            let groups = self.hierarchy.groups_in(deny.place).filter(|group| group.is_in(cluster));
            groups.map(NamespaceTest::of_group).collect()
        };

        let mut secrets = Vec::new();
        for rule in deny.terms.role.rules.iter().filter(|rule| rule.denies.intersects(&self.classes.reveal)) {
            // A Secret must be in one target of each Scope. With no Scope, there is one choice: of no targets.
            let scopes = deny.terms.scopes(rule);
            let choices = scopes.map(|scope| scope.kubernetes().filter(|target| target.is_in(cluster)).collect_vec());
            secrets.extend(choices.multi_cartesian_product().filter_map(|targets| SealedSecrets::in_all(&targets)));
        }
        Seal { deny: deny.key().clone(), places, secrets }
    }
}
