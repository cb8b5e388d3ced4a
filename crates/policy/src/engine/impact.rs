//! Whom and which clusters a change of policy concerns, so that nothing else need be looked at again.
//!
//! The answer errs on one side only: it may name a cluster whose RBAC comes out the same, and never leaves out one
//! whose RBAC differs.

use std::{collections::BTreeSet, sync::Arc};

use itertools::{EitherOrBoth, Itertools};

use super::{
    binding::{Binding, Origin},
    hierarchy::{Hierarchy, PlaceId, ROOT},
    policy::Policy,
    site::Scope,
};
use crate::{
    ClusterRef, Grant,
    object::{Key, Kind, Object},
    syntax::{Name, Principal, ScopePath},
};

/// What differs between two policies. [`Policy::impact_since`] works it out.
#[derive(Debug, Default)]
pub struct Impact {
    principals: BTreeSet<Principal>,
    /// Where a written binding differs, in the earlier policy and in the later.
    rules: Vec<Region>,
    /// Where anything is given to someone whose teams, lock or grants differ.
    people: Vec<Region>,
}

impl Impact {
    /// The principals whose teams, lock or grants differ.
    pub fn principals(&self) -> &BTreeSet<Principal> {
        &self.principals
    }

    /// Whether a decision about the cluster may differ for someone who is not among [`Impact::principals`].
    pub fn changes_rules_in(&self, cluster: ClusterRef) -> bool {
        self.rules.iter().any(|region| region.reaches(cluster))
    }

    /// Whether the RBAC that the cluster should hold may differ.
    pub fn changes_rbac_in(&self, cluster: ClusterRef) -> bool {
        self.changes_rules_in(cluster) || self.people.iter().any(|region| region.reaches(cluster))
    }
}

/// Some places of one hierarchy.
#[derive(Debug)]
enum Region {
    Everywhere,
    /// Positions among the hierarchy's groups.
    Groups(Arc<Hierarchy>, Vec<usize>),
}

impl Region {
    fn of(policy: &Policy, places: impl IntoIterator<Item = PlaceId>) -> Self {
        let places: BTreeSet<PlaceId> = places.into_iter().collect();
        if places.contains(&ROOT) {
            return Self::Everywhere;
        }
        let groups = policy.hierarchy.groups().iter();
        let inside = groups.positions(|group| places.contains(&group.place) || places.contains(&group.boundary));
        Self::Groups(policy.hierarchy.clone(), inside.collect())
    }

    fn reaches(&self, cluster: ClusterRef) -> bool {
        match self {
            Self::Everywhere => true,
            Self::Groups(hierarchy, inside) => inside.iter().any(|group| hierarchy.groups()[*group].is_in(cluster)),
        }
    }
}

impl Policy {
    /// What differs from an earlier policy. This is quick when the one was [amended](Policy::amended) from the other.
    pub fn impact_since(&self, before: &Self) -> Impact {
        let mut impact = Impact::default();
        let changed_people = self.directory.principals_differing_from(&before.directory);
        let changed_objects = self.objects_differing_from(before);

        for (one, other) in [(before, self), (self, before)] {
            if !changed_objects.is_empty() {
                impact.rules.push(Region::of(one, one.places_of_changed_rules(other, &changed_objects)));
            }

            let mut places = one.places_that_allow(&changed_people);
            for (grant, place) in one.grants_missing_from(other) {
                impact.principals.insert(grant.holder.clone());
                places.push(place);
            }
            for team in one.teams_with_departures_missing_from(other) {
                places.extend(one.team_places(team));
            }
            if !places.is_empty() {
                impact.people.push(Region::of(one, places));
            }
        }
        impact.principals.extend(changed_people);
        impact
    }

    /// The keys of the objects that are in only one of the two policies, or differ between them.
    fn objects_differing_from<'a>(&'a self, other: &'a Self) -> BTreeSet<&'a Key> {
        if Arc::ptr_eq(&self.objects, &other.objects) {
            return BTreeSet::new();
        }
        let is_same = |one: &Arc<Object>, another: &Arc<Object>| Arc::ptr_eq(one, another) || one == another;
        let pairs = self.objects.iter().merge_join_by(other.objects.iter(), |(a, _), (b, _)| a.cmp(b));
        let differing = pairs.filter_map(|pair| match pair {
            EitherOrBoth::Both((_, one), (_, another)) if is_same(one, another) => None,
            EitherOrBoth::Both((key, _), _) | EitherOrBoth::Left((key, _)) | EitherOrBoth::Right((key, _)) => Some(key),
        });
        differing.collect()
    }

    /// The places of this policy at which the other may give or refuse something else.
    fn places_of_changed_rules(&self, other: &Self, changed: &BTreeSet<&Key>) -> Vec<PlaceId> {
        // An Action can change what any Role means, and a RecordingPolicy what any binding gives directly.
        if changed.iter().any(|key| matches!(key.kind, Kind::Action | Kind::RecordingPolicy)) {
            return vec![ROOT];
        }

        let mut places = Vec::new();
        for binding in self.bindings.written() {
            let is_unchanged = !changed.contains(binding.key())
                && !changed.contains(binding.role())
                && other.binding_of(binding.key()).is_some_and(|same| scopes(binding).eq(scopes(same)));
            if !is_unchanged {
                places.push(binding.place);
            }
        }
        // A group that moves or changes takes its namespaces out of, or into, whatever is bound to its boundary.
        for path in self.hierarchy.paths() {
            if let ScopePath::Group(_, name) = path
                && changed.contains(&Key::new(Kind::ResourceGroup, None, name.clone()))
            {
                places.extend(self.hierarchy.find(path));
            }
        }
        places
    }

    /// The places of the allows that name any of the principals. A deny only ever takes from what these give.
    fn places_that_allow(&self, principals: &[Principal]) -> Vec<PlaceId> {
        let mut subjects = BTreeSet::new();
        for principal in principals {
            subjects.extend(self.directory.actor(principal).subjects.iter().copied());
        }
        let positions = subjects.into_iter().flat_map(|subject| self.index.naming(subject));
        let bindings = positions.map(|position| &self.bindings[position as usize]);
        bindings.filter(|binding| binding.is_allow()).map(|binding| binding.place).collect()
    }

    fn grants_missing_from(&self, other: &Self) -> Vec<(&Grant, PlaceId)> {
        let others = other.grants().map(|(grant, _)| (&grant.id, grant)).into_group_map();
        let is_missing = |grant: &Grant| others.get(&grant.id).is_none_or(|same_id| !same_id.contains(&grant));
        self.grants().filter(|(grant, _)| is_missing(grant)).collect()
    }

    fn grants(&self) -> impl Iterator<Item = (&Grant, PlaceId)> {
        self.bindings.granted().iter().filter_map(|binding| match &binding.origin {
            Origin::Grant(grant) => Some((&**grant, binding.place)),
            Origin::Standing | Origin::Offer => None,
        })
    }

    fn teams_with_departures_missing_from(&self, other: &Self) -> BTreeSet<&Name> {
        if self.departures == other.departures {
            return BTreeSet::new();
        }
        let others: BTreeSet<_> = other.departures.iter().map(|left| (&left.team, &left.member, left.until)).collect();
        let missing = self.departures.iter().filter(|left| !others.contains(&(&left.team, &left.member, left.until)));
        missing.map(|left| &left.team).collect()
    }
}

/// Every Scope that limits a binding, rule by rule.
fn scopes(binding: &Binding) -> impl Iterator<Item = &Scope> {
    binding.terms.role.rules.iter().flat_map(|rule| binding.terms.scopes(rule))
}
