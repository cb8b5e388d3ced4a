//! Who gains and loses which actions, and where, between two policies.
//!
//! Nothing is reasoned out here: both engines are asked, and their answers compared. The work is in asking little.
//! Principals with the same bindings are asked about once, and so are actions that every such binding treats alike.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use itertools::{Itertools, iproduct};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Change, witness};
use crate::{
    Binding, ClusterRef, Item, Kubernetes, Origin, Policy, Request, Resource,
    catalogue::{ActionId, Class, ResourceType},
    engine::{hierarchy::ROOT, site::Scope},
    object::{Key, Kind},
    rbac::Cluster,
    syntax::{Labels, Pattern, Principal, ScopePath},
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Shift {
    pub gained: bool,
    pub principals: Vec<String>,
    pub actions: Vec<String>,
    /// `cluster/namespace`; `cluster/*` for all namespaces at once; `cluster` for what is cluster-scoped; or a
    /// platform resource. What differs for some names only is followed by them.
    pub places: Vec<String>,
}

/// Actions that one principal's bindings cannot tell apart, with one of them in each policy's numbering.
struct Alike<'a> {
    class: Class,
    names: Vec<&'a str>,
    ids: [Option<ActionId>; 2],
}

/// Whether it is a gain, and the index of its [`Alike`].
type Moves = BTreeSet<(bool, usize)>;

/// One principal under both policies.
struct Comparison<'a> {
    policies: [&'a Policy; 2],
    who: &'a Principal,
    bindings: &'a [Vec<&'a Binding>; 2],
    actions: Vec<Alike<'a>>,
    now: Timestamp,
    places: BTreeMap<(bool, Vec<usize>), Vec<String>>,
}

/// Whether a binding may mean something else after these changes.
fn is_touched(binding: &Binding, changed: &HashSet<&Key>, kinds: &HashSet<Kind>) -> bool {
    let is_regrouped = match binding.path() {
        ScopePath::Root => false,
        ScopePath::Boundary(_) => kinds.contains(&Kind::ResourceGroup),
        ScopePath::Group(_, group) => changed.contains(&Key::new(Kind::ResourceGroup, None, group.clone())),
    };
    let is_rescoped = kinds.contains(&Kind::Scope) && scopes(binding).next().is_some();
    changed.contains(binding.key())
        || changed.contains(binding.role())
        || kinds.contains(&Kind::Action)
        || is_regrouped
        || is_rescoped
}

fn scopes(binding: &Binding) -> impl Iterator<Item = &Scope> {
    let terms = &binding.terms;
    terms
        .role
        .rules
        .iter()
        .flat_map(|rule| terms.scopes(rule).chain(rule.target.as_deref()))
        .chain(terms.target.as_deref())
}

fn identity(binding: &Binding) -> (&Key, Option<&str>) {
    (binding.key(), if let Origin::Grant(grant) = &binding.origin { Some(&grant.id) } else { None })
}

impl Policy {
    /// Without `clusters`, the places are made up from the policies' own patterns and selectors.
    pub fn shifts_to(&self, next: &Self, changes: &[Change], clusters: &[Cluster], now: Timestamp) -> Vec<Shift> {
        let policies = [self, next];
        let changed: HashSet<_> = changes.iter().map(|change| &change.key).collect();
        let kinds = changed.iter().map(|key| key.kind).collect();
        let teams = policies
            .into_iter()
            .flat_map(|policy| (0..policy.directory.len() as u32).map(|id| policy.directory.name(id)));
        let everyone = policies
            .into_iter()
            .flat_map(|policy| policy.everyone().map(|(name, _)| name))
            .chain(teams.filter(|name| name.starts_with("team:")));
        let everyone = everyone.sorted().dedup().collect_vec();
        // `playbook:ops/*` and `playbook:*/fix` meet in `playbook:ops/fix`, whom neither stands for.
        let met = iproduct!(
            everyone.iter().filter_map(|name| name.strip_suffix("/*")),
            everyone.iter().filter_map(|name| name.split_once(":*/")).collect_vec()
        );
        let met = met
            .filter(|(namespace, (kind, _))| namespace.starts_with(kind))
            .map(|(namespace, (_, name))| format!("{namespace}/{name}"));
        let everyone = everyone
            .iter()
            .map(|name| name.to_string())
            .chain(met)
            .sorted()
            .dedup()
            .map(|name| Principal::stand_in(&name))
            .collect_vec();

        let mut classes = BTreeMap::new();
        for who in &everyone {
            let bindings = policies.map(|policy| {
                let actor = policy.directory.actor(who);
                policy
                    .bindings_naming(&actor)
                    .filter(|binding| !actor.locked && !binding.is_offer() && binding.terms.binds(&actor, now))
                    .collect_vec()
            });
            let class =
                bindings.each_ref().map(|bindings| bindings.iter().map(|binding| identity(binding)).collect_vec());
            if class[0] != class[1] || bindings.iter().flatten().any(|binding| is_touched(binding, &changed, &kinds)) {
                classes.entry(class).or_insert((bindings, Vec::new())).1.push(who);
            }
        }
        let mut shifts: BTreeMap<_, BTreeSet<String>> = BTreeMap::new();
        for (bindings, members) in classes.values() {
            let mut comparison = Comparison {
                policies,
                who: members[0],
                bindings,
                actions: alike(policies, bindings),
                now,
                places: BTreeMap::new(),
            };
            comparison.kubernetes(clusters);
            comparison.platform();
            for ((gained, actions), places) in comparison.places {
                let actions = actions
                    .iter()
                    .flat_map(|index| &comparison.actions[*index].names)
                    .map(|name| name.to_string())
                    .sorted()
                    .collect_vec();
                shifts.entry((!gained, actions, places)).or_default().extend(members.iter().map(|who| who.to_string()));
            }
        }
        let shifts = shifts.into_iter().map(|((lost, actions, places), principals)| Shift {
            gained: !lost,
            principals: Vec::from_iter(principals),
            actions,
            places,
        });
        shifts.sorted_by(|a, b| (!a.gained, &a.principals).cmp(&(!b.gained, &b.principals))).collect()
    }
}

fn alike<'a>(policies: [&'a Policy; 2], bindings: &[Vec<&Binding>; 2]) -> Vec<Alike<'a>> {
    let sets = bindings.each_ref().map(|bindings| {
        let terms = bindings.iter().map(|binding| &binding.terms).unique_by(|terms| (&terms.role.key, terms.deny));
        terms.flat_map(|terms| terms.role.rules.iter().map(|rule| rule.actions(terms.deny))).collect_vec()
    });
    let mut groups: Vec<(Vec<bool>, Alike)> = Vec::new();
    for (_, action) in
        policies.into_iter().flat_map(|policy| policy.catalogue().iter()).unique_by(|(_, action)| &action.name)
    {
        let ids = policies.map(|policy| policy.catalogue().resolve(&action.name, None).ok());
        let held = ids
            .iter()
            .zip(&sets)
            .flat_map(|(id, sets)| sets.iter().map(|set| id.is_some_and(|id| set.contains(id))))
            .collect_vec();
        match groups.iter().position(|(known, group)| group.class == action.class && *known == held) {
            Some(index) => groups[index].1.names.push(&action.name),
            None if held.contains(&true) => {
                groups.push((held, Alike { class: action.class, names: vec![&action.name], ids }))
            }
            None => {}
        }
    }
    groups.into_iter().map(|(_, group)| group).collect()
}

impl Comparison<'_> {
    fn moves(&self, fits: impl Fn(Class) -> bool, resource: Resource, target: Option<&Item>) -> Moves {
        let moved =
            self.actions.iter().enumerate().filter(|(_, alike)| fits(alike.class)).filter_map(|(index, alike)| {
                let allows = |side: usize| {
                    alike.ids[side].is_some_and(|action| {
                        self.policies[side]
                            .decide(&Request { principal: self.who, action, resource, target }, self.now)
                            .is_allowed()
                    })
                };
                let after = allows(1);
                (allows(0) != after).then_some((after, index))
            });
        moved.collect()
    }

    fn note(&mut self, moves: &Moves, place: impl Fn() -> String) {
        for (gained, actions) in moves.iter().copied().into_group_map() {
            self.places.entry((gained, actions)).or_default().push(place());
        }
    }

    fn kubernetes(&mut self, real: &[Cluster]) {
        let (policies, bindings) = (self.policies, self.bindings);
        let targets =
            bindings.iter().flatten().flat_map(|binding| scopes(binding)).flat_map(Scope::kubernetes).collect_vec();
        let names = witness::names(targets.iter().filter_map(|target| target.name.as_ref()));
        for cluster in real {
            let namespaces = cluster.namespaces.iter().map(|(name, labels)| (name.clone(), name.as_str(), labels));
            self.cluster(cluster.id, cluster.id.name, &namespaces.collect_vec(), &names);
        }
        if !real.is_empty() {
            return;
        }
        let placed = policies.iter().zip(bindings).flat_map(|(policy, bindings)| {
            bindings.iter().filter(|binding| binding.place != ROOT).map(move |binding| (policy, binding))
        });
        let groups = placed
            .flat_map(|(policy, binding)| policy.hierarchy.groups_in(binding.place))
            .map(|group| &group.spec)
            .collect_vec();
        let cluster_names = witness::names(
            targets
                .iter()
                .filter_map(|target| target.cluster.as_ref())
                .chain(groups.iter().flat_map(|group| &group.clusters)),
        );
        let cluster_labels = witness::label_sets(
            targets
                .iter()
                .map(|target| &target.cluster_selector)
                .chain(groups.iter().map(|group| &group.cluster_selector))
                .flatten(),
        );
        let patterns = targets
            .iter()
            .filter_map(|target| target.namespace.as_ref())
            .chain(groups.iter().flat_map(|group| &group.namespaces));
        let selectors = targets
            .iter()
            .map(|target| &target.namespace_selector)
            .chain(groups.iter().map(|group| &group.namespace_selector))
            .flatten();
        // A wildcard and a built-in Role at `/` differ on the protected namespaces alone.
        let protected = Pattern::Exact("kube-system".into());
        let namespaces = witness::namespaces(
            &witness::names(patterns.collect_vec().into_iter().chain([&protected])),
            &witness::label_sets(selectors),
        );
        let namespaces = namespaces
            .iter()
            .map(|(name, labels)| (witness::labelled(name, labels), name.as_str(), labels))
            .collect_vec();
        for (name, labels) in iproduct!(&cluster_names, &cluster_labels) {
            let shown = if cluster_names.len() == 1 { "(any cluster)" } else { name };
            self.cluster(ClusterRef { name, labels }, &witness::labelled(shown, labels), &namespaces, &names);
        }
    }

    fn cluster(&mut self, cluster: ClusterRef, shown: &str, namespaces: &[(String, &str, &Labels)], names: &[String]) {
        let none = Labels::new();
        let at = |namespace, labels, name| Kubernetes { cluster, namespace, namespace_labels: Some(labels), name };
        let general = self.site(Class::is_cluster_scoped, at(None, &none, None), names, shown);
        self.site(Class::is_namespaced, at(None, &none, None), names, &format!("{shown}/*"));
        for (label, name, labels) in namespaces {
            self.site(Class::is_namespaced, at(Some(name), labels, None), names, &format!("{shown}/{label}"));
            let itself = self.moves(
                |class| class == Class::NamespaceChange,
                Resource::Kubernetes(at(None, labels, Some(name))),
                None,
            );
            self.note(&(&itself - &general), || format!("{shown} named {label}"));
        }
    }

    /// Notes what moves for objects in general, and then what moves only for some names, or without one.
    fn site(&mut self, fits: fn(Class) -> bool, site: Kubernetes, names: &[String], shown: &str) -> Moves {
        let general = self.moves(fits, Resource::Kubernetes(Kubernetes { name: Some(witness::OTHER), ..site }), None);
        self.note(&general, || shown.into());
        for name in names[1..].iter().map(|name| Some(name.as_str())).chain((names.len() > 1).then_some(None)) {
            let particular = &self.moves(fits, Resource::Kubernetes(Kubernetes { name, ..site }), None) - &general;
            self.note(&particular, || {
                name.map_or_else(|| format!("{shown} without a name"), |name| format!("{shown} named {name}"))
            });
        }
        general
    }

    fn platform(&mut self) {
        let bindings = || self.bindings.iter().flatten();
        let items = |of| {
            witness::items(of, bindings().flat_map(|binding| scopes(binding)).flat_map(|scope| scope.platform(of)))
        };
        let paths = bindings().map(|binding| binding.path()).sorted().dedup().collect_vec();
        let targets = [ResourceType::Config, ResourceType::Component, ResourceType::Check]
            .into_iter()
            .flat_map(items)
            .collect_vec();
        let mut found =
            vec![(self.moves(|class| class == Class::NoResource, Resource::None, None), "Keelward".to_owned())];
        for of in self.actions.iter().filter_map(|alike| alike.class.platform_type()).unique() {
            let paths = if of.has_path() { paths.iter().map(|path| Some((*path).clone())).collect() } else { vec![] };
            let mut general = None;
            for (item, scope) in iproduct!(items(of), [None].into_iter().chain(paths)) {
                let item = Item { scope, ..item };
                let moves = self.moves(|class| class.platform_type() == Some(of), Resource::Platform(&item), None);
                found.push(general.as_ref().map_or_else(
                    || (moves.clone(), "Keelward".into()),
                    |general| (&moves - general, witness::describe(&item)),
                ));
                general.get_or_insert(moves);
                for target in targets.iter().filter(|_| of == ResourceType::Playbook) {
                    let moves = self.moves(|class| class == Class::Playbook, Resource::Platform(&item), Some(target));
                    found.push((moves, format!("{} against {}", witness::describe(&item), witness::describe(target))));
                }
            }
        }
        for (place, moves) in
            found.into_iter().map(|(moves, place)| (place, moves)).into_group_map().into_iter().sorted()
        {
            self.note(&moves.into_iter().flatten().collect(), || place.clone());
        }
    }
}
