//! The projection: a pure function from a policy and a cluster's namespaces to RBAC objects.
//!
//! Each live allow is projected twice, once for the gateway and once for direct sign-in. Both go through the locations
//! that the binding's place reaches: first the cluster as a whole, if the binding is at `/`, and then each namespace.
//! A namespace gets only what the cluster-wide binding does not give already.

use std::{cmp::Reverse, collections::BTreeSet, sync::Arc};

use foldhash::HashMap;
use itertools::Itertools;
use jiff::Timestamp;

use super::{
    audience::{Audience, Audiences, DenySetId},
    buckets::Part,
    cluster::Cluster,
    model::{Bound, Cell, Deadlines, Id, Rbac, RoleRef, Rules, Subject},
    names::{
        DATA_GROUP, GATEWAY_GROUP, NAMESPACES_GROUP, RESTART_GROUP, TERMINATING_DATA_GROUP, team_binding_name,
        team_group, user,
    },
    share::Share,
};
use crate::{
    Binding, Origin, Policy,
    catalogue::{ActionSet, Permission, RESTARTABLE},
    engine::{
        hierarchy::{Hierarchy, Places, ROOT},
        role::Role,
        site::{Cover, Extent, Naming, Site},
    },
    object::Key,
};

const READ: &[&str] = &["get", "list", "watch"];
const CHANGE: &[&str] = &["create", "update", "patch", "delete"];

impl Policy {
    /// The RBAC that a cluster should hold.
    pub fn project(&self, cluster: Cluster, now: Timestamp) -> Rbac {
        self.project_with_terminating(cluster, &BTreeSet::new(), now)
    }

    /// The RBAC that a cluster should hold, when the namespaces named in `terminating` are being deleted.
    ///
    /// Kubernetes empties such a namespace of its RoleBindings and accepts no new ones, while a finalizer may keep
    /// other objects there for good. So each binding that reaches one gets a second group, bound throughout the
    /// cluster, which the gateway asserts only for a request in a terminating namespace. People and teams get nothing.
    pub fn project_with_terminating(&self, cluster: Cluster, terminating: &BTreeSet<String>, now: Timestamp) -> Rbac {
        self.project_with_deadlines(cluster, terminating, now).0
    }

    /// As [`Policy::project_with_terminating`], together with what must go as allows expire. Whoever takes each subject
    /// out at its deadline keeps the cluster within the policy, and needs to know nothing else.
    pub fn project_with_deadlines(
        &self,
        cluster: Cluster,
        terminating: &BTreeSet<String>,
        now: Timestamp,
    ) -> (Rbac, Deadlines) {
        let whole_cluster = Location::whole_cluster(&self.hierarchy, cluster);
        let namespaces = Location::namespaces(&self.hierarchy, cluster, terminating);
        let by_place = locations_by_place(&self.hierarchy, &whole_cluster, &namespaces);

        let mut projection = Projection {
            policy: self,
            cluster,
            audiences: Audiences::new(self, now),
            roles: HashMap::default(),
            rbac: Rbac::default(),
            expiry: None,
            deadlines: Deadlines::new(),
        };
        projection.let_group(GATEWAY_GROUP, on_core(READ, "namespaces"), None);
        projection.let_group(NAMESPACES_GROUP, on_core(CHANGE, "namespaces"), None);

        // The longest-lived come first, so the binding that first adds a subject is the last to want it there.
        let lasting = (&self.bindings).into_iter().filter(|binding| binding.expires().is_none());
        let expiring = (&self.bindings).into_iter().filter(|binding| binding.expires().is_some());
        for binding in lasting.chain(expiring.sorted_by_key(|binding| Reverse(binding.expires()))) {
            let locations = &by_place[binding.place as usize];
            // A deny makes no object of its own. It is subtracted from each allow.
            if binding.is_deny() || !binding.terms.is_live(now) || locations.is_empty() {
                continue;
            }

            projection.expiry = binding.expires();
            match binding.origin {
                Origin::Standing => {
                    projection.add_for_gateway(binding, locations);
                    projection.add_for_direct_sign_in(binding, locations);
                }
                // A grant travels through the gateway under its AccessPolicy's group, which is bound ahead of time.
                Origin::Offer => projection.add_for_gateway(binding, locations),
                Origin::Grant(_) => projection.add_for_direct_sign_in(binding, locations),
            }
        }
        (projection.rbac, projection.deadlines)
    }
}

/// Where one RBAC binding holds: in a namespace, or throughout the cluster.
struct Location<'a> {
    /// `None` for the cluster as a whole.
    namespace: Option<&'a str>,
    /// Its namespace can hold no RBAC object, so what is given there is bound throughout the cluster.
    is_terminating: bool,
    /// What an RBAC binding there covers.
    extents: Vec<CoveredExtent<'a>>,
}

struct CoveredExtent<'a> {
    extent: Extent<'a>,
    /// The places that hold any of the extent, sorted.
    places: Places,
}

impl<'a> CoveredExtent<'a> {
    fn new(hierarchy: &Hierarchy, cluster: Cluster<'a>, extent: Extent<'a>) -> Self {
        let site = Site { cluster: cluster.id, extent, name: Naming::Every };
        Self { extent, places: hierarchy.covering(&site, Cover::Any) }
    }
}

impl<'a> Location<'a> {
    fn whole_cluster(hierarchy: &Hierarchy, cluster: Cluster<'a>) -> Self {
        let extents = vec![
            CoveredExtent::new(hierarchy, cluster, Extent::ClusterScoped),
            CoveredExtent::new(hierarchy, cluster, Extent::AllNamespaces),
        ];
        Self { namespace: None, is_terminating: false, extents }
    }

    fn namespaces(hierarchy: &Hierarchy, cluster: Cluster<'a>, terminating: &BTreeSet<String>) -> Vec<Self> {
        let mut locations = Vec::with_capacity(cluster.namespaces.len());
        for (name, labels) in cluster.namespaces {
            let extent = Extent::Namespace(name, Some(labels));
            locations.push(Self {
                namespace: Some(name.as_str()),
                is_terminating: terminating.contains(name),
                extents: vec![CoveredExtent::new(hierarchy, cluster, extent)],
            });
        }
        locations
    }

    fn is_whole_cluster(&self) -> bool {
        self.namespace.is_none()
    }

    /// The namespace of its RBAC bindings, or `None` if they are ClusterRoleBindings.
    fn binding_namespace(&self) -> Option<&str> {
        if self.is_terminating { None } else { self.namespace }
    }
}

/// For each place, the locations that a binding there reaches. Only the root reaches the whole cluster, and that comes
/// first in its list.
fn locations_by_place<'a>(
    hierarchy: &Hierarchy,
    whole_cluster: &'a Location<'a>,
    namespaces: &'a [Location<'a>],
) -> Vec<Vec<&'a Location<'a>>> {
    let mut by_place: Vec<Vec<&Location>> = vec![Vec::new(); hierarchy.len()];
    by_place[ROOT as usize].push(whole_cluster);

    for namespace in namespaces {
        for &place in namespace.extents.iter().flat_map(|covered| &covered.places) {
            by_place[place as usize].push(namespace);
        }
    }
    by_place
}

/// Each of the verbs on a resource of the core API group.
fn on_core(verbs: &[&str], resource: &str) -> impl Iterator<Item = Permission> {
    verbs.iter().map(move |verb| Permission::new("", resource, verb))
}

/// The Kubernetes role for one share of a Role.
#[derive(Clone)]
struct ProjectedRole {
    name: String,
    rules: Rules,
}

/// A projection under way.
struct Projection<'a> {
    policy: &'a Policy,
    cluster: Cluster<'a>,
    audiences: Audiences<'a>,
    /// The roles made so far, by Role and share. The same share turns up in many namespaces.
    roles: HashMap<(&'a Key, Share), ProjectedRole>,
    rbac: Rbac,
    /// When the binding that is being projected expires.
    expiry: Option<Timestamp>,
    deadlines: Deadlines,
}

impl<'a> Projection<'a> {
    /// Binds the binding's own gateway group to all that the binding could allow, disregarding names and denies.
    fn add_for_gateway(&mut self, binding: &'a Binding, locations: &[&Location]) {
        let policy = self.policy;
        let data_actions = &policy.classes.data;
        let mut cluster_wide = ActionSet::default();

        for location in locations {
            let actions = &self.allowed(binding, location, Naming::Whichever) - &cluster_wide;

            // A data action is served by reading Secrets. That right goes to a separate group, which the gateway
            // asserts only when it redacts the reply.
            if actions.intersects(data_actions) {
                let data_group = if location.is_terminating { TERMINATING_DATA_GROUP } else { DATA_GROUP };
                self.let_group(data_group, on_core(READ, "secrets"), location.binding_namespace());
            }
            if !location.is_terminating && !policy.classes.restarts_without_write(&actions).is_empty() {
                let patches = RESTARTABLE.map(|plural| Permission::new("apps", plural, "patch"));
                self.let_group(RESTART_GROUP, patches, location.namespace);
            }

            let group = if location.is_terminating { binding.terminating_group() } else { binding.via_group() };
            let share = Share { on_all: &actions - &policy.classes.unprojected, ..Share::default() };
            self.bind_share(&binding.terms.role, location, share, [Subject::Group(group)]);

            if location.is_whole_cluster() {
                cluster_wide = actions;
            }
        }
    }

    /// Binds the binding's people and teams to what is left of its Role once their denies are subtracted.
    fn add_for_direct_sign_in(&mut self, binding: &'a Binding, locations: &[&Location]) {
        let names = binding.terms.exact_names();

        for &subject in &binding.subjects {
            let audience = self.audiences.of(binding, subject);
            // This and `shares` have one share for each set of denies, in the order of `audience.members`.
            let mut cluster_wide = vec![Share::default(); audience.members.len()];

            for location in locations {
                // A terminating namespace is served by ClusterRoleBindings, which would give people far too much.
                if location.is_terminating {
                    continue;
                }

                let allowed = self.allowed(binding, location, Naming::Every);
                let mut shares = Vec::with_capacity(cluster_wide.len());
                for (&denies, given) in audience.members.keys().zip(&cluster_wide) {
                    shares.push(self.share(binding, &allowed, &names, denies, location).beyond(given));
                }

                if location.is_whole_cluster() {
                    cluster_wide.clone_from(&shares);
                }
                self.bind_audience(&binding.terms.role, location, &audience, shares);
            }
        }
    }

    /// Binds a team as one group if everyone who could present it gets the same, and otherwise binds each member.
    fn bind_audience(&mut self, role: &'a Role, location: &Location, audience: &Audience, shares: Vec<Share>) {
        if let Some(team) = audience.large_team() {
            self.bind_large_team(role, location, team, audience, &shares);
            return;
        }
        if let Some(team) = audience.team
            && audience.is_whole()
            && let Ok(share) = shares.iter().all_equal_value()
        {
            self.bind_share(role, location, share.clone(), [team_group(team)]);
            return;
        }

        let user_prefix = self.cluster.user_prefix;
        for (share, members) in shares.into_iter().zip(audience.members.values()) {
            if !members.is_empty() {
                let users = members.iter().map(|member| user(user_prefix, member));
                self.bind_share(role, location, share, users);
            }
        }
    }

    /// Binds a large team in objects of its own, so that nobody else's access depends on writing them.
    fn bind_large_team(
        &mut self,
        role: &'a Role,
        location: &Location,
        team: &str,
        audience: &Audience,
        shares: &[Share],
    ) {
        if shares.iter().all(Share::is_empty) {
            return;
        }
        let parts = if audience.is_whole() && shares.iter().all_equal() {
            vec![Part { share: 0, digits: String::new(), subjects: vec![team_group(team)] }]
        } else {
            audience.split(team, self.cluster.user_prefix, shares)
        };

        for part in parts {
            if let Some((role, rules)) = self.role_for(role, location, shares[part.share].clone()) {
                let name = team_binding_name(team, &part.digits, &role.name);
                self.add_objects(name, role, rules, location.binding_namespace(), part.subjects);
            }
        }
    }

    /// What someone with these denies gets from a binding at a location. `allowed_on_all` is what the binding allows
    /// there on every name, and `names` are the objects on which it may allow more.
    fn share(
        &self,
        binding: &Binding,
        allowed_on_all: &ActionSet,
        names: &BTreeSet<&str>,
        denies: DenySetId,
        location: &Location,
    ) -> Share {
        let on_all = self.safe_to_grant(allowed_on_all, denies, location, Naming::Every);
        let mut share = Share { on_all, ..Share::default() };

        for &name in names {
            let allowed = self.allowed(binding, location, Naming::One(name));
            let mut further = self.safe_to_grant(&allowed, denies, location, Naming::One(name));
            further -= &share.on_all;
            if !further.is_empty() {
                share.on_named.insert(name.to_owned(), further);
            }
        }
        share
    }

    /// The allowed actions, without any that a deny might refuse, and without those that RBAC cannot express.
    fn safe_to_grant(&self, allowed: &ActionSet, denies: DenySetId, location: &Location, name: Naming) -> ActionSet {
        if allowed.is_empty() {
            return ActionSet::default();
        }
        let mut safe = allowed - &self.denied(denies, location, name);
        safe -= &self.policy.classes.unprojected;
        if self.is_recorded(location) {
            safe -= &self.policy.classes.shells;
        }
        // RBAC cannot limit the life of a token, which would outlast the right to make it.
        if self.expiry.is_some() {
            safe -= &self.policy.classes.token;
        }
        safe
    }

    /// Whether shells are recorded anywhere in a location.
    fn is_recorded(&self, location: &Location) -> bool {
        let holds = |place| location.extents.iter().any(|covered| covered.places.binary_search(&place).is_ok());
        self.policy.recording_rules_in(self.cluster.id).any(|rule| holds(rule.place))
    }

    /// The actions that a binding allows on all of the objects of this name at a location.
    fn allowed(&self, binding: &Binding, location: &Location, name: Naming) -> ActionSet {
        let mut allowed = ActionSet::default();
        for covered in &location.extents {
            let site = Site { cluster: self.cluster.id, extent: covered.extent, name };
            allowed |= &binding.terms.actions_at(&site, Cover::All, &self.policy.classes);
        }
        allowed
    }

    /// The actions that a set of denies might refuse on any of the objects of this name at a location.
    fn denied(&self, denies: DenySetId, location: &Location, name: Naming) -> ActionSet {
        let classes = &self.policy.classes;
        let mut denied = ActionSet::default();

        for deny in self.audiences.denies(denies) {
            if self.policy.closing_rule(deny, self.cluster.id).is_some() {
                denied |= &classes.closed_outright;
            }
            for covered in &location.extents {
                if covered.places.binary_search(&deny.place).is_err() {
                    continue;
                }
                let site = Site { cluster: self.cluster.id, extent: covered.extent, name };
                denied |= &deny.terms.actions_at(&site, Cover::Any, classes);

                // A deny inside any namespace protects that Namespace object, and RBAC cannot leave one name out.
                if matches!(covered.extent, Extent::AllNamespaces) {
                    denied |= &(&deny.terms.covering_actions(&site, Cover::Any) & &classes.namespace_change);
                }
            }
        }
        denied
    }

    /// Gives subjects a share of a Role at a location.
    fn bind_share(
        &mut self,
        role: &'a Role,
        location: &Location,
        share: Share,
        subjects: impl IntoIterator<Item = Subject>,
    ) {
        if let Some((role, rules)) = self.role_for(role, location, share) {
            self.add_objects(role.name.clone(), role, rules, location.binding_namespace(), subjects);
        }
    }

    /// The Kubernetes role that gives a share of a Role at a location, unless the share is empty.
    fn role_for(&mut self, role: &'a Role, location: &Location, share: Share) -> Option<(RoleRef, Rules)> {
        if share.is_empty() {
            return None;
        }
        let ProjectedRole { name, rules } = self.projected_role(role, share);

        // A built-in Role is one ClusterRole for every namespace. A custom Role is copied into each that can hold it.
        let cluster_wide = role.is_builtin || location.binding_namespace().is_none();
        Some((RoleRef { cluster_wide, name }, rules))
    }

    fn projected_role(&mut self, role: &'a Role, share: Share) -> ProjectedRole {
        let policy = self.policy;
        let cluster = self.cluster;
        let projected = self.roles.entry((&role.key, share)).or_insert_with_key(|(_, share)| ProjectedRole {
            name: share.role_name(policy, role),
            rules: share.rules(policy.catalogue(), &cluster),
        });
        projected.clone()
    }

    /// Gives one of the gateway's own groups permissions, in a namespace or throughout the cluster.
    fn let_group(&mut self, group: &str, permissions: impl IntoIterator<Item = Permission>, namespace: Option<&str>) {
        let mut cells: BTreeSet<Cell> = BTreeSet::new();
        for permission in permissions {
            if self.cluster.is_within_ceiling(&permission) {
                cells.insert((permission, None));
            }
        }

        let role = RoleRef { cluster_wide: true, name: group.into() };
        self.add_objects(group.into(), role, Arc::new(cells), namespace, [Subject::Group(group.into())]);
    }

    /// Adds a role and a binding to it, unless they are there already, and adds the subjects to the binding.
    fn add_objects(
        &mut self,
        binding_name: String,
        role: RoleRef,
        rules: Rules,
        namespace: Option<&str>,
        subjects: impl IntoIterator<Item = Subject>,
    ) {
        // The ceiling can leave nothing of a role.
        if rules.is_empty() {
            return;
        }

        let id = Id { namespace: namespace.map(Into::into), name: binding_name };
        let bound = Bound { role, subjects: BTreeSet::new() };
        self.rbac.roles.entry(bound.role_id(&id)).or_insert(rules);
        let Some(expiry) = self.expiry else {
            self.rbac.bindings.entry(id).or_insert(bound).subjects.extend(subjects);
            return;
        };
        let bound = self.rbac.bindings.entry(id.clone()).or_insert(bound);
        for subject in subjects {
            if bound.subjects.insert(subject.clone()) {
                self.deadlines.entry(id.clone()).or_default().insert(subject, expiry);
            }
        }
    }
}
