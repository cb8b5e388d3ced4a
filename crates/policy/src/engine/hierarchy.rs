//! Boundaries and resource groups, indexed by the namespaces that they hold.
//!
//! The hierarchy has three levels: the root `/`, the boundaries, and each boundary's resource groups. Only a group says
//! which namespaces it holds. A boundary holds what its groups do, and the root holds everything.

use foldhash::HashMap;
use smallvec::{SmallVec, smallvec};

use super::site::{Cover, Extent, Site};
use crate::{
    ClusterRef,
    object::{Objects, ResourceGroupSpec, Spec},
    syntax::{Labels, Pattern, ScopePath, Selector},
};

/// A wildcard or a selector never puts one of these namespaces in a group: only its exact name does.
pub(crate) const PROTECTED: [&str; 2] = ["kube-system", "keelward-system"];

pub(crate) fn is_protected(namespace: &str) -> bool {
    PROTECTED.contains(&namespace)
}

/// The number of a place: the root, a boundary or a resource group. The numbers run from zero with no gaps.
pub(crate) type PlaceId = u32;
pub(crate) type Places = SmallVec<[PlaceId; 8]>;
pub(crate) const ROOT: PlaceId = 0;

/// A resource group whose boundary exists.
#[derive(Debug)]
pub(crate) struct Group {
    pub place: PlaceId,
    pub boundary: PlaceId,
    pub spec: ResourceGroupSpec,
}

/// For each text, some positions in `Hierarchy::groups`.
type GroupIndex = HashMap<Box<str>, SmallVec<[u32; 2]>>;

/// Every place. The indexes only find the groups that might hold a namespace: each of those is then tested in full.
#[derive(Debug, Default)]
pub(crate) struct Hierarchy {
    paths: HashMap<ScopePath, PlaceId>,
    /// Sorted by place.
    groups: Vec<Group>,
    /// The groups of each boundary.
    by_boundary: HashMap<PlaceId, Vec<u32>>,
    /// Groups by each exact namespace name that they list.
    by_name: GroupIndex,
    /// Groups by each prefix that they list: `search-` for the pattern `search-*`.
    by_prefix: GroupIndex,
    /// The lengths of the keys of `by_prefix`, so that a lookup need not try every prefix of a name.
    prefix_lengths: Vec<usize>,
    /// Groups that take any name but require a label, by that label's key and then its value.
    by_label: HashMap<String, GroupIndex>,
    /// Groups that are in no index, and so are tested for every namespace.
    unindexed: Vec<u32>,
    /// Whether any group or Scope selects namespaces by their labels.
    pub reads_labels: bool,
}

impl Hierarchy {
    pub fn new(objects: &Objects) -> Self {
        let mut hierarchy = Self::default();
        hierarchy.add_path(ScopePath::Root);

        // Boundaries sort before resource groups, so a boundary that a group does not find here does not exist.
        for (key, object) in objects {
            match &object.spec {
                Spec::Boundary(_) => {
                    hierarchy.add_path(ScopePath::Boundary(key.name.clone()));
                }
                Spec::ResourceGroup(spec) => {
                    let Some(boundary) = hierarchy.find(&ScopePath::Boundary(spec.boundary.clone())) else { continue };
                    let place = hierarchy.add_path(ScopePath::Group(spec.boundary.clone(), key.name.clone()));
                    hierarchy.add_group(Group { place, boundary, spec: (**spec).clone() });
                }
                _ => {}
            }
        }
        hierarchy
    }

    fn add_path(&mut self, path: ScopePath) -> PlaceId {
        let place = self.paths.len() as PlaceId;
        self.paths.insert(path, place);
        place
    }

    /// Indexes a group by its names if they limit it, and otherwise by a label that it requires.
    fn add_group(&mut self, group: Group) {
        let position = self.groups.len() as u32;
        let patterns = &group.spec.namespaces;
        let selector = group.spec.namespace_selector.as_ref();

        let is_limited_by_name = !patterns.is_empty() && !patterns.contains(&Pattern::Any);
        if is_limited_by_name {
            for pattern in patterns {
                self.index_by_pattern(pattern, position);
            }
        } else if let Some((key, values)) = selector.and_then(Selector::required_label) {
            for value in values {
                let by_value = self.by_label.entry(key.into()).or_default();
                by_value.entry(value.as_str().into()).or_default().push(position);
            }
        } else {
            self.unindexed.push(position);
        }

        self.reads_labels |= selector.is_some();
        self.by_boundary.entry(group.boundary).or_default().push(position);
        self.groups.push(group);
    }

    fn index_by_pattern(&mut self, pattern: &Pattern, position: u32) {
        match pattern {
            Pattern::Exact(name) => self.by_name.entry(name.clone()).or_default().push(position),
            Pattern::Prefix(prefix) => {
                self.by_prefix.entry(prefix.clone()).or_default().push(position);
                if !self.prefix_lengths.contains(&prefix.len()) {
                    self.prefix_lengths.push(prefix.len());
                }
            }
            Pattern::Any => {}
        }
    }

    /// How many places there are.
    pub fn len(&self) -> usize {
        self.paths.len()
    }

    pub fn find(&self, path: &ScopePath) -> Option<PlaceId> {
        self.paths.get(path).copied()
    }

    /// The path of every place, in no particular order.
    pub fn paths(&self) -> impl Iterator<Item = &ScopePath> {
        self.paths.keys()
    }

    pub fn groups(&self) -> &[Group] {
        &self.groups
    }

    /// The groups that list this namespace, or a prefix of it. A group that lists it twice over comes twice.
    pub fn groups_filed_under<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Group> {
        let by_name: &[u32] = match self.by_name.get(name) {
            Some(positions) => positions.as_slice(),
            None => &[],
        };
        let prefixes = self.prefix_lengths.iter().filter_map(|length| name.get(..*length));
        let by_prefix = prefixes.filter_map(|prefix| self.by_prefix.get(prefix)).flatten();

        by_name.iter().chain(by_prefix).map(|position| &self.groups[*position as usize])
    }

    /// The groups at or below a place other than the root.
    pub fn groups_in(&self, place: PlaceId) -> impl Iterator<Item = &Group> {
        let itself = self.groups.binary_search_by_key(&place, |group| group.place).ok();
        let inside = self.by_boundary.get(&place).into_iter().flatten().map(|position| *position as usize);
        itself.into_iter().chain(inside).map(|position| &self.groups[position])
    }

    /// Whether a place can hold anything in a cluster.
    pub fn reaches(&self, place: PlaceId, cluster: ClusterRef) -> bool {
        place == ROOT || self.groups_in(place).any(|group| group.is_in(cluster))
    }

    /// Whether two places can share a resource.
    pub fn may_overlap(&self, a: PlaceId, b: PlaceId) -> bool {
        if a == ROOT || b == ROOT || a == b {
            return true;
        }
        self.groups_in(a).any(|in_a| self.groups_in(b).any(|in_b| in_a.may_overlap(in_b)))
    }

    /// The places that hold a RoleBinding or AccessPolicy with this `scope`: the path itself and each one above it, as
    /// far as they exist.
    pub fn at_or_above(&self, path: &ScopePath) -> Places {
        let paths = std::iter::successors(Some(path.clone()), ScopePath::parent);
        paths.filter_map(|path| self.find(&path)).collect()
    }

    /// The places that cover a site, sorted. The root always does.
    pub fn covering(&self, site: &Site, cover: Cover) -> Places {
        let mut places: Places = smallvec![ROOT];
        let mut add = |group: &Group| places.extend([group.place, group.boundary]);

        match (site.extent, cover) {
            // No group holds a cluster-scoped object, and none counts as holding every namespace.
            (Extent::ClusterScoped, _) | (Extent::AllNamespaces, Cover::All) => {}
            (Extent::AllNamespaces, Cover::Any) => {
                for group in &self.groups {
                    if group.is_in(site.cluster) {
                        add(group);
                    }
                }
            }
            (Extent::Namespace(name, labels), _) => self.each_candidate(name, labels, |group| {
                if group.holds(name, labels, cover) && group.is_in(site.cluster) {
                    add(group);
                }
            }),
        }

        places.sort_unstable();
        places.dedup();
        places
    }

    /// Visits every group that might hold a namespace, some perhaps twice. `labels` is `None` if they are not known.
    fn each_candidate(&self, name: &str, labels: Option<&Labels>, mut visit: impl FnMut(&Group)) {
        // Unknown labels could be any labels, so the index by label can rule out no group.
        if labels.is_none() && !self.by_label.is_empty() {
            for group in &self.groups {
                visit(group);
            }
            return;
        }

        let mut visit_all = |positions: &[u32]| {
            for &position in positions {
                visit(&self.groups[position as usize]);
            }
        };

        visit_all(&self.unindexed);
        if let Some(positions) = self.by_name.get(name) {
            visit_all(positions);
        }
        for &length in &self.prefix_lengths {
            if let Some(prefix) = name.get(..length)
                && let Some(positions) = self.by_prefix.get(prefix)
            {
                visit_all(positions);
            }
        }

        let Some(labels) = labels else { return };
        for (key, by_value) in &self.by_label {
            if let Some(value) = labels.get(key)
                && let Some(positions) = by_value.get(value.as_str())
            {
                visit_all(positions);
            }
        }
    }
}

impl Group {
    /// Whether the group is at or below a place.
    pub fn is_within(&self, place: PlaceId) -> bool {
        place == ROOT || place == self.place || place == self.boundary
    }

    /// Whether the group's `clusters` and `clusterSelector` both take in a cluster.
    pub fn is_in(&self, cluster: ClusterRef) -> bool {
        let patterns = &self.spec.clusters;
        let by_name = patterns.is_empty() || patterns.iter().any(|pattern| pattern.matches(cluster.name));
        by_name && self.spec.cluster_selector.as_ref().is_none_or(|selector| selector.matches(cluster.labels))
    }

    /// Whether its `namespaces` and `namespaceSelector` both take in a namespace.
    pub fn holds(&self, name: &str, labels: Option<&Labels>, cover: Cover) -> bool {
        self.holds_name(name) && cover.selector(self.spec.namespace_selector.as_ref(), labels)
    }

    /// Whether its patterns take a namespace in, whatever that one's labels are.
    pub fn holds_name(&self, name: &str) -> bool {
        let patterns = &self.spec.namespaces;
        if is_protected(name) {
            patterns.iter().any(|pattern| pattern.exact() == Some(name))
        } else {
            patterns.is_empty() || patterns.iter().any(|pattern| pattern.matches(name))
        }
    }

    /// False only when their names alone keep two groups apart; labels can always change.
    fn may_overlap(&self, other: &Self) -> bool {
        Pattern::lists_overlap(&self.spec.clusters, &other.spec.clusters)
            && Pattern::lists_overlap(&self.spec.namespaces, &other.spec.namespaces)
    }
}
