//! The projection: a pure function from a policy and a cluster's namespaces to RBAC objects.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use foldhash::HashMap;
use itertools::Itertools;
use jiff::Timestamp;

use super::{
    Bound, DATA_GROUP, GATEWAY_GROUP, Id, NAME_PREFIX, Rbac, RoleRef, Rules, Subject, TERMINATING_DATA_GROUP,
    audience::{Audience, Audiences, DenySet},
};
use crate::{
    Binding, ClusterRef, Origin, Policy,
    catalogue::{ActionSet, Permission},
    engine::{
        hierarchy::{Places, ROOT},
        role::Role,
        site::{Cover, Extent, Naming, Site},
    },
    object::Key,
    syntax::Labels,
};

pub type Namespaces = BTreeMap<String, Labels>;

#[derive(Debug, Clone, Copy)]
pub struct Cluster<'a> {
    pub id: ClusterRef<'a>,
    pub namespaces: &'a Namespaces,
    /// What the API server puts before a principal's ID to make its user name.
    pub user_prefix: &'a str,
    /// What the projector may grant there. `None` is no limit.
    pub ceiling: Option<&'a BTreeSet<Permission>>,
}

/// What one subject gets of one Role at one place.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
struct Share {
    on_all: ActionSet,
    on_named: BTreeMap<String, ActionSet>,
}

impl Share {
    fn is_empty(&self) -> bool {
        self.on_all.is_empty() && self.on_named.is_empty()
    }

    /// Without what a cluster-wide share gives already.
    fn beyond(mut self, wider: &Self) -> Self {
        self.on_all -= &wider.on_all;
        self.on_named.retain(|name, actions| {
            *actions -= &wider.on_all;
            wider.on_named.get(name).inspect(|given| *actions -= given);
            !actions.is_empty()
        });
        self
    }
}

/// Where one RBAC binding holds: in a namespace, or throughout the cluster.
struct Spot<'a> {
    namespace: Option<&'a str>,
    /// Its namespace can hold no RBAC object, so what is given there is bound throughout the cluster.
    is_terminating: bool,
    /// Each extent that it covers, with the places whose denies touch that extent.
    extents: Vec<(Extent<'a>, Places)>,
}

impl Spot<'_> {
    /// The namespace of its RBAC bindings.
    fn bound_in(&self) -> Option<&str> {
        if self.is_terminating { None } else { self.namespace }
    }
}

struct Projection<'a> {
    policy: &'a Policy,
    cluster: Cluster<'a>,
    audiences: Audiences<'a>,
    variants: HashMap<(&'a Key, Share), (String, Rules)>,
    rbac: Rbac,
}

impl Policy {
    /// The RBAC that a cluster should hold.
    pub fn project(&self, cluster: Cluster, now: Timestamp) -> Rbac {
        self.project_with_terminating(cluster, &BTreeSet::new(), now)
    }

    /// The same, when some of the cluster's namespaces are being deleted.
    ///
    /// Kubernetes empties such a namespace of its RoleBindings and accepts no new ones, while a finalizer may keep
    /// other objects there for good. So each binding that reaches one gets a second group, bound throughout the
    /// cluster, which the gateway asserts only for a request in a terminating namespace. People and teams get nothing.
    pub fn project_with_terminating(&self, cluster: Cluster, terminating: &BTreeSet<String>, now: Timestamp) -> Rbac {
        let spot = |namespace: Option<_>, extents: &[_]| {
            let touching = |extent| {
                self.hierarchy.covering(&Site { cluster: cluster.id, extent, name: Naming::Every }, Cover::Any)
            };
            let is_terminating = namespace.is_some_and(|name| terminating.contains(name));
            Spot {
                namespace,
                is_terminating,
                extents: extents.iter().map(|extent| (*extent, touching(*extent))).collect(),
            }
        };
        let everywhere = spot(None, &[Extent::ClusterScoped, Extent::AllNamespaces]);
        let spots = cluster
            .namespaces
            .iter()
            .map(|(name, labels)| spot(Some(&**name), &[Extent::Namespace(name, Some(labels))]));
        let spots: Vec<_> = spots.collect();
        let mut spots_in: Vec<Vec<&Spot>> = vec![Vec::new(); self.hierarchy.len()];
        for spot in &spots {
            spot.extents.iter().flat_map(|(_, places)| places).for_each(|place| spots_in[*place as usize].push(spot));
        }

        let audiences = Audiences::new(self, now);
        let mut projection =
            Projection { policy: self, cluster, audiences, variants: HashMap::default(), rbac: Rbac::default() };
        projection.helper(GATEWAY_GROUP, "namespaces", None);
        for binding in self.bindings.iter().filter(|binding| !binding.is_deny() && binding.terms.is_live(now)) {
            let (everywhere, spots) =
                ((binding.place == ROOT).then_some(&everywhere), &spots_in[binding.place as usize]);
            // A grant travels under its AccessPolicy's group, which is bound ahead of time.
            if !matches!(binding.origin, Origin::Grant(_)) {
                projection.for_gateway(binding, everywhere, spots);
            }
            if !binding.is_offer() && (everywhere.is_some() || !spots.is_empty()) {
                projection.for_direct_sign_in(binding, everywhere, spots);
            }
        }
        projection.rbac
    }
}

impl<'a> Projection<'a> {
    fn site<'s>(&self, extent: Extent<'s>, name: Naming<'s>) -> Site<'s>
    where
        'a: 's,
    {
        Site { cluster: self.cluster.id, extent, name }
    }

    fn allowed(&self, binding: &Binding, spot: &Spot, name: Naming) -> ActionSet {
        let at = |(extent, _): &(Extent, Places)| {
            binding.terms.actions_at(&self.site(*extent, name), Cover::All, &self.policy.classes)
        };
        spot.extents.iter().map(at).sum()
    }

    fn denied(&self, denies: DenySet, spot: &Spot, name: Naming) -> ActionSet {
        let classes = &self.policy.classes;
        let mut denied = ActionSet::default();
        for deny in &self.audiences.deny_sets[denies] {
            for (extent, _) in spot.extents.iter().filter(|(_, places)| places.binary_search(&deny.place).is_ok()) {
                let site = self.site(*extent, name);
                denied |= &deny.terms.actions_at(&site, Cover::Any, classes);
                // A deny inside any namespace protects that Namespace object, and RBAC cannot leave one name out.
                if matches!(extent, Extent::AllNamespaces) {
                    denied |= &(&deny.terms.covering_actions(&site, Cover::Any) & &classes.namespace_change);
                }
            }
        }
        denied
    }

    fn for_gateway(&mut self, binding: &'a Binding, everywhere: Option<&Spot>, spots: &[&Spot]) {
        let mut wide = ActionSet::default();
        for spot in everywhere.into_iter().chain(spots.iter().copied()) {
            let (group, data_group) = if spot.is_terminating {
                (binding.terminating_group(), TERMINATING_DATA_GROUP)
            } else {
                (binding.via_group(), DATA_GROUP)
            };
            let actions = &self.allowed(binding, spot, Naming::Whichever) - &wide;
            if actions.intersects(&self.policy.classes.data) {
                self.helper(data_group, "secrets", spot.bound_in());
            }
            let share = Share { on_all: &actions - &self.policy.classes.data, ..Share::default() };
            self.bind(&binding.terms.role, spot, share, [Subject::Group(group)]);
            if spot.namespace.is_none() {
                wide = actions;
            }
        }
    }

    fn for_direct_sign_in(&mut self, binding: &'a Binding, everywhere: Option<&Spot>, spots: &[&Spot]) {
        let names = binding.terms.exact_names();
        for Audience { group, members } in self.audiences.of(binding) {
            let mut wide = vec![Share::default(); members.len()];
            for spot in everywhere.into_iter().chain(spots.iter().copied()).filter(|spot| !spot.is_terminating) {
                let allowed = self.allowed(binding, spot, Naming::Every);
                let shares = members.keys().map(|denies| self.share(binding, &allowed, &names, *denies, spot));
                let shares: Vec<_> = shares.zip(&wide).map(|(share, wide)| share.beyond(wide)).collect();
                if spot.namespace.is_none() {
                    wide.clone_from(&shares);
                }
                match (&group, shares.iter().all_equal_value()) {
                    (Some(group), Ok(share)) => self.bind(&binding.terms.role, spot, share.clone(), [group.clone()]),
                    _ => {
                        let prefix = self.cluster.user_prefix;
                        for (share, members) in
                            shares.into_iter().zip(members.values()).filter(|(_, members)| !members.is_empty())
                        {
                            let users = members.iter().map(|member| Subject::User(format!("{prefix}{member}")));
                            self.bind(&binding.terms.role, spot, share, users);
                        }
                    }
                }
            }
        }
    }

    fn share(
        &self,
        binding: &Binding,
        allowed: &ActionSet,
        names: &BTreeSet<&str>,
        denies: DenySet,
        spot: &Spot,
    ) -> Share {
        let left = |allowed: &ActionSet, name| match allowed.is_empty() {
            true => ActionSet::default(),
            false => &(allowed - &self.denied(denies, spot, name)) - &self.policy.classes.data,
        };
        let on_all = left(allowed, Naming::Every);
        let on_named = names.iter().filter_map(|name| {
            let more = &left(&self.allowed(binding, spot, Naming::One(name)), Naming::One(name)) - &on_all;
            (!more.is_empty()).then(|| (name.to_string(), more))
        });
        Share { on_named: on_named.collect(), on_all }
    }

    fn bind(&mut self, role: &'a Role, spot: &Spot, share: Share, subjects: impl IntoIterator<Item = Subject>) {
        if share.is_empty() {
            return;
        }
        let (policy, ceiling) = (self.policy, self.cluster.ceiling);
        let variant = self.variants.entry((&role.key, share));
        let (name, rules) = variant
            .or_insert_with_key(|(_, share)| (variant_name(policy, role, share), rules(policy, share, ceiling)))
            .clone();
        let cluster_wide = role.is_builtin || spot.is_terminating;
        self.add(RoleRef { cluster_wide, name }, rules, spot.bound_in(), subjects);
    }

    /// Lets one of the gateway's own groups read a resource.
    fn helper(&mut self, group: &str, resource: &str, namespace: Option<&str>) {
        let cells = ["get", "list", "watch"].map(|verb| Permission::new("", resource, verb)).into_iter();
        let cells = cells
            .filter(|cell| self.cluster.ceiling.is_none_or(|ceiling| ceiling.contains(cell)))
            .map(|cell| (cell, None));
        self.add(
            RoleRef { cluster_wide: true, name: group.into() },
            Arc::new(cells.collect()),
            namespace,
            [Subject::Group(group.into())],
        );
    }

    fn add(
        &mut self,
        role: RoleRef,
        rules: Rules,
        namespace: Option<&str>,
        subjects: impl IntoIterator<Item = Subject>,
    ) {
        if rules.is_empty() {
            return;
        }
        let id = Id { namespace: namespace.map(Into::into), name: role.name.clone() };
        let bound = Bound { role, subjects: BTreeSet::new() };
        self.rbac.roles.entry(bound.role_id(&id)).or_insert(rules);
        self.rbac.bindings.entry(id).or_insert(bound).subjects.extend(subjects);
    }
}

fn rules(policy: &Policy, share: &Share, ceiling: Option<&BTreeSet<Permission>>) -> Rules {
    let sets = share.on_named.iter().map(|(name, actions)| (Some(name), actions)).chain([(None, &share.on_all)]);
    let cells = sets.flat_map(|(name, actions)| {
        actions
            .iter()
            .flat_map(|action| &policy.catalogue()[action].carries)
            .map(move |permission| (permission.clone(), name.cloned()))
    });
    Arc::new(cells.filter(|(permission, _)| ceiling.is_none_or(|ceiling| ceiling.contains(permission))).collect())
}

/// A part of a Role is named for what it lacks, so adding an action to the Role renames nothing.
fn variant_name(policy: &Policy, role: &Role, share: &Share) -> String {
    let (classes, catalogue) = (&policy.classes, policy.catalogue());
    let actions: ActionSet = role.rules.iter().map(|rule| rule.actions(false)).sum();
    let mut whole = &(&actions & &classes.namespaced) - &classes.data;
    let is_wide = share.on_all.intersects(&classes.cluster_scoped);
    if is_wide {
        whole |= &(&actions & &classes.cluster_scoped);
    }
    let listed = |actions: &ActionSet| catalogue.names(actions).sorted().join(",");
    let named = share.on_named.iter().map(|(name, actions)| format!(" {name:?}={}", listed(actions)));
    let difference: String = [listed(&(&whole - &share.on_all))].into_iter().chain(named).collect();

    let owner = if role.is_builtin {
        "builtin".into()
    } else {
        format!("role:{}", role.key.namespace.as_deref().unwrap_or_default())
    };
    let mut name = format!("{NAME_PREFIX}{owner}:{}{}", role.key.name, if is_wide { ":cluster" } else { "" });
    if !difference.is_empty() {
        let digest = uuid::Uuid::new_v5(&uuid::Uuid::NAMESPACE_OID, difference.as_bytes());
        name += &format!(":{:016x}", digest.as_u64_pair().1);
    }
    name
}
